package api

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
	"klamm/broker/internal/replica"
	"klamm/internal/wire"
	"klamm/kafka"
)

// Produce appends one batch to each partition named. Before v3 the batches are
// in the old message formats; zstd needs v7.
var produceAPI = api{
	key: kmsg.Produce, max: 11,
	shape: wire.MustShape("str@3+ i16 i32 [ str [ i32 bytes ] ]"),
	serve: produce,
}

// adminClientID is the one client that Kafka lets write to its internal topics.
const adminClientID = "__admin_client"

// produceReply is a request whose batches are in the log. It holds nothing of
// the request's buffer, so any number can wait for the replicas.
type produceReply struct {
	call
	acks     replica.Acks
	deadline time.Time
	response kmsg.ProduceResponse
	// writes from settled on are still waiting.
	writes  []producedBatch
	settled int
	hangUp  error // If set, the connection is closed in place of a reply.
}

type producedBatch struct {
	replica.Write
	topic  string
	result *kmsg.ProduceResponseTopicPartition
}

var produceReplies = sync.Pool{New: func() any { return new(produceReply) }}

func produce(c call, body []byte) (network.Reply, error) {
	// The request's strings and batches are views of the connection's buffer.
	request := &c.produceRequest
	*request = kmsg.ProduceRequest{Version: c.header.Version, Topics: request.Topics[:0]}
	if err := request.UnsafeReadFrom(body); err != nil {
		return nil, err
	}
	r := produceReplies.Get().(*produceReply)
	r.call, r.acks, r.deadline = c, replica.Acks(request.Acks), c.deadline(request.TimeoutMillis)
	r.response.Version = request.Version
	if request.TransactionID != nil {
		return produceTransactional(r, request, body)
	}
	r.appendAll(request, nil)
	return r, nil
}

func (r *produceReply) appendAll(request *kmsg.ProduceRequest, cl *clearance) {
	r.response.Topics = resize(r.response.Topics, len(request.Topics))
	for i := range request.Topics {
		r.appendTopic(&request.Topics[i], &r.response.Topics[i], cl)
	}
}

// resize keeps the elements beyond the old length, for their own slices' sake.
func resize[T any](items []T, length int) []T {
	return slices.Grow(items[:0], length)[:length]
}

func (r *produceReply) appendTopic(topic *kmsg.ProduceRequestTopic, answer *kmsg.ProduceResponseTopic, cl *clearance) {
	if answer.Topic != topic.Topic {
		answer.Topic = strings.Clone(topic.Topic)
	}
	answer.Partitions = resize(answer.Partitions, len(topic.Partitions))
	var refusal error
	if cl != nil && cl.denied != nil {
		refusal = cl.denied
	} else {
		refusal = r.checkTopic(answer.Topic)
	}
	for i := range topic.Partitions {
		batch, result := &topic.Partitions[i], &answer.Partitions[i]
		*result = kmsg.NewProduceResponseTopicPartition()
		result.Partition = batch.Partition
		err := refusal
		if err == nil {
			err = r.appendBatch(answer.Topic, batch.Records, result, cl)
		}
		if err != nil {
			result.BaseOffset = int64(kafka.NoOffset)
			r.fail(answer.Topic, result, err)
		}
		batch.Records = nil // Or the session would keep a pooled buffer alive.
	}
	topic.Topic = ""
}

func (r *produceReply) checkTopic(topic string) error {
	switch {
	case r.needOnTopic(kmsg.ACLOperationWrite, topic) != nil:
		return kafka.TopicAuthorizationFailed
	case r.acks < replica.AcksAll || r.acks > replica.AcksLeader:
		return kafka.InvalidRequiredAcks
	case kafka.IsInternalTopic(topic) && r.client.ID != adminClientID:
		return kafka.Errorf(kafka.InvalidTopic, "only brokers write to the internal topic %s", topic)
	}
	return nil
}

func (r *produceReply) appendBatch(topic string, records []byte, result *kmsg.ProduceResponseTopicPartition, cl *clearance) error {
	tp := topicPartition(topic, result.Partition)
	origin, err := cl.originOf(tp, r.connection)
	if err != nil {
		return err
	}
	partition, err := r.Replicas.Partition(tp)
	if err != nil {
		return err
	}
	write, err := partition.Append(r.arrived, records, r.header.Version, r.acks, origin)
	if err != nil {
		return err
	}
	result.BaseOffset, result.LogStartOffset = int64(write.First), int64(write.LogStart)
	result.LogAppendTime = int64(write.LogAppendTime)
	r.writes = append(r.writes, producedBatch{write, topic, result})
	return nil
}

func (r *produceReply) fail(topic string, result *kmsg.ProduceResponseTopicPartition, err error) {
	failure := kafka.CodeOf(err)
	r.Stats.ProduceErrors.add(failure)
	switch {
	case failure == kafka.StorageError && r.header.Version < 4:
		failure = kafka.NotLeaderOrFollower // Older clients would not know to retry.
	case failure == kafka.TransactionAbortable && r.header.Version < 11:
		failure = kafka.InvalidTxnState
	case errors.Is(err, replica.ErrOlderConnection):
		r.hangUp = err
	}
	result.ErrorCode, result.ErrorMessage = int16(failure), message(err)
	if r.header.Version < 10 {
		return
	}
	hint, ok := r.leaderHint(topicPartition(topic, result.Partition), failure)
	if !ok {
		return
	}
	result.CurrentLeader.LeaderID, result.CurrentLeader.LeaderEpoch = int32(hint.id), int32(hint.epoch)
	if !slices.ContainsFunc(r.response.Brokers, func(b kmsg.ProduceResponseBroker) bool { return b.NodeID == int32(hint.id) }) {
		r.response.Brokers = append(r.response.Brokers,
			kmsg.ProduceResponseBroker{NodeID: int32(hint.id), Host: hint.Host, Port: hint.Port, Rack: hint.rack})
	}
}

// settle reports whether every write has its outcome.
func (r *produceReply) settle(now time.Time, giveUp bool) bool {
	for ; r.settled < len(r.writes); r.settled++ {
		write := &r.writes[r.settled]
		done, err := write.Poll(now, r.waiter, giveUp)
		if !done {
			return false
		}
		if err != nil {
			r.fail(write.topic, write.result, err)
		}
	}
	return true
}

// Poll implements network.Reply.
func (r *produceReply) Poll(now time.Time, out *network.Output) (time.Time, error) {
	if !r.settle(now, !now.Before(r.deadline)) {
		return r.deadline, nil
	}
	defer r.recycle()
	if r.hangUp != nil {
		return time.Time{}, r.hangUp
	}
	if r.acks != replica.AcksNone {
		return time.Time{}, r.respond(now, out, &r.response)
	}
	// Such a producer reads no replies. Hanging up is the only way to make it
	// look for the new leader.
	r.served(now)
	for _, topic := range r.response.Topics {
		for _, result := range topic.Partitions {
			if result.ErrorCode != 0 {
				return time.Time{}, fmt.Errorf("a write to partition %d of %.249q with acks=0 failed: %w",
					result.Partition, topic.Topic, kafka.ErrorCode(result.ErrorCode))
			}
		}
	}
	return time.Time{}, nil
}

// Abandon implements network.Reply.
func (r *produceReply) Abandon() {
	r.settle(r.arrived, true)
	r.recycle()
}

func (r *produceReply) recycle() {
	clear(r.writes)
	r.call, r.writes, r.settled, r.response.Brokers = call{}, r.writes[:0], 0, nil
	r.hangUp = nil
	produceReplies.Put(r)
}
