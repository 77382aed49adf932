package bench_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
)

// clients is how many commit, or run transactions, at once.
const clients = 12

// repeat has each client do its step again and again, after one that is not timed.
func repeat(b *testing.B, s *side, length time.Duration, step func(client int32, done int64) error) sample {
	inParallel(b, clients, func(client int32) (sample, error) { return sample{}, step(client, 0) })
	return s.timed(b, func() sample {
		deadline := time.Now().Add(length)
		return inParallel(b, clients, func(client int32) (s sample, err error) {
			for started := time.Now(); started.Before(deadline) && err == nil; started = time.Now() {
				s.count++
				err = step(client, s.count)
				s.latencies = append(s.latencies, time.Since(started))
			}
			return s, err
		})
	})
}

func commitOffsets(b *testing.B, s *side, length time.Duration) sample {
	t, ctx := s.newTopic(b, 1, nil), harness.Context(b)
	defer t.remove(b)
	var admins [clients]*kadm.Client
	for i := range admins {
		admins[i] = s.Admin(b)
		defer admins[i].Close()
	}
	group := func(client int32) string { return fmt.Sprint(t.name, "-group-", client) }
	result := repeat(b, s, length, func(client int32, done int64) error {
		return admins[client].CommitAllOffsets(ctx, group(client), kadm.Offsets{t.name: {0: {Topic: t.name, At: done, LeaderEpoch: -1}}})
	})
	var committed int64
	for client := range int32(clients) {
		offsets, err := admins[client].FetchOffsets(ctx, group(client))
		require.NoError(b, err)
		committed += offsets[t.name][0].At
	}
	require.Equal(b, result.count, committed)
	return result
}

// runTransactions commits one record a transaction.
func runTransactions(b *testing.B, s *side, length time.Duration) sample {
	t, ctx, value := s.newTopic(b, partitions, nil), harness.Context(b), randomBytes(100)
	defer t.remove(b)
	var producers [clients]*kgo.Client
	for i := range producers {
		producers[i] = s.Client(b, kgo.TransactionalID(fmt.Sprint(t.name, "-producer-", i)), kgo.DefaultProduceTopic(t.name),
			kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
		defer producers[i].Close()
	}
	result := repeat(b, s, length, func(client int32, _ int64) error {
		producer := producers[client]
		return cmp.Or(
			producer.BeginTransaction(),
			producer.ProduceSync(ctx, &kgo.Record{Partition: client % partitions, Value: value}).FirstErr(),
			producer.EndTransaction(ctx, kgo.TryCommit))
	})
	harness.Eventually(b, "every record has its marker", func() error {
		if stored, err := t.stored(b); err != nil || stored < 2*(result.count+clients) {
			return fmt.Errorf("%d offsets for %d transactions: %w", stored, result.count+clients, err)
		}
		return nil
	})
	return result
}
