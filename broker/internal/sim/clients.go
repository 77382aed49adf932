package sim

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/record"
	"klamm/kafka"
)

const (
	maxInFlight = 5 // As many batches as a partition remembers for each producer.
	retryDelay  = 100 * time.Millisecond
)

// leaderOf asks any broker, whose metadata may well be stale.
func (w *world) leaderOf(tp kafka.TopicPartition) kafka.BrokerID {
	if p := w.hosts[w.random.IntN(brokerCount)].process; p != nil {
		if partition, known := p.Cluster.Current().Partition(tp); known {
			return partition.Leader
		}
	}
	return kafka.NoBroker
}

// producer is an idempotent producer of one partition, with one record a batch.
type producer struct {
	link
	id        kafka.ProducerID
	partition kafka.TopicPartition
	leader    kafka.BrokerID
	// Sequences below settled have their outcome, those below sent are in
	// flight, and those below made exist.
	settled, sent, made int32
	attempt             int // Answers to an earlier attempt are ignored.
	backingOff          bool
}

func startProducer(w *world, tp kafka.TopicPartition) *producer {
	id := kafka.ProducerID(len(w.history.producers))
	w.history.producers = append(w.history.producers, id)
	p := &producer{link: link{world: w, name: fmt.Sprintf("producer-%d", id)}, id: id, partition: tp, leader: kafka.NoBroker}
	p.makeRecords()
	return p
}

func (p *producer) busy() bool { return p.settled < p.made }

func (p *producer) makeRecords() {
	w := p.world
	if w.now.Sub(started) < faultyTime {
		p.made = min(p.made+1+w.random.Int32N(3), p.settled+2*maxInFlight)
		p.pump()
		w.after(w.between(0, time.Second), p.makeRecords)
	}
}

func (p *producer) pump() {
	for ; !p.backingOff && p.sent < min(p.made, p.settled+maxInFlight); p.sent++ {
		sequence, attempt := p.sent, p.attempt
		p.send(p.leader, p.request(sequence), func(response kmsg.Response, err error) {
			if attempt == p.attempt {
				p.answered(sequence, response, err)
			}
		})
	}
}

func (p *producer) request(sequence int32) *kmsg.ProduceRequest {
	var batch record.Builder
	batch.Start(record.Header{ProducerID: p.id, BaseSequence: sequence})
	batch.Add(&record.Record{Timestamp: kafka.TimestampOf(p.world.now), Value: []byte("a record")})
	return &kmsg.ProduceRequest{
		Version: 11, Acks: int16(p.world.options.Acks), TimeoutMillis: 2000,
		Topics: []kmsg.ProduceRequestTopic{{
			Topic:      p.partition.Topic,
			Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: int32(p.partition.Partition), Records: batch.Finish(record.Levels{})}},
		}},
	}
}

func (p *producer) answered(sequence int32, response kmsg.Response, err error) {
	w := p.world
	var result kmsg.ProduceResponseTopicPartition
	if err == nil {
		result = response.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	}
	switch code := kafka.ErrorCode(result.ErrorCode); {
	case err == nil && code == kafka.NoError:
		w.log("%s: sequence %d is acknowledged at offset %d", p.name, sequence, result.BaseOffset)
		w.history.acknowledged = append(w.history.acknowledged, sighting{p.partition, kafka.Offset(result.BaseOffset), write{p.id, sequence}})
	case code == kafka.OutOfOrderSequenceNumber:
		// A snapshot keeps only a producer's last batch, so a restarted leader
		// cannot recognise a repeat of an earlier one. Nothing is promised for it.
		w.log("%s: the fate of sequence %d is unknown", p.name, sequence)
	default:
		p.attempt++
		p.sent, p.backingOff = p.settled, true
		p.hangUp(errReset)
		w.after(retryDelay, func() {
			p.leader, p.backingOff = w.leaderOf(p.partition), false
			p.pump()
		})
		return
	}
	p.settled++
	p.pump()
}

// consumer reads one partition from any replica, and notes what it is shown.
type consumer struct {
	link
	partition kafka.TopicPartition
	from      kafka.BrokerID
	next      kafka.Offset
}

func startConsumer(w *world, tp kafka.TopicPartition) *consumer {
	c := &consumer{link: link{world: w, name: fmt.Sprintf("consumer-%d", tp.Partition)}, partition: tp}
	c.fetch()
	return c
}

// behind reports whether some replica holds records that have not been read.
func (c *consumer) behind() bool {
	return slices.ContainsFunc(c.world.hosts, func(h *host) bool { return h.process == nil || h.logEnd(c.partition) != c.next })
}

func (c *consumer) fetch() {
	w := c.world
	c.fetchFrom(c.from, c.partition, c.next, func(seen []sighting) {
		w.history.consumed = append(w.history.consumed, seen...)
		if c.next += kafka.Offset(len(seen)); len(seen) == 0 {
			c.from = kafka.BrokerID(w.random.IntN(brokerCount))
		}
		w.after(w.between(0, 4*retryDelay), c.fetch)
	})
}

// fetchFrom hands done the records of one fetch, or none if it fails.
func (l *link) fetchFrom(broker kafka.BrokerID, tp kafka.TopicPartition, offset kafka.Offset, done func([]sighting)) {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = int32(tp.Partition), int64(offset), math.MaxInt32
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MinBytes, request.MaxWaitMillis = 12, 1, 1000
	request.Topics = []kmsg.FetchRequestTopic{{Topic: tp.Topic, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	l.send(broker, request, func(response kmsg.Response, err error) {
		var seen []sighting
		if err == nil {
			answer := &response.(*kmsg.FetchResponse).Topics[0].Partitions[0]
			seen, err = sightings(tp, answer.RecordBatches)
			l.world.must(err)
		}
		done(seen)
	})
}
