package page

import (
	"slices"

	"klamm/broker/internal/console/survey"
	"klamm/broker/internal/metadata"
	"klamm/kafka"
)

// role is the part that one replica plays, as a letter.
type role byte

const (
	leading role = 'L'
	inSync  role = 'I'
	joining role = 'J' // A reassignment is filling it.
	behind  role = 'B'
	offline role = 'X' // Its broker is down, or its disk has failed.
)

// placement is where a partition lives.
type placement struct {
	ID       kafka.PartitionID `json:"id"`
	Replicas []kafka.BrokerID  `json:"replicas"`
	Roles    string            `json:"roles"` // A role for each replica.
}

// placer works out placements at one moment.
type placer struct {
	cluster *metadata.Cluster
	adding  map[kafka.TopicPartition][]kafka.BrokerID
}

func (v *visit) placer(sample *survey.Sample) placer {
	return placer{v.Cluster.Current(), addingOf(sample)}
}

func addingOf(sample *survey.Sample) map[kafka.TopicPartition][]kafka.BrokerID {
	adding := map[kafka.TopicPartition][]kafka.BrokerID{}
	for _, move := range sample.Moves {
		adding[move.Partition] = move.Adding
	}
	return adding
}

func (pl placer) roleOf(topic string, p metadata.Partition, broker kafka.BrokerID) role {
	switch {
	case !pl.cluster.IsLive(broker) || slices.Contains(p.OfflineReplicas, broker):
		return offline
	case broker == p.Leader:
		return leading
	case slices.Contains(p.ISR, broker):
		return inSync
	case slices.Contains(pl.adding[kafka.TopicPartition{Topic: topic, Partition: p.ID}], broker):
		return joining
	}
	return behind
}

func (pl placer) place(topic string, p metadata.Partition) placement {
	roles := make([]byte, len(p.Replicas))
	for i, broker := range p.Replicas {
		roles[i] = byte(pl.roleOf(topic, p, broker))
	}
	return placement{p.ID, p.Replicas, string(roles)}
}

// ails reports whether a partition lacks a leader, or a replica that it should have.
func (pl placer) ails(topic string, p metadata.Partition) bool {
	return p.Leader == kafka.NoBroker || slices.ContainsFunc(p.Replicas, func(broker kafka.BrokerID) bool {
		role := pl.roleOf(topic, p, broker)
		return role == behind || role == offline
	})
}

type mappedTopic struct {
	Name       string      `json:"name"`
	Partitions []placement `json:"partitions"`
}

// replicaMap is the one answer that is not paged. It has some 50 bytes for each partition.
func (v *visit) replicaMap() (any, error) {
	placer := v.placer(v.sample())
	mapped := []mappedTopic{}
	for _, topic := range matching(v, v.topics(placer.cluster), topicName) {
		placements := make([]placement, len(topic.Partitions))
		for i, p := range topic.Partitions {
			placements[i] = placer.place(topic.Name, p)
		}
		mapped = append(mapped, mappedTopic{topic.Name, placements})
	}
	return mapped, nil
}
