package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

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

// Partition finds a partition, or says why there is none.
func (l Layout) Partition(tp kafka.TopicPartition) (kmsg.MetadataResponseTopicPartition, error) {
	topic, exists := l.Topic(tp.Topic)
	if !exists {
		return kmsg.MetadataResponseTopicPartition{}, fmt.Errorf("topic %q does not exist", tp.Topic)
	}
	if int(tp.Partition) >= len(topic.Partitions) {
		return kmsg.MetadataResponseTopicPartition{}, fmt.Errorf("%s does not exist: the topic has %d partitions", tp, len(topic.Partitions))
	}
	return topic.Partitions[tp.Partition], nil
}

// AskController makes an attempt, and again for as long as there is no answer
// or the answer is that the controller is changing.
func (c Cluster) AskController(ctx context.Context, attempt func(context.Context) error) error {
	var refusal error
	err := Retry(ctx, c.Timeout, func(ctx context.Context) error {
		err := attempt(ctx)
		_, answered := errors.AsType[*BrokerError](err)
		if answered && !errors.Is(err, kerr.NotController) && !errors.Is(err, kerr.RequestTimedOut) {
			refusal, err = err, nil
		}
		return err
	})
	return errors.Join(err, refusal)
}

// Election is a kind of leader election, numbered as on the wire.
type Election int8

// The kinds of election.
const (
	Preferred Election = iota
	Unclean
)

// Elect holds elections and returns each one's outcome. Nil stands for all
// partitions, of which only those that needed an election are reported.
func (c Cluster) Elect(ctx context.Context, kind Election, partitions []kafka.TopicPartition) (map[kafka.TopicPartition]error, error) {
	request := kmsg.NewPtrElectLeadersRequest()
	request.ElectionType = int8(kind)
	if partitions != nil {
		request.Topics = ByTopic(partitions, func(topic string, numbers []int32) kmsg.ElectLeadersRequestTopic {
			return kmsg.ElectLeadersRequestTopic{Topic: topic, Partitions: numbers}
		})
	}
	outcomes := map[kafka.TopicPartition]error{}
	return outcomes, c.AskController(ctx, func(ctx context.Context) error {
		response, err := request.RequestWith(ctx, c)
		if err != nil {
			return err
		}
		clear(outcomes)
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				err := ErrorFor(p.ErrorCode, p.ErrorMessage)
				if errors.Is(err, kerr.NotController) {
					return err
				}
				outcomes[Named(topic.Topic, p.Partition)] = err
			}
		}
		return ErrorFor(response.ErrorCode, nil)
	})
}
