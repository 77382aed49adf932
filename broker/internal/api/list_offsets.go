package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/replica"
	"klamm/internal/interbroker"
	"klamm/internal/wire"
	"klamm/kafka"
)

// ListOffsets finds an offset by time, or by one of the special times.
var listOffsetsAPI = api{
	key: kmsg.ListOffsets, max: 9,
	shape: wire.MustShape("i32 i8@2+ [ str [ i32 i32@4+ i64 i32@0 ] ]"),
	serve: answering(listOffsets),
}

// specialTimeSince gives the version that introduced each special time.
var specialTimeSince = map[kafka.Timestamp]int16{
	replica.LatestOffset:       0,
	replica.EarliestOffset:     0,
	replica.LargestTimestamp:   7,
	replica.EarliestLocal:      8,
	replica.LatestTieredOffset: 9,
}

func listOffsets(c call, request *kmsg.ListOffsetsRequest, response *kmsg.ListOffsetsResponse) {
	var all []kafka.TopicPartition
	for _, topic := range request.Topics {
		for _, asked := range topic.Partitions {
			all = append(all, topicPartition(topic.Topic, asked.Partition))
		}
	}
	twice := repeated(all, func(tp kafka.TopicPartition) kafka.TopicPartition { return tp })

	for _, topic := range request.Topics {
		answers := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		denied := c.needOnTopic(kmsg.ACLOperationDescribe, topic.Topic)
		for _, asked := range topic.Partitions {
			tp := topicPartition(topic.Topic, asked.Partition)
			answer := kmsg.NewListOffsetsResponseTopicPartition()
			answer.Partition = asked.Partition
			switch {
			case denied != nil:
				answer.ErrorCode = code(denied)
			case twice[tp] && request.Version > 0:
				answer.ErrorCode = code(kafka.InvalidRequest)
			default:
				answer.ErrorCode = code(findOffset(c, request, tp, asked, &answer))
			}
			answers.Partitions = append(answers.Partitions, answer)
		}
		response.Topics = append(response.Topics, answers)
	}
}

func findOffset(c call, request *kmsg.ListOffsetsRequest, tp kafka.TopicPartition,
	asked kmsg.ListOffsetsRequestTopicPartition, answer *kmsg.ListOffsetsResponseTopicPartition,
) error {
	when := kafka.Timestamp(asked.Timestamp)
	if since, known := specialTimeSince[when]; when < 0 && request.Version > 0 && (!known || request.Version < since) {
		return kafka.UnsupportedVersion
	}
	partition, err := c.Replicas.Partition(tp)
	if err != nil {
		return err
	}
	who := replica.Asker{
		Replica:       kafka.BrokerID(request.ReplicaID),
		ReadCommitted: request.IsolationLevel == 1,
		LeaderEpoch:   kafka.LeaderEpoch(asked.CurrentLeaderEpoch),
	}
	if request.Version == 0 {
		offsets, err := partition.SegmentOffsets(who, when, int(asked.MaxNumOffsets))
		for _, offset := range offsets {
			answer.OldStyleOffsets = append(answer.OldStyleOffsets, int64(offset))
		}
		return err
	}
	found, err := partition.FindOffset(who, when)
	if errors.Is(err, kafka.OffsetNotAvailable) && request.Version < 5 {
		return kafka.LeaderNotAvailable
	}
	if epochs, wanted := partition.EpochsFor(who); wanted {
		interbroker.AttachEpochs(answer, epochs)
	}
	answer.Offset, answer.Timestamp, answer.LeaderEpoch = int64(found.Offset), int64(found.Timestamp), int32(found.Epoch)
	return err
}
