package api

import (
	"bytes"
	"cmp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
	"klamm/broker/internal/replica"
	"klamm/broker/internal/txn"
	"klamm/internal/record"
	"klamm/kafka"
)

// clearance is what a Produce with a transactional id needs for its appends.
type clearance struct {
	denied error // The refusal of the whole request, if any.
	// claim lists the partitions in which the request would open a transaction.
	claim    txn.Claim
	verdicts []error // For the claim. Another goroutine may set them, before answered.
	answered atomic.Bool
	held     atomic.Bool // The answer did not come at once, so the connection must be woken.
	batches  map[kafka.TopicPartition]clearedBatch
}

type clearedBatch struct {
	origin  replica.Origin
	refusal error
}

// produceTransactional has the coordinator verify the partitions that are new
// to the transaction, and appends afterwards.
func produceTransactional(r *produceReply, request *kmsg.ProduceRequest, body []byte) (network.Reply, error) {
	cl := r.drawTickets(request)
	if len(cl.claim.Partitions) > 0 {
		waiter := r.waiter
		r.Transactions.Verify(r.arrived, cl.claim, func(_ time.Time, verdicts []error) {
			cl.verdicts = verdicts
			if cl.answered.Store(true); cl.held.Load() {
				waiter.Wake()
			}
		})
	}
	if len(cl.claim.Partitions) == 0 || cl.answered.Load() {
		r.appendCleared(request, cl, cl.verdicts)
		return r, nil
	}
	*request = kmsg.ProduceRequest{} // Its views of the connection's buffer end here.
	held := &heldProduce{reply: r, clearance: cl, request: &kmsg.ProduceRequest{Version: r.header.Version}}
	r.holding.Store(true)
	cl.held.Store(true)
	return held, held.request.ReadFrom(bytes.Clone(body))
}

func (r *produceReply) drawTickets(request *kmsg.ProduceRequest) *clearance {
	id := strings.Clone(*request.TransactionID)
	request.TransactionID = nil
	cl := &clearance{
		denied: r.needOnTransaction(kmsg.ACLOperationWrite, id), claim: txn.Claim{ID: id},
		batches: map[kafka.TopicPartition]clearedBatch{},
	}
	for _, topic := range request.Topics {
		if cl.denied != nil || r.checkTopic(topic.Topic) != nil {
			continue
		}
		for _, batch := range topic.Partitions {
			// Whatever is wrong with a batch, the append reports it.
			var header record.Header
			_, unreadable := record.Next(batch.Records, &header)
			partition, absent := r.Replicas.Partition(topicPartition(topic.Topic, batch.Partition))
			if cmp.Or(unreadable, absent) == nil && header.Has(record.Transactional) {
				cl.drawTicket(r.arrived, partition, &header)
			}
		}
	}
	return cl
}

func (cl *clearance) drawTicket(now time.Time, partition *replica.Partition, header *record.Header) {
	producer := kafka.Producer{ID: header.ProducerID, Epoch: header.ProducerEpoch}
	ticket, needed := partition.Ticket(now, producer, header.BaseSequence)
	batch := clearedBatch{origin: replica.Origin{Verified: ticket}}
	if needed && len(cl.claim.Partitions) > 0 && producer != cl.claim.Producer {
		batch.refusal = kafka.Errorf(kafka.InvalidProducerIDMapping, "the request has batches of more than one producer")
	} else if needed {
		cl.claim.Producer, cl.claim.Partitions = producer, append(cl.claim.Partitions, partition.ID())
	}
	cl.batches[partition.ID()] = batch
}

func (r *produceReply) appendCleared(request *kmsg.ProduceRequest, cl *clearance, verdicts []error) {
	for i, verdict := range verdicts {
		if kafka.CodeOf(verdict) == kafka.CoordinatorNotAvailable {
			// Producers do not expect a coordinator's errors here, and all retry this one.
			verdict = kafka.Errorf(kafka.NotEnoughReplicas, "%v", verdict) // Its code must not show.
		}
		if verdict != nil {
			cl.batches[cl.claim.Partitions[i]] = clearedBatch{refusal: verdict}
		}
	}
	r.appendAll(request, cl)
}

// originOf returns how a batch came, or why it may not be appended. A request
// without a transactional id has a nil clearance, and its batches no origin.
func (cl *clearance) originOf(tp kafka.TopicPartition, connection kafka.Connection) (*replica.Origin, error) {
	if cl == nil {
		return nil, nil
	}
	batch := cl.batches[tp]
	batch.origin.Connection = connection
	return &batch.origin, batch.refusal
}

// heldProduce is a request that waits for another broker's coordinator. Until it
// has been appended, its session starts no other, so batches keep their order.
type heldProduce struct {
	reply     *produceReply
	clearance *clearance
	request   *kmsg.ProduceRequest // Nil once appended.
}

// Poll implements network.Reply.
func (h *heldProduce) Poll(now time.Time, out *network.Output) (time.Time, error) {
	r, cl := h.reply, h.clearance
	if h.request != nil {
		switch {
		case cl.answered.Load():
			r.appendCleared(h.request, cl, cl.verdicts)
		case now.Before(r.deadline):
			return r.deadline, nil
		default:
			r.appendCleared(h.request, cl, cl.claim.Verdicts(kafka.RequestTimedOut))
		}
		h.request = nil
		r.holding.Store(false)
	}
	return r.Poll(now, out)
}

// Abandon implements network.Reply.
func (h *heldProduce) Abandon() { h.reply.Abandon() }
