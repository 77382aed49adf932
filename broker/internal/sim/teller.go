package sim

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/coordinator"
	"klamm/broker/internal/replica"
	"klamm/internal/record"
	"klamm/kafka"
)

// teller is a transactional producer with one request in flight. It repeats a
// request after an error that may pass, and starts afresh after any other.
type teller struct {
	bank     *bank
	id       string
	home     *partition // Its coordinator's.
	links    [brokerCount]link
	leaders  map[*partition]kafka.BrokerID // Each until it fails.
	producer kafka.Producer
	sequence int32 // The same in every account.
	stopped  bool
}

func startTeller(b *bank) *teller {
	way := b.world.newClientLink("teller")
	t := &teller{bank: b, id: way.name, leaders: map[*partition]kafka.BrokerID{}}
	t.home = b.coordinators[coordinator.PartitionFor(t.id, len(b.coordinators))]
	for i := range t.links {
		t.links[i] = way
	}
	t.restart()
	return t
}

// ask sends a request to a partition's leader, and goes on to then if it succeeds.
func (t *teller) ask(p *partition, request kmsg.Request, then func(kmsg.Response)) {
	w := t.bank.world
	leader, known := t.leaders[p]
	if !known {
		leader = p.leader()
	}
	t.links[max(leader, 0)].send(leader, request, func(response kmsg.Response, err error) {
		code := outcomeOf(response, err)
		if w.tracing() {
			w.log("%s: %s as %v gives %v", t.id, kmsg.NameForKey(request.Key()), t.producer, code)
		}
		switch code {
		case kafka.NoError:
			t.leaders[p] = leader
			then(response)
		case kafka.InvalidProducerEpoch, kafka.ProducerFenced, kafka.TransactionAbortable, kafka.InvalidTxnState,
			kafka.OutOfOrderSequenceNumber, kafka.InvalidProducerIDMapping:
			t.restart()
		default:
			delete(t.leaders, p)
			w.after(retryDelay, func() { t.ask(p, request, then) })
		}
	})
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
	if t.stopped = !b.world.faulty(); t.stopped {
		return
	}
	accounts := kmsg.AddPartitionsToTxnRequestTopic{Topic: b.accounts[0].name}
	for _, account := range b.accounts {
		accounts.Partitions = append(accounts.Partitions, int32(account.tp.Partition))
	}
	request := &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: t.id, ProducerID: int64(t.producer.ID), ProducerEpoch: int16(t.producer.Epoch),
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{accounts},
	}
	number := len(b.transfers)
	b.transfers = append(b.transfers, transfer{hasOffset: b.world.oneIn(2)})
	b.world.log("%s begins transfer %d", t.id, number)
	t.ask(t.home, request, func(kmsg.Response) { t.write(number, b.accounts) })
}

func (t *teller) write(number int, accounts []*partition) {
	if len(accounts) == 0 {
		t.sequence++
		t.commitOffset(number)
		return
	}
	header := record.Header{Attributes: record.Transactional, ProducerID: t.producer.ID, ProducerEpoch: t.producer.Epoch, BaseSequence: t.sequence}
	request := produceRequest(accounts[0], replica.AcksAll, header, transferTime(number))
	request.TransactionID = &t.id
	t.ask(accounts[0], request, func(kmsg.Response) { t.write(number, accounts[1:]) })
}

func (t *teller) commitOffset(number int) {
	b, group, id, epoch := t.bank, transferGroup(number), int64(t.producer.ID), int16(t.producer.Epoch)
	if !b.transfers[number].hasOffset {
		t.end(number)
		return
	}
	add := &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: t.id, ProducerID: id, ProducerEpoch: epoch, Group: group}
	commit := &kmsg.TxnOffsetCommitRequest{
		Version: 4, TransactionalID: t.id, Group: group, ProducerID: id, ProducerEpoch: epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: b.accounts[0].name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: int64(number), LeaderEpoch: -1}},
		}},
	}
	t.ask(t.home, add, func(kmsg.Response) {
		t.ask(b.offsets, commit, func(kmsg.Response) { t.end(number) })
	})
}

func (t *teller) end(number int) {
	b, w := t.bank, t.bank.world
	if w.oneIn(10) {
		t.restart() // As after a crash.
		return
	}
	commit := !w.oneIn(3)
	b.transfers[number].commitSent = commit
	request := &kmsg.EndTxnRequest{
		Version: 3, TransactionalID: t.id, ProducerID: int64(t.producer.ID), ProducerEpoch: int16(t.producer.Epoch), Commit: commit,
	}
	t.ask(t.home, request, func(kmsg.Response) {
		outcome := aborted
		if b.transfers[number].acknowledged = commit; commit {
			outcome = committed
		}
		w.note(outcome, "transfer %d", number)
		w.after(w.upTo(1500*time.Millisecond), t.begin)
	})
}
