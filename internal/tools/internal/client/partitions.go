package client

import (
	"maps"
	"slices"
	"strings"

	"klamm/kafka"
)

// Named gives a partition as requests and replies name it.
func Named(topic string, partition int32) kafka.TopicPartition {
	return kafka.TopicPartition{Topic: topic, Partition: kafka.PartitionID(partition)}
}

// InOrder returns the keys of a map by topic, then by partition.
func InOrder[T any](m map[kafka.TopicPartition]T) []kafka.TopicPartition {
	return slices.SortedFunc(maps.Keys(m), kafka.TopicPartition.Compare)
}

// Join lists partitions with a separator between them.
func Join(partitions []kafka.TopicPartition, separator string) string {
	names := make([]string, len(partitions))
	for i, tp := range partitions {
		names[i] = tp.String()
	}
	return strings.Join(names, separator)
}

// ByTopic makes the entries of a request, one for each topic, in order. The result is never nil.
func ByTopic[Entry any](partitions []kafka.TopicPartition, entry func(topic string, numbers []int32) Entry) []Entry {
	numbers := map[string][]int32{}
	for _, tp := range partitions {
		numbers[tp.Topic] = append(numbers[tp.Topic], int32(tp.Partition))
	}
	entries := make([]Entry, 0, len(numbers))
	for _, topic := range slices.Sorted(maps.Keys(numbers)) {
		entries = append(entries, entry(topic, numbers[topic]))
	}
	return entries
}
