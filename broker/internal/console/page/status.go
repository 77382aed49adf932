package page

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"klamm/broker/internal/metadata"
	"klamm/internal/health"
	"klamm/kafka"
)

// status is what every view shows at its top.
type status struct {
	ClusterID string         `json:"clusterId"`
	Self      kafka.BrokerID `json:"self"`
	User      string         `json:"user"` // Empty if nobody needs to log in.
	Health    health.Report  `json:"health"`
	// Gaps says which brokers' figures are missing, and why.
	Gaps   []string `json:"gaps"`
	Moving int      `json:"moving"`
	// PaceMillis is how long the page waits before it asks again.
	PaceMillis int64 `json:"paceMillis"`
}

func (v *visit) status() (any, error) {
	sample := v.sample()
	cluster := v.Cluster.Current()
	s := status{ClusterID: v.ClusterID, Self: v.Self, Gaps: []string{}, PaceMillis: sample.Pace.Milliseconds()}
	if v.Guard.Secured() {
		s.User = v.viewer.Principal
	}
	facts := health.Cluster{Controller: cluster.Controller, Partitions: make([]health.Partition, 0, len(sample.Logs))}
	for _, broker := range cluster.Brokers {
		facts.Brokers = append(facts.Brokers, broker.ID)
		if err := sample.Failures[broker.ID]; err != nil {
			gap := fmt.Sprintf("Figures from broker %d are missing", broker.ID)
			if v.may(seeOperations, "") {
				gap += ": " + err.Error()
			}
			s.Gaps = append(s.Gaps, gap)
		}
	}
	for _, id := range sample.Silent {
		if cluster.IsLive(id) {
			facts.Unreachable = append(facts.Unreachable, id)
		}
	}
	if v.may(seeOperations, "") {
		facts.Disks, s.Moving = sample.Disks, len(v.moves(sample.Moves))
	}
	topics := v.topics(cluster)
	adding, minISRs := addingOf(sample), v.minISRs(topics)
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			tp := kafka.TopicPartition{Topic: topic.Name, Partition: p.ID}
			facts.Partitions = append(facts.Partitions, health.Partition{
				TopicPartition: tp, Leader: p.Leader, Replicas: p.Replicas, ISR: p.ISR,
				OfflineReplicas: p.OfflineReplicas, Adding: adding[tp], MinISR: minISRs[topic.Name],
			})
		}
	}
	s.Health = health.Check(facts)
	return s, nil
}

// minISRs gives min.insync.replicas by topic. To spare ZooKeeper a read for each
// topic at each poll, it leaves out those that this broker does not hold and
// that are wholly in sync.
func (v *visit) minISRs(topics []*metadata.Topic) map[string]int {
	var names []string
	for _, topic := range topics {
		if v.Settings.Knows(topic.Name) || slices.ContainsFunc(topic.Partitions, func(p metadata.Partition) bool { return len(p.ISR) < len(p.Replicas) }) {
			names = append(names, topic.Name)
		}
	}
	minISRs := map[string]int{}
	for name, own := range v.overrides(names) {
		minISR, _ := strconv.Atoi(strings.TrimSpace(own["min.insync.replicas"]))
		minISRs[name] = cmp.Or(minISR, int(v.Settings.Broker().DefaultTopic.MinInsyncReplicas))
	}
	return minISRs
}
