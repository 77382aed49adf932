package api

import (
	"klamm/internal/wire"
	"klamm/kafka"
)

// leaderHint tells a client that reached the wrong broker where to go, which
// saves it a Metadata request (KIP-951).
type leaderHint struct {
	kafka.Endpoint
	id    kafka.BrokerID
	epoch kafka.LeaderEpoch
	rack  *string
}

func (s *session) leaderHint(tp kafka.TopicPartition, failure kafka.ErrorCode) (leaderHint, bool) {
	if failure != kafka.NotLeaderOrFollower && failure != kafka.FencedLeaderEpoch {
		return leaderHint{}, false
	}
	cluster := s.Cluster.Current()
	partition, exists := cluster.Partition(tp)
	// Metadata that still names this broker is older than the refusal.
	if !exists || partition.Leader == s.Self {
		return leaderHint{}, false
	}
	leader, _ := cluster.Broker(partition.Leader)
	endpoint, reachable := leader.Endpoint(s.client.Listener)
	return leaderHint{Endpoint: endpoint, id: leader.ID, epoch: partition.LeaderEpoch, rack: wire.Nullable(leader.Rack)}, reachable
}
