package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// send writes a new record to each of the partitions, without waiting in
// between, and reports whether all were acknowledged.
func (l *load) send(client *kgo.Client, name, txn, topic string, partitions ...int32) bool {
	var pending sync.WaitGroup
	var failed atomic.Bool
	for _, partition := range partitions {
		r := &kgo.Record{Topic: topic, Partition: partition, Value: fmt.Append(nil, "v", l.serial.Add(1))}
		l.history.add(event{Op: opSend, Client: name, Txn: txn, Records: recordsOf(r)})
		pending.Add(1)
		client.Produce(context.Background(), r, func(r *kgo.Record, err error) {
			defer pending.Done()
			if l.ok(name, err) {
				l.history.add(event{Op: opAck, Client: name, Records: recordsOf(r)})
			} else {
				failed.Store(true)
			}
		})
		time.Sleep(rand.N(time.Millisecond)) // Some share a batch, and some are in flight together.
	}
	pending.Wait()
	return !failed.Load()
}

// startProducer writes to each partition apart, so that one that is down holds up no other.
func (l *load) startProducer(name string) {
	client := l.client(kgo.ProducerOnDataLossDetected(func(topic string, partition int32) {
		l.ok(name, fmt.Errorf("%s has lost track of its sequence", logName(topic, partition)))
	}))
	for p := range partitionCount {
		l.repeat(name+" on "+logName(plainTopic, p), 500*time.Millisecond, func() bool {
			return l.write(func() bool { return l.send(client, name, "", plainTopic, []int32{p, p, p}[rand.N(3):]...) })
		})
	}
}

func transactional(id string) []kgo.Opt {
	return []kgo.Opt{kgo.TransactionalID(id), kgo.TransactionTimeout(15 * time.Second)}
}

// startTransactor aborts a quarter of its transactions. After an error it starts
// afresh under the same id, as an application does that has crashed.
func (l *load) startTransactor(name string) {
	client := l.client(transactional(name)...)
	l.repeat(name, 300*time.Millisecond, func() bool {
		return l.write(func() bool {
			if l.transact(client, name) {
				return true
			}
			client.Close()
			client = l.client(transactional(name)...)
			return false
		})
	})
}

func (l *load) transact(client *kgo.Client, name string) bool {
	txn := fmt.Sprint("t", l.serial.Add(1))
	if !l.ok(name, client.BeginTransaction()) {
		return false
	}
	for range 2 {
		if !l.send(client, name, txn, txnTopic, rand.N(partitionCount), rand.N(partitionCount)) {
			return false
		}
		time.Sleep(rand.N(200 * time.Millisecond)) // Faults should find it open.
	}
	if rand.N(4) == 0 {
		return l.ok(name, client.EndTransaction(context.Background(), kgo.TryAbort))
	}
	l.history.add(event{Op: opCommit, Client: name, Txn: txn})
	if !l.ok(name, client.EndTransaction(context.Background(), kgo.TryCommit)) {
		return false
	}
	l.history.add(event{Op: opCommitted, Client: name, Txn: txn})
	return true
}

// poll returns what comes within a second.
func (l *load) poll(client *kgo.Client, name string, poll func(context.Context) kgo.Fetches) []*kgo.Record {
	ctx, cancel := context.WithTimeout(client.Context(), time.Second)
	defer cancel()
	fetches := poll(ctx)
	if ctx.Err() == nil {
		fetches.EachError(func(topic string, partition int32, err error) {
			l.ok(name, fmt.Errorf("%s: %w", logName(topic, partition), err))
		})
	}
	return fetches.Records()
}

func (l *load) startConsumer(name string, reads op, options ...kgo.Opt) {
	client := l.client(append(options, kgo.ConsumeTopics(plainTopic, txnTopic))...)
	l.repeat(name, 200*time.Millisecond, func() bool {
		records := l.poll(client, name, client.PollFetches)
		if len(records) > 0 {
			l.history.add(event{Op: reads, Client: name, Records: recordsOf(records...)})
		}
		return len(records) > 0
	})
}

// startCopier joins a group that commits its offsets in the transactions that
// hold its copies. An offset that is lost, or kept from an abort, shows in those.
func (l *load) startCopier(name string) {
	join := func() *kgo.GroupTransactSession {
		session, err := kgo.NewGroupTransactSession(l.with(append(transactional(name),
			kgo.ConsumerGroup("copiers"), kgo.ConsumeTopics(plainTopic))...)...)
		require.NoError(l.t, err)
		return session
	}
	session := join()
	l.repeat("the copiers", 600*time.Millisecond, func() bool {
		records := l.poll(session.Client(), name, session.PollFetches)
		return len(records) > 0 && l.write(func() bool {
			committed, err := copyRecords(session, records)
			if !l.ok(name, err) {
				session.Close()
				session = join()
			}
			return committed
		})
	})
}

func copyRecords(session *kgo.GroupTransactSession, records []*kgo.Record) (committed bool, err error) {
	if err := session.Begin(); err != nil {
		return false, err
	}
	var copies []*kgo.Record
	for _, r := range records {
		copies = append(copies, &kgo.Record{Topic: copiesTopic, Partition: r.Partition, Value: r.Value})
	}
	if err := session.ProduceSync(context.Background(), copies...).FirstErr(); err != nil {
		return false, err
	}
	return session.End(context.Background(), kgo.TryCommit)
}
