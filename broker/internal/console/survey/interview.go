package survey

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/health"
	"klamm/internal/wire"
	"klamm/kafka"
)

// report is what one broker said. After an error it holds what came before.
type report struct {
	broker kafka.BrokerID
	ends   map[kafka.TopicPartition]kafka.Offset
	sizes  map[kafka.TopicPartition]int64
	disks  []health.Disk
	groups []*Group
	silent bool   // It did not answer at all.
	moves  []Move // Nil unless this is the controller and it answered.
	err    error
}

// interview asks one broker for its share of a sample. Commits are read before
// the ends of the logs, so that few of them lie beyond.
func interview(ctx context.Context, conn Conn, broker kafka.BrokerID, led []kafka.TopicPartition, controller bool) report {
	r := report{broker: broker, ends: make(map[kafka.TopicPartition]kafka.Offset, len(led))}
	versions, err := ask[*kmsg.ApiVersionsResponse](ctx, conn, &kmsg.ApiVersionsRequest{})
	if err != nil {
		return report{broker: broker, silent: true, err: err}
	}
	var groupsErr, sizesErr, movesErr error
	r.groups, groupsErr = listGroups(ctx, conn, broker)
	endsErr := ListOffsets(ctx, conn, led, wire.LatestOffset, r.ends)
	sizesErr = r.readDisks(ctx, conn, versions)
	if controller {
		r.moves, movesErr = listMoves(ctx, conn)
	}
	r.err = cmp.Or(groupsErr, endsErr, sizesErr, movesErr)
	return r
}

// ListOffsets puts in found each partition's first offset at or after a time.
// It goes on past a partition that is refused, and returns the first refusal.
func ListOffsets(ctx context.Context, conn Conn, partitions []kafka.TopicPartition, at kafka.Timestamp, found map[kafka.TopicPartition]kafka.Offset) error {
	if len(partitions) == 0 {
		return nil
	}
	request := &kmsg.ListOffsetsRequest{Version: 2, ReplicaID: int32(kafka.NoBroker)}
	for name, ids := range kafka.ByTopic(partitions) {
		topic := kmsg.ListOffsetsRequestTopic{Topic: name, Partitions: make([]kmsg.ListOffsetsRequestTopicPartition, len(ids))}
		for i, id := range ids {
			topic.Partitions[i] = kmsg.ListOffsetsRequestTopicPartition{Partition: id, Timestamp: int64(at)}
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := ask[*kmsg.ListOffsetsResponse](ctx, conn, request)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if partition.ErrorCode == 0 {
				found[partitionOf(topic.Topic, partition.Partition)] = kafka.Offset(partition.Offset)
			} else if err == nil {
				// The partition goes unnamed: all viewers see this error.
				err = fmt.Errorf("listing offsets: %w", kafka.ErrorCode(partition.ErrorCode))
			}
		}
	}
	return err
}

// readDisks asks at version 4 if it can: only that has the disks' capacity.
func (r *report) readDisks(ctx context.Context, conn Conn, versions *kmsg.ApiVersionsResponse) error {
	request := &kmsg.DescribeLogDirsRequest{}
	for _, api := range versions.ApiKeys {
		if api.ApiKey == request.Key() {
			request.Version = min(api.MaxVersion, 4)
		}
	}
	response, err := ask[*kmsg.DescribeLogDirsResponse](ctx, conn, request)
	if err != nil {
		return err
	}
	if err := errorOf(response.ErrorCode); err != nil {
		return fmt.Errorf("describing log directories: %w", err)
	}
	r.sizes = make(map[kafka.TopicPartition]int64, len(r.ends))
	for _, dir := range response.Dirs {
		r.disks = append(r.disks, health.Disk{
			Broker: r.broker, Path: dir.Dir, Offline: dir.ErrorCode != 0, TotalBytes: dir.TotalBytes, UsableBytes: dir.UsableBytes,
		})
		for _, topic := range dir.Topics {
			for _, partition := range topic.Partitions {
				if !partition.IsFuture {
					r.sizes[partitionOf(topic.Topic, partition.Partition)] = partition.Size
				}
			}
		}
	}
	return nil
}

func listMoves(ctx context.Context, conn Conn) ([]Move, error) {
	response, err := ask[*kmsg.ListPartitionReassignmentsResponse](ctx, conn, kmsg.NewPtrListPartitionReassignmentsRequest())
	if err != nil {
		return nil, err
	}
	if err := errorOf(response.ErrorCode); err != nil {
		return nil, fmt.Errorf("listing reassignments: %w", err)
	}
	moves := []Move{}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			moves = append(moves, Move{
				Partition: partitionOf(topic.Topic, partition.Partition),
				Replicas:  kafka.BrokerIDs(partition.Replicas),
				Adding:    kafka.BrokerIDs(partition.AddingReplicas),
				Removing:  kafka.BrokerIDs(partition.RemovingReplicas),
			})
		}
	}
	slices.SortFunc(moves, func(a, b Move) int { return a.Partition.Compare(b.Partition) })
	return moves, nil
}

func partitionOf(topic string, id int32) kafka.TopicPartition {
	return kafka.TopicPartition{Topic: topic, Partition: kafka.PartitionID(id)}
}
