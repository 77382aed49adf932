package api

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
	"klamm/broker/internal/replica"
	"klamm/internal/interbroker"
	"klamm/internal/wire"
	"klamm/kafka"
)

// ListOffsets finds an offset by time, or by one of the special times.
var listOffsetsAPI = api{
	key: kmsg.ListOffsets, max: 9,
	shape: wire.MustShape("i32 i8@2+ [ str [ i32 i32@4+ i64 i32@0 ] ]"),
	serve: decoding(listOffsets),
}

// specialTimeSince gives the version that introduced each special time.
var specialTimeSince = map[kafka.Timestamp]int16{
	wire.LatestOffset:       0,
	wire.EarliestOffset:     0,
	wire.LargestTimestamp:   7,
	wire.EarliestLocal:      8,
	wire.LatestTieredOffset: 9,
}

// listOffsetsReply waits for the searches that need the object store.
type listOffsetsReply struct {
	call
	request  *kmsg.ListOffsetsRequest
	response *kmsg.ListOffsetsResponse
	searches []offsetSearch
}

type offsetSearch struct {
	partition kafka.TopicPartition
	asked     kmsg.ListOffsetsRequestTopicPartition
	answer    *kmsg.ListOffsetsResponseTopicPartition
}

func listOffsets(c call, request *kmsg.ListOffsetsRequest) (network.Reply, error) {
	r := &listOffsetsReply{call: c, request: request, response: request.ResponseKind().(*kmsg.ListOffsetsResponse)}
	var all []kafka.TopicPartition
	for _, topic := range request.Topics {
		for _, asked := range topic.Partitions {
			all = append(all, topicPartition(topic.Topic, asked.Partition))
		}
	}
	twice := repeated(all, func(tp kafka.TopicPartition) kafka.TopicPartition { return tp })
	// An election may wait for the answer, so a controller needs no right on the topic.
	fromController := replica.Asker{Replica: kafka.BrokerID(request.ReplicaID)}.ComparesReplicas() && c.mayOnCluster(kmsg.ACLOperationClusterAction)

	for _, topic := range request.Topics {
		answers := make([]kmsg.ListOffsetsResponseTopicPartition, len(topic.Partitions))
		var denied error
		if !fromController {
			denied = c.needOnTopic(kmsg.ACLOperationDescribe, topic.Topic)
		}
		for i, asked := range topic.Partitions {
			tp, answer := topicPartition(topic.Topic, asked.Partition), &answers[i]
			answer.Default()
			answer.Partition = asked.Partition
			switch {
			case denied != nil:
				answer.ErrorCode = code(denied)
			case twice[tp] && request.Version > 0:
				answer.ErrorCode = code(kafka.InvalidRequest)
			default:
				r.searches = append(r.searches, offsetSearch{tp, asked, answer})
			}
		}
		r.response.Topics = append(r.response.Topics, kmsg.ListOffsetsResponseTopic{Topic: topic.Topic, Partitions: answers})
	}
	return r, nil
}

// Poll implements network.Reply.
func (r *listOffsetsReply) Poll(now time.Time, out *network.Output) (time.Time, error) {
	deadline := r.arrived.Add(r.Config().RequestTimeout)
	r.searches = slices.DeleteFunc(r.searches, func(s offsetSearch) (done bool) {
		err := findOffset(r.call, r.request, s.partition, s.asked, s.answer)
		if errors.Is(err, replica.ErrNotYet) {
			if err = kafka.RequestTimedOut; now.Before(deadline) {
				return false
			}
		}
		s.answer.ErrorCode = code(err)
		return true
	})
	if len(r.searches) > 0 {
		return deadline, nil
	}
	return time.Time{}, r.respond(now, out, r.response)
}

// Abandon implements network.Reply.
func (*listOffsetsReply) Abandon() {}

func findOffset(c call, request *kmsg.ListOffsetsRequest, tp kafka.TopicPartition,
	asked kmsg.ListOffsetsRequestTopicPartition, answer *kmsg.ListOffsetsResponseTopicPartition,
) error {
	when := kafka.Timestamp(asked.Timestamp)
	if since, known := specialTimeSince[when]; when < 0 && (!known || request.Version < since) {
		return kafka.UnsupportedVersion
	}
	partition, err := c.Replicas.Partition(tp)
	if err != nil {
		return err
	}
	who := replica.Asker{
		Replica:       kafka.BrokerID(request.ReplicaID),
		ReadCommitted: request.IsolationLevel == replica.IsolationReadCommitted,
		LeaderEpoch:   kafka.LeaderEpoch(asked.CurrentLeaderEpoch),
	}
	if request.Version == 0 {
		offsets, err := partition.SegmentOffsets(who, when, int(asked.MaxNumOffsets))
		for _, offset := range offsets {
			answer.OldStyleOffsets = append(answer.OldStyleOffsets, int64(offset))
		}
		return err
	}
	found, err := partition.FindOffset(who, when, c.waiter)
	if errors.Is(err, kafka.OffsetNotAvailable) && request.Version < 5 {
		return kafka.LeaderNotAvailable
	}
	if epochs, wanted := partition.EpochsFor(who); wanted {
		interbroker.AttachEpochs(answer, epochs)
	}
	answer.Offset, answer.Timestamp, answer.LeaderEpoch = int64(found.Offset), int64(found.Timestamp), int32(found.Epoch)
	return err
}
