//go:build full

package swap

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
)

// openTransaction aborts one transaction in each partition of an empty topic,
// and leaves a second open.
func openTransaction(t *testing.T, c *harness.Cluster, topic string, partitions int) *kgo.Client {
	t.Helper()
	producer := c.Client(t, kgo.TransactionalID(topic), kgo.TransactionTimeout(15*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(t, producer.BeginTransaction())
	writeToEach(t, producer, topic, partitions, "aborted")
	require.NoError(t, producer.EndTransaction(harness.Context(t), kgo.TryAbort))
	require.NoError(t, producer.BeginTransaction())
	writeToEach(t, producer, topic, partitions, "before")
	return producer
}

func writeToEach(t *testing.T, producer *kgo.Client, topic string, partitions int, value string) {
	t.Helper()
	for partition := range partitions {
		record := &kgo.Record{Topic: topic, Partition: int32(partition), Value: []byte(value)}
		require.NoError(t, producer.ProduceSync(harness.Context(t), record).FirstErr())
	}
}

// requireUndecided checks that the open transaction still holds readers back.
func requireUndecided(t *testing.T, c *harness.Cluster, topic string) {
	t.Helper()
	const afterTheAbort = 2
	admin := c.Admin(t)
	defer admin.Close()
	harness.Eventually(t, "the stable offsets of "+topic, func() error {
		stable, err := listed(admin.ListCommittedOffsets(harness.Context(t), topic))
		stable.Each(func(o kadm.ListedOffset) {
			require.LessOrEqual(t, o.Offset, int64(afterTheAbort), "%s-%d shows an open transaction", topic, o.Partition)
			if err == nil && o.Offset < afterTheAbort {
				err = fmt.Errorf("partition %d stands at %d", o.Partition, o.Offset)
			}
		})
		return err
	})
}

func listed(offsets kadm.ListedOffsets, err error) (kadm.ListedOffsets, error) {
	if err != nil {
		return nil, err
	}
	return offsets, offsets.Error()
}

// commitAndRead ends what openTransaction began. The producer's sequence numbers
// go on, so the brokers must still know them.
func commitAndRead(t *testing.T, c *harness.Cluster, producer *kgo.Client, topic string) {
	t.Helper()
	partitions := len(c.AwaitInSync(t, topic))
	writeToEach(t, producer, topic, partitions, "after")
	require.NoError(t, producer.EndTransaction(harness.Context(t), kgo.TryCommit))
	for _, values := range readCommitted(t, c, topic) {
		require.Equal(t, []string{"before", "after"}, values)
	}
}

// readCommitted waits until no transaction is open, and returns each partition's values.
func readCommitted(t *testing.T, c *harness.Cluster, topic string) [][]string {
	t.Helper()
	client := c.Client(t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer client.Close()
	admin, ctx := kadm.NewClient(client), harness.Context(t)
	var ends kadm.ListedOffsets
	harness.Eventually(t, "the markers in "+topic, func() error {
		stable, err := listed(admin.ListCommittedOffsets(ctx, topic))
		if err != nil {
			return err
		}
		ends, err = listed(admin.ListEndOffsets(ctx, topic))
		for partition, end := range ends[topic] {
			if stable[topic][partition].Offset != end.Offset {
				return fmt.Errorf("partition %d has an open transaction", partition)
			}
		}
		return err
	})
	values, next := make([][]string, len(ends[topic])), map[int32]int64{}
	for partition, end := range ends[topic] {
		for next[partition] < end.Offset {
			fetches := client.PollFetches(ctx)
			require.NoError(t, fetches.Err())
			for _, record := range fetches.Records() {
				if next[record.Partition] = record.Offset + 1; !record.Attrs.IsControl() {
					values[record.Partition] = append(values[record.Partition], string(record.Value))
				}
			}
		}
	}
	return values
}
