package client

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// Offsets has one offset for each partition.
type Offsets = map[kafka.TopicPartition]kafka.Offset

// Isolation says whether a log ends before or after its open transactions.
type Isolation int8

// The levels, numbered as on the wire.
const (
	ReadUncommitted Isolation = iota
	ReadCommitted
)

// ListOffsets asks the leaders for the first offset at or after a time, which
// is NoOffset if there is none. Each partition is in exactly one of the results.
func (c Cluster) ListOffsets(
	ctx context.Context, partitions []kafka.TopicPartition, at kafka.Timestamp, isolation Isolation,
) (Offsets, Failures) {
	found, failures := Offsets{}, Failures{}
	if len(partitions) == 0 {
		return found, failures
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = int8(isolation)
	request.Topics = ByTopic(partitions, func(name string, numbers []int32) kmsg.ListOffsetsRequestTopic {
		topic := kmsg.ListOffsetsRequestTopic{Topic: name}
		for _, number := range numbers {
			entry := kmsg.NewListOffsetsRequestTopicPartition()
			entry.Partition, entry.Timestamp = number, int64(at)
			topic.Partitions = append(topic.Partitions, entry)
		}
		return topic
	})
	response, err := request.RequestWith(ctx, c)
	for _, tp := range partitions {
		failures[tp] = cmp.Or(err, errLeftOut)
	}
	if response == nil {
		return found, failures
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			tp := Named(topic.Topic, p.Partition)
			if failures[tp] = ErrorFor(p.ErrorCode, nil); failures[tp] == nil {
				found[tp] = kafka.Offset(p.Offset)
				delete(failures, tp)
			}
		}
	}
	return found, failures
}

var errLeftOut = errors.New("the broker's reply leaves it out")

// Committer is who commits a group's offsets.
type Committer struct {
	Group      string
	Member     string
	Generation int32
}

// Outsider may commit only while the group has no members.
func Outsider(group string) Committer { return Committer{Group: group, Generation: -1} }

// Commit stores a group's offsets.
func (c Cluster) Commit(ctx context.Context, by Committer, offsets Offsets) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.MemberID, request.Generation = by.Group, by.Member, by.Generation
	request.Topics = ByTopic(InOrder(offsets), func(name string, numbers []int32) kmsg.OffsetCommitRequestTopic {
		topic := kmsg.OffsetCommitRequestTopic{Topic: name}
		for _, number := range numbers {
			entry := kmsg.NewOffsetCommitRequestTopicPartition()
			entry.Partition, entry.Offset, entry.Metadata = number, int64(offsets[Named(name, number)]), new("")
			topic.Partitions = append(topic.Partitions, entry)
		}
		return topic
	})
	return c.AskCoordinator(ctx, func(ctx context.Context) error {
		response, err := request.RequestWith(ctx, c)
		if err != nil {
			return err
		}
		failures := Failures{}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if err := ErrorFor(p.ErrorCode, nil); err != nil {
					failures[Named(topic.Topic, p.Partition)] = err
				}
			}
		}
		return failures.Err()
	})
}
