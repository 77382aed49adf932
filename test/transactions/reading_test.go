package transactions_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
)

// awaitNoTransactions waits until nothing holds a topic's read_committed
// consumers back, and returns where its partitions end.
func awaitNoTransactions(t *testing.T, c *harness.Cluster, topic string) map[int32]int64 {
	t.Helper()
	admin, ctx, ends := c.Admin(t), harness.Context(t), map[int32]int64{}
	harness.Eventually(t, "every transaction in "+topic+" to end", func() error {
		stable, stableErr := admin.ListCommittedOffsets(ctx, topic)
		last, lastErr := admin.ListEndOffsets(ctx, topic)
		err := errors.Join(stableErr, lastErr, stable.Error(), last.Error())
		last.Each(func(end kadm.ListedOffset) {
			ends[end.Partition] = end.Offset
			if at := stable[topic][end.Partition].Offset; at != end.Offset {
				err = fmt.Errorf("partition %d is stable up to %d, and ends at %d", end.Partition, at, end.Offset)
			}
		})
		return err
	})
	return ends
}

// readRest reads on to the given ends, with a reader that keeps markers, and
// returns all records but those.
func readRest(t *testing.T, reader *kgo.Client, seen []*kgo.Record, ends map[int32]int64) []*kgo.Record {
	t.Helper()
	ctx, next := harness.Context(t), map[int32]int64{}
	counted := 0
	for partition, end := range ends {
		for {
			for _, record := range seen[counted:] {
				next[record.Partition] = record.Offset + 1
			}
			if counted = len(seen); next[partition] >= end {
				break
			}
			seen = append(seen, reader.PollFetches(ctx).Records()...)
			require.NoError(t, ctx.Err(), "partition %d was read to %d of %d", partition, next[partition], end)
		}
	}
	return slices.DeleteFunc(seen, func(record *kgo.Record) bool { return record.Attrs.IsControl() })
}

// committedValues returns, sorted, what a read_committed consumer gets from a
// topic once its transactions have ended.
func committedValues(t *testing.T, c *harness.Cluster, topic string) (values []string) {
	t.Helper()
	ends := awaitNoTransactions(t, c, topic)
	reader := c.Client(t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	for _, record := range readRest(t, reader, nil, ends) {
		values = append(values, string(record.Value))
	}
	slices.Sort(values)
	return values
}
