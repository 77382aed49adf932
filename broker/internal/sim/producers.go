package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/replica"
	"klamm/internal/record"
	"klamm/internal/wire/wiretest"
	"klamm/kafka"
)

const (
	maxInFlight = 5 // As many batches as a partition remembers for each producer.
	retryDelay  = 200 * time.Millisecond
)

func (w *world) newClientLink(role string) link {
	w.clientLinks++
	return link{world: w, name: fmt.Sprintf("%s-%d", role, w.clientLinks)}
}

// outcomeOf takes a request without an answer for one that timed out.
func outcomeOf(response kmsg.Response, err error) kafka.ErrorCode {
	if err != nil {
		return kafka.RequestTimedOut
	}
	return wiretest.Outcome(response)
}

// produceRequest has a batch of one record.
func produceRequest(to *partition, acks replica.Acks, header record.Header, timestamp kafka.Timestamp) *kmsg.ProduceRequest {
	var batch record.Builder
	batch.Start(header)
	batch.Add(&record.Record{Timestamp: timestamp, Value: []byte("a record")})
	return &kmsg.ProduceRequest{Version: 11, Acks: int16(acks), TimeoutMillis: 2000, Topics: []kmsg.ProduceRequestTopic{{
		Topic:      to.name,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: int32(to.tp.Partition), Records: batch.Finish(record.Levels{})}},
	}}}
}

// receipt is the acknowledgement of a record.
type receipt struct {
	offset    kafka.Offset
	producer  kafka.ProducerID
	sequence  int32
	timestamp kafka.Timestamp
}

func offsetIn(response kmsg.Response) kafka.Offset {
	return kafka.Offset(response.(*kmsg.ProduceResponse).Topics[0].Partitions[0].BaseOffset)
}

// honours checks that each acknowledged record is at the offset that it was given.
func (p *partition) honours(receipts []receipt) error {
	for _, r := range receipts {
		if p.doomed && r.offset >= p.end() && r.offset < p.unreadTo {
			continue // It was deleted before the witness could see it.
		}
		if r.offset < 0 || r.offset >= p.end() {
			return fmt.Errorf("lost: %v ends at %d, and %+v was acknowledged", p, p.end(), r)
		}
		if b := p.log[r.offset]; (receipt{b.first, b.producer.ID, b.sequence, b.timestamp}) != r {
			return fmt.Errorf("lost: %v has %+v where %+v was acknowledged", p, b, r)
		}
	}
	return nil
}

// producer is an idempotent producer of one partition, with acks=all.
type producer struct {
	link
	id        kafka.ProducerID
	partition *partition
	leader    kafka.BrokerID
	made      []kafka.Timestamp // By sequence.
	// Sequences below settled have their outcome, and those below sent are in flight.
	settled, sent int
	attempt       int // Answers to an earlier attempt are ignored.
	backingOff    bool
	receipts      []receipt
}

func startProducer(to *partition) *producer {
	w := to.world
	p := &producer{link: w.newClientLink("producer"), partition: to, leader: kafka.NoBroker, backingOff: true}
	p.askForID()
	w.repeat(1500*time.Millisecond, func() {
		for range min(1+w.random.IntN(3), p.settled+2*maxInFlight-len(p.made)) {
			p.made = append(p.made, kafka.TimestampOf(w.now))
		}
		p.pump()
	})
	// The last record shows that the healed partition takes writes.
	w.at(faultyTime, func() {
		p.made = append(p.made, kafka.TimestampOf(w.now))
		p.pump()
	})
	return p
}

func (p *producer) askForID() {
	w, request := p.world, kmsg.NewPtrInitProducerIDRequest()
	p.send(pick(w, w.hosts).id, request, func(response kmsg.Response, err error) {
		if outcomeOf(response, err) != kafka.NoError {
			w.after(retryDelay, p.askForID)
			return
		}
		if p.id = kafka.ProducerID(response.(*kmsg.InitProducerIDResponse).ProducerID); w.producerIDs[p.id] {
			w.must(fmt.Errorf("doubled: two producers have the id %d", p.id))
		}
		w.producerIDs[p.id] = true
		p.resume()
	})
}

func (p *producer) resume() {
	p.leader, p.backingOff = p.partition.leader(), false
	p.pump()
}

func (p *producer) pump() {
	for ; !p.backingOff && !p.partition.doomed && p.sent < min(len(p.made), p.settled+maxInFlight); p.sent++ {
		sequence, attempt := int32(p.sent), p.attempt
		request := produceRequest(p.partition, replica.AcksAll, record.Header{ProducerID: p.id, BaseSequence: sequence}, p.made[sequence])
		p.send(p.leader, request, func(response kmsg.Response, err error) {
			if attempt == p.attempt && !p.partition.doomed {
				p.answered(sequence, response, err)
			}
		})
	}
}

func (p *producer) answered(sequence int32, response kmsg.Response, err error) {
	w := p.world
	switch code := outcomeOf(response, err); {
	case code == kafka.NoError:
		w.note(acknowledged, "%s, sequence %d, at offset %d of %v", p.name, sequence, offsetIn(response), p.partition)
		p.receipts = append(p.receipts, receipt{offsetIn(response), p.id, sequence, p.made[sequence]})
	case code == kafka.OutOfOrderSequenceNumber && p.partition.mayShutOut(p.id, sequence):
		w.log("%s gives up sequence %d", p.name, sequence)
	default:
		if code == kafka.StorageError {
			w.note(writeRefused, "%s", p.name)
		}
		p.attempt++
		p.sent, p.backingOff = p.settled, true
		p.hangUp(errReset)
		w.after(retryDelay, p.resume)
		return
	}
	p.settled++
	p.pump()
}

func (p *producer) unfinished() error {
	if p.settled < len(p.made) && !p.partition.doomed {
		return fmt.Errorf("%s has no answer for sequence %d", p.name, p.settled)
	}
	return nil
}

func (p *producer) audit() error { return p.partition.honours(p.receipts) }

// mayShutOut reports whether a batch may be refused for good, with its fate unknown.
// A log that is in use lets a producer start with a later one. And a restarted
// leader cannot recognise a repeat whose original is only in the object store.
func (p *partition) mayShutOut(producer kafka.ProducerID, sequence int32) bool {
	first := slices.IndexFunc(p.log, func(b batch) bool { return b.producer.ID == producer })
	later := slices.IndexFunc(p.log, func(b batch) bool { return b.producer.ID == producer && b.sequence > sequence })
	return later >= 0 && (later == first || p.tiered)
}

// gambler writes with acks=1 and never tries again. It gives leaders that have
// been replaced the records that their successors lack.
type gambler struct {
	link
	partition *partition
	receipts  []receipt
}

func startGambler(to *partition) *gambler {
	w := to.world
	g := &gambler{link: w.newClientLink("gambler"), partition: to}
	w.repeat(time.Second, func() {
		sent := receipt{producer: kafka.NoProducerID, sequence: -1, timestamp: kafka.TimestampOf(w.now)}
		header := record.Header{ProducerID: sent.producer, ProducerEpoch: -1, BaseSequence: sent.sequence}
		g.send(to.leader(), produceRequest(to, replica.AcksLeader, header, sent.timestamp), func(response kmsg.Response, err error) {
			if outcomeOf(response, err) == kafka.NoError && w.options.TrustAcksOne {
				sent.offset = offsetIn(response)
				g.receipts = append(g.receipts, sent)
			}
		})
	})
	return g
}

func (g *gambler) unfinished() error { return nil }

func (g *gambler) audit() error { return g.partition.honours(g.receipts) }
