package api

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
	"klamm/broker/internal/replica"
	"klamm/internal/wire"
	"klamm/kafka"
)

// DeleteRecords raises the start of partitions, and answers once every live
// replica has done the same.
var deleteRecordsAPI = api{
	key: kmsg.DeleteRecords, max: 2,
	shape: wire.MustShape("[ str [ i32 i64 ] ] i32"),
	serve: decoding(deleteRecords),
}

type deleteRecordsReply struct {
	call
	deadline time.Time
	response *kmsg.DeleteRecordsResponse
	waiting  []pendingDeletion
}

type pendingDeletion struct {
	replica.Deletion
	result *kmsg.DeleteRecordsResponseTopicPartition
}

func deleteRecords(c call, request *kmsg.DeleteRecordsRequest) (network.Reply, error) {
	r := &deleteRecordsReply{call: c, deadline: c.deadline(request.TimeoutMillis)}
	r.response = request.ResponseKind().(*kmsg.DeleteRecordsResponse)
	for _, topic := range request.Topics {
		results := make([]kmsg.DeleteRecordsResponseTopicPartition, len(topic.Partitions))
		for i, asked := range topic.Partitions {
			deletion, err := startDeletion(c, topicPartition(topic.Topic, asked.Partition), kafka.Offset(asked.Offset))
			results[i] = kmsg.DeleteRecordsResponseTopicPartition{
				Partition: asked.Partition, LowWatermark: int64(kafka.NoOffset), ErrorCode: code(err),
			}
			if err == nil {
				r.waiting = append(r.waiting, pendingDeletion{deletion, &results[i]})
			}
		}
		r.response.Topics = append(r.response.Topics, kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic, Partitions: results})
	}
	return r, nil
}

func startDeletion(c call, tp kafka.TopicPartition, before kafka.Offset) (replica.Deletion, error) {
	if err := c.needOnTopic(kmsg.ACLOperationDelete, tp.Topic); err != nil {
		return replica.Deletion{}, err
	}
	partition, err := c.Replicas.Partition(tp)
	if err != nil {
		return replica.Deletion{}, err
	}
	if kafka.IsInternalTopic(tp.Topic) {
		return replica.Deletion{}, kafka.InvalidTopic
	}
	return partition.DeleteRecords(before)
}

// settle reports whether every deletion has its outcome.
func (r *deleteRecordsReply) settle(now time.Time, giveUp bool) bool {
	for ; len(r.waiting) > 0; r.waiting = r.waiting[1:] {
		first := &r.waiting[0]
		lowWatermark, done, err := first.Poll(now, r.waiter, giveUp)
		if !done {
			return false
		}
		first.result.LowWatermark, first.result.ErrorCode = int64(lowWatermark), code(err)
	}
	return true
}

// Poll implements network.Reply.
func (r *deleteRecordsReply) Poll(now time.Time, out *network.Output) (time.Time, error) {
	if !r.settle(now, !now.Before(r.deadline)) {
		return r.deadline, nil
	}
	return time.Time{}, r.respond(now, out, r.response)
}

// Abandon implements network.Reply.
func (r *deleteRecordsReply) Abandon() { r.settle(r.arrived, true) }
