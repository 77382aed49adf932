package jsonfile

import (
	"cmp"
	"math"

	"klamm/kafka"
)

// Partition reads an entry that names a partition, and returns its other members too.
func (v Value) Partition(required []string, optional ...string) (kafka.TopicPartition, map[string]Value, error) {
	fields, err := v.Object(append([]string{"topic", "partition"}, required...), optional...)
	if err != nil {
		return kafka.TopicPartition{}, nil, err
	}
	topic, topicErr := fields["topic"].Text()
	partition, partitionErr := fields["partition"].Int(0, math.MaxInt32)
	return kafka.TopicPartition{Topic: topic, Partition: kafka.PartitionID(partition)}, fields, cmp.Or(topicErr, partitionErr)
}
