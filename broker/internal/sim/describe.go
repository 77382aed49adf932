package sim

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// message is a request or a response.
type message interface{ Key() int16 }

// describe gives a message's name for the trace, and the gist of those that
// replication turns on. Where a message has a topic's id, that is cut short.
func describe(m message) string {
	parts := []string{kmsg.NameForKey(m.Key())}
	add := func(topic string, id [16]byte, partition int32, format string, args ...any) {
		if topic == "" {
			topic = kafka.TopicID(id).String()[:4]
		}
		parts = append(parts, fmt.Sprintf("[%s-%d %s]", topic, partition, fmt.Sprintf(format, args...)))
	}
	switch m := m.(type) {
	case *kmsg.LeaderAndISRRequest:
		for _, t := range m.TopicStates {
			for _, p := range t.PartitionStates {
				add(t.Topic, t.TopicID, p.Partition, "leader %d, epoch %d, ISR %v of %v", p.Leader, p.LeaderEpoch, p.ISR, p.Replicas)
			}
		}
	case *kmsg.StopReplicaRequest:
		for _, t := range m.Topics {
			for _, p := range t.PartitionStates {
				add(t.Topic, kafka.TopicID{}, p.Partition, "epoch %d, delete %t", p.LeaderEpoch, p.Delete)
			}
		}
	case *kmsg.FetchRequest:
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				add(t.Topic, t.TopicID, p.Partition, "from %d, epoch %d", p.FetchOffset, p.CurrentLeaderEpoch)
			}
		}
	case *kmsg.FetchResponse:
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				add(t.Topic, t.TopicID, p.Partition, "error %d, %d bytes, watermark %d", p.ErrorCode, len(p.RecordBatches), p.HighWatermark)
			}
		}
	}
	return strings.Join(parts, " ")
}
