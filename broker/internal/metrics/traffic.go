package metrics

import (
	"maps"

	"klamm/broker/internal/replica"
	"klamm/kafka"
)

const (
	// maxTopics have series of their own, the first that are seen. The rest share
	// otherTopics, which no topic can be called.
	maxTopics   = 1000
	otherTopics = "(others)"
)

// trafficByTopic adds up the partitions' counters. It adds only their growth,
// since a plain sum would fall when a replica moves away, and Prometheus would
// take that for a restart and count the whole sum again.
type trafficByTopic struct {
	seen   map[kafka.TopicPartition]replica.Traffic
	topics map[string]*replica.Traffic // By label.
	all    replica.Traffic
}

func (t *trafficByTopic) update(partitions []replica.PartitionStats) {
	hosted := map[string]bool{otherTopics: true}
	for _, p := range partitions {
		hosted[p.ID.Topic] = true
	}
	if t.topics == nil {
		t.topics = map[string]*replica.Traffic{}
	}
	maps.DeleteFunc(t.topics, func(label string, _ *replica.Traffic) bool { return !hosted[label] })

	seen := make(map[kafka.TopicPartition]replica.Traffic, len(partitions))
	for _, p := range partitions {
		label := t.labelOf(p.ID.Topic)
		if t.topics[label] == nil {
			t.topics[label] = new(replica.Traffic)
		}
		addGrowth(t.topics[label], t.seen[p.ID], p.Traffic)
		addGrowth(&t.all, t.seen[p.ID], p.Traffic)
		seen[p.ID] = p.Traffic
	}
	t.seen = seen
}

func (t *trafficByTopic) labelOf(topic string) string {
	if t.topics[topic] == nil && len(t.topics) >= maxTopics {
		return otherTopics
	}
	return topic
}

func addGrowth(total *replica.Traffic, before, now replica.Traffic) {
	growth := func(before, now uint64) uint64 {
		if now < before { // The replica was deleted and made again.
			return now
		}
		return now - before
	}
	total.RecordsIn += growth(before.RecordsIn, now.RecordsIn)
	total.BytesIn += growth(before.BytesIn, now.BytesIn)
	total.BytesOut += growth(before.BytesOut, now.BytesOut)
	total.ReplicationIn += growth(before.ReplicationIn, now.ReplicationIn)
	total.ReplicationOut += growth(before.ReplicationOut, now.ReplicationOut)
}
