package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
)

const (
	plainTopic  = "plain"  // Written by idempotent producers.
	txnTopic    = "txn"    // Written in transactions.
	copiesTopic = "copies" // A group copies the plain topic here, exactly once.

	partitionCount int32 = 4
	replicaCount   int   = 3
)

var (
	loadTopics    = []string{plainTopic, txnTopic, copiesTopic}
	readCommitted = kgo.FetchIsolationLevel(kgo.ReadCommitted())
)

// load is the clients. They run until the process ends.
type load struct {
	t       harness.T
	options []kgo.Opt
	history *history
	serial  atomic.Int64 // Makes values and transactions unique.

	paused  atomic.Bool
	writing atomic.Int32

	mu       sync.Mutex
	progress map[string]time.Time // When each job last succeeded.
}

func startLoad(t harness.T, options []kgo.Opt, h *history) *load {
	l := &load{t: t, history: h, progress: map[string]time.Time{}, options: append(options,
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(500*time.Millisecond), kgo.MetadataMaxAge(5*time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return 300 * time.Millisecond }),
		// These are shorter than many faults, so that requests are repeated while the first is on its way.
		kgo.DialTimeout(2*time.Second), kgo.ProduceRequestTimeout(3*time.Second), kgo.RequestTimeoutOverhead(2*time.Second),
		kgo.FetchMaxWait(time.Second), kgo.SessionTimeout(sessionTimeout), kgo.RebalanceTimeout(10*time.Second),
		kgo.HeartbeatInterval(time.Second), readCommitted,
	)}
	for i := range 2 {
		l.startProducer(fmt.Sprint("producer-", i))
		l.startTransactor(fmt.Sprint("transactor-", i))
		l.startCopier(fmt.Sprint("copier-", i))
		l.startConsumer("group", opGroupRead, kgo.ConsumerGroup("group"), kgo.AutoCommitInterval(time.Second))
	}
	l.startConsumer("reader", opRead)
	return l
}

func (l *load) with(more ...kgo.Opt) []kgo.Opt { return slices.Concat(l.options, more) }

func (l *load) client(more ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(l.with(more...)...)
	require.NoError(l.t, err)
	return client
}

// repeat runs a step for ever, with a rest of about that long in between.
func (l *load) repeat(job string, rest time.Duration, step func() (succeeded bool)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.progress[job] = time.Time{}
	go func() {
		for ; ; time.Sleep(rand.N(2 * rest)) {
			if step() {
				l.mu.Lock()
				l.progress[job] = time.Now()
				l.mu.Unlock()
			}
		}
	}()
}

// write runs a step that writes, once the load is not paused.
func (l *load) write(step func() bool) bool {
	for l.writing.Add(1); l.paused.Load(); l.writing.Add(1) {
		l.writing.Add(-1)
		time.Sleep(100 * time.Millisecond)
	}
	defer l.writing.Add(-1)
	return step()
}

// ok notes an error in the history.
func (l *load) ok(client string, err error) bool {
	if err != nil {
		l.history.add(event{Op: opNote, Client: client, Note: err.Error()})
	}
	return err == nil
}

func (l *load) awaitProgress(since time.Time) {
	harness.Eventually(l.t, "every client to make progress", func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		for job, last := range l.progress {
			if last.Before(since) {
				return fmt.Errorf("%s has made none since %s", job, last.Format(time.TimeOnly))
			}
		}
		return nil
	})
}

// pause returns once no write is under way.
func (l *load) pause() {
	l.paused.Store(true)
	harness.Eventually(l.t, "the writers to finish", func() error {
		if count := l.writing.Load(); count > 0 {
			return fmt.Errorf("%d are still at it", count)
		}
		return nil
	})
}

func (l *load) resume() { l.paused.Store(false) }
