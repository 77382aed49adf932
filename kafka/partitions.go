package kafka

import "iter"

// AppendPartitions adds one topic's partitions, as the wire lists them.
func AppendPartitions(to []TopicPartition, topic string, partitions []int32) []TopicPartition {
	for _, partition := range partitions {
		to = append(to, TopicPartition{Topic: topic, Partition: PartitionID(partition)})
	}
	return to
}

// ByTopic yields each run of partitions of one topic, as the wire lists them.
func ByTopic(partitions []TopicPartition) iter.Seq2[string, []int32] {
	return func(yield func(string, []int32) bool) {
		var run []int32
		for i, tp := range partitions {
			run = append(run, int32(tp.Partition))
			if i+1 < len(partitions) && partitions[i+1].Topic == tp.Topic {
				continue
			}
			if !yield(tp.Topic, run) {
				return
			}
			run = nil
		}
	}
}
