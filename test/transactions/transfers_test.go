// Package transactions_test runs transactions on clusters of real processes.
package transactions_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
)

const (
	ledger   = "ledger" // A partition for each account, and a record for each change of balance.
	accounts = 6
	tellers  = 4
)

// fate is what a teller knows of a transfer.
type fate int

const (
	aborted fate = iota
	inDoubt      // The commit was asked for, and not acknowledged.
	committed
)

// bank moves money between accounts, and remembers what it did.
type bank struct {
	cluster *harness.Cluster
	seeds   []string

	mu      sync.Mutex
	fates   map[string]fate
	commits [tellers]int
}

func TestTransfersKeepTheirSumWhileBrokersAreKilled(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, map[string]string{
		"zookeeper.session.timeout.ms": "2000", "min.insync.replicas": "2",
		"transaction.state.log.num.partitions": "3", "transaction.state.log.replication.factor": "3", "transaction.state.log.min.isr": "2",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "200",
	}, harness.Klamm, harness.Klamm, harness.Klamm)
	c.CreateTopic(t, ledger, nil, []int32{0, 1, 2}, []int32{1, 2, 0}, []int32{2, 0, 1}, []int32{0, 2, 1}, []int32{1, 0, 2}, []int32{2, 1, 0})
	b := &bank{cluster: c, seeds: strings.Split(c.Bootstrap(), ","), fates: map[string]fate{}}

	// The reader runs through the faults, so what it is shown meanwhile counts.
	reader := c.Client(t, kgo.ConsumeTopics(ledger), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	ctx, closeBank := context.WithCancel(t.Context())
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	var seen []*kgo.Record
	running.Go(func() {
		for ctx.Err() == nil {
			seen = append(seen, reader.PollFetches(ctx).Records()...)
		}
	})
	for teller := range tellers {
		running.Go(func() { b.work(ctx, t, teller) })
	}

	b.awaitProgress(t)
	for round := range 3 {
		coordinator := c.Admin(t).FindTxnCoordinators(harness.Context(t), tellerID(round))[tellerID(round)]
		require.NoError(t, coordinator.Err)
		victim := c.Brokers[coordinator.NodeID]
		victim.Kill()
		c.AwaitGone(t, victim)
		b.awaitProgress(t)
		victim.Start(t, harness.Klamm)
		c.AwaitInSync(t, ledger)
		c.AwaitInSync(t, "__transaction_state")
		// The next victim should lead accounts too.
		_, err := c.Admin(t).ElectLeaders(harness.Context(t), kadm.ElectPreferredReplica, nil)
		require.NoError(t, err)
		b.awaitProgress(t)
	}
	closeBank() // This leaves transactions open, for their timeout to end.
	running.Wait()

	b.audit(t, readRest(t, reader, seen, awaitNoTransactions(t, c, ledger)))
	c.AwaitIdenticalReplicas(t, ledger)
}

func tellerID(teller int) string { return fmt.Sprintf("teller-%d", teller) }

// work makes transfers, and after any error starts afresh as a crashed program would.
func (b *bank) work(ctx context.Context, t *testing.T, teller int) {
	random := rand.New(rand.NewPCG(1, uint64(teller)))
	for serial := 0; ctx.Err() == nil; {
		client, err := kgo.NewClient(kgo.SeedBrokers(b.seeds...), kgo.TransactionalID(tellerID(teller)),
			kgo.TransactionTimeout(3*time.Second), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
			kgo.MetadataMinAge(50*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }))
		if err != nil {
			t.Error(err)
			return
		}
		closeOnce := sync.OnceFunc(client.Close)
		stop := context.AfterFunc(ctx, closeOnce)
		for ; err == nil; serial++ {
			err = b.transfer(ctx, client, random, teller, fmt.Sprintf("%d/%d", teller, serial))
		}
		stop()
		closeOnce()
	}
}

func (b *bank) transfer(ctx context.Context, client *kgo.Client, random *rand.Rand, teller int, name string) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	amount := 1 + random.IntN(100)
	for _, change := range []int{-amount, amount} {
		entry := &kgo.Record{Topic: ledger, Partition: random.Int32N(accounts), Key: []byte(name), Value: []byte(strconv.Itoa(change))}
		if err := client.ProduceSync(ctx, entry).FirstErr(); err != nil {
			return err
		}
	}
	if random.IntN(4) == 0 {
		return client.EndTransaction(ctx, kgo.TryAbort)
	}
	err := client.EndTransaction(ctx, kgo.TryCommit)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.fates[name] = inDoubt; err == nil {
		b.fates[name] = committed
		b.commits[teller]++
	}
	return err
}

// awaitProgress waits until every teller has committed some more.
func (b *bank) awaitProgress(t *testing.T) {
	t.Helper()
	commits := func() [tellers]int {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.commits
	}
	before := commits()
	harness.Eventually(t, "more transfers", func() error {
		for teller, count := range commits() {
			if count < before[teller]+5 {
				return fmt.Errorf("teller %d has gone from %d to %d", teller, before[teller], count)
			}
		}
		return nil
	})
}

func (b *bank) audit(t *testing.T, entries []*kgo.Record) {
	changes := map[string][]int{}
	for _, entry := range entries {
		change, err := strconv.Atoi(string(entry.Value))
		require.NoError(t, err)
		changes[string(entry.Key)] = append(changes[string(entry.Key)], change)
	}
	for name, halves := range changes {
		require.NotEqual(t, aborted, b.fates[name], "transfer %s was never committed, and was read", name)
		require.Len(t, halves, 2, "transfer %s", name)
		require.Zero(t, halves[0]+halves[1], "transfer %s", name)
	}
	for name, known := range b.fates {
		require.True(t, known != committed || changes[name] != nil, "transfer %s was committed, and is missing", name)
	}
	t.Logf("%d transfers were read, and %v acknowledged", len(changes), b.commits)
}
