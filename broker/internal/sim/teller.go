package sim

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/coordinator"
	"klamm/internal/record"
	"klamm/kafka"
)

// teller is a transactional producer with one request in flight. It repeats a
// request after an error that may pass, and starts afresh after any other.
type teller struct {
	bank     *bank
	id       string
	home     kafka.TopicPartition // Its coordinator's.
	links    map[kafka.TopicPartition]*link
	producer kafka.Producer
	sequence int32 // The same in every account.
	stopped  bool
}

func startTeller(b *bank, id string) *teller {
	t := &teller{bank: b, id: id, home: b.coordinators[coordinator.PartitionFor(id, partitionCount)], links: map[kafka.TopicPartition]*link{}}
	t.restart()
	return t
}

// ask sends a request to a partition's leader, and goes on to then if it succeeds.
func (t *teller) ask(tp kafka.TopicPartition, request kmsg.Request, then func(kmsg.Response)) {
	w := t.bank.world
	if t.links[tp] == nil {
		t.links[tp] = &link{world: w, name: t.id}
	}
	t.links[tp].send(w.leaderOf(tp), request, func(response kmsg.Response, err error) {
		code := kafka.RequestTimedOut
		if err == nil {
			code = outcomeOf(response)
		}
		w.log("%s: %s as %v gives %v", t.id, kmsg.NameForKey(request.Key()), t.producer, code)
		switch code {
		case kafka.NoError:
			then(response)
		case kafka.InvalidProducerEpoch, kafka.ProducerFenced, kafka.TransactionAbortable, kafka.InvalidTxnState, kafka.OutOfOrderSequenceNumber:
			t.restart()
		default:
			w.after(retryDelay, func() { t.ask(tp, request, then) })
		}
	})
}

func outcomeOf(response kmsg.Response) kafka.ErrorCode {
	switch r := response.(type) {
	case *kmsg.InitProducerIDResponse:
		return kafka.ErrorCode(r.ErrorCode)
	case *kmsg.AddPartitionsToTxnResponse:
		return kafka.ErrorCode(r.Topics[0].Partitions[0].ErrorCode)
	case *kmsg.ProduceResponse:
		return kafka.ErrorCode(r.Topics[0].Partitions[0].ErrorCode)
	default:
		return kafka.ErrorCode(response.(*kmsg.EndTxnResponse).ErrorCode)
	}
}

func (t *teller) restart() {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.Version, request.TransactionalID, request.TransactionTimeoutMillis = 4, &t.id, 5000
	t.ask(t.home, request, func(response kmsg.Response) {
		granted := response.(*kmsg.InitProducerIDResponse)
		t.producer, t.sequence = kafka.ProducerOf(granted.ProducerID, granted.ProducerEpoch), 0
		t.begin()
	})
}

func (t *teller) begin() {
	b := t.bank
	if t.stopped = b.world.now.Sub(started) >= faultyTime; t.stopped {
		return
	}
	request := &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: t.id, ProducerID: int64(t.producer.ID), ProducerEpoch: int16(t.producer.Epoch),
	}
	for topic, partitions := range kafka.ByTopic(b.accounts) {
		request.Topics = append(request.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: partitions})
	}
	number := len(b.transfers)
	b.transfers = append(b.transfers, transfer{})
	b.world.log("%s begins transfer %d", t.id, number)
	t.ask(t.home, request, func(kmsg.Response) { t.write(number, b.accounts) })
}

// write puts a transfer's number, as the timestamp, in each of the accounts.
func (t *teller) write(number int, accounts []kafka.TopicPartition) {
	if len(accounts) == 0 {
		t.sequence++
		t.end(number)
		return
	}
	var batch record.Builder
	batch.Start(record.Header{Attributes: record.Transactional, ProducerID: t.producer.ID, ProducerEpoch: t.producer.Epoch, BaseSequence: t.sequence})
	batch.Add(&record.Record{Timestamp: kafka.TimestampOf(started) + kafka.Timestamp(number)})
	request := &kmsg.ProduceRequest{Version: 11, TransactionID: &t.id, Acks: -1, TimeoutMillis: 2000, Topics: []kmsg.ProduceRequestTopic{{
		Topic:      ledger,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: int32(accounts[0].Partition), Records: batch.Finish(record.Levels{})}},
	}}}
	t.ask(accounts[0], request, func(kmsg.Response) { t.write(number, accounts[1:]) })
}

func (t *teller) end(number int) {
	b, w := t.bank, t.bank.world
	if w.random.IntN(10) == 0 {
		t.restart() // As after a crash.
		return
	}
	commit := w.random.IntN(3) > 0
	b.transfers[number].commitSent = commit
	request := &kmsg.EndTxnRequest{
		Version: 3, TransactionalID: t.id, ProducerID: int64(t.producer.ID), ProducerEpoch: int16(t.producer.Epoch), Commit: commit,
	}
	t.ask(t.home, request, func(kmsg.Response) {
		if b.transfers[number].acknowledged = commit; commit {
			b.committed++
		}
		w.after(w.between(0, 200*time.Millisecond), t.begin)
	})
}
