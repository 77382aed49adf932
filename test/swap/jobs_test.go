//go:build full

package swap

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
)

// pace between steps leaves the brokers most of the machine.
const pace = 50 * time.Millisecond

// reader is a live member of a group. It commits all that it reads.
type reader struct {
	cluster *harness.Cluster
	client  *kgo.Client
	// The next offset of each partition, as read and as acknowledged by the coordinator.
	read, committed map[int32]int64
	wrong           error
}

func newReader(t *testing.T, c *harness.Cluster) *reader {
	client := c.Client(t, kgo.ConsumerGroup("readers"), kgo.ConsumeTopics(plain), kgo.DisableAutoCommit(), kgo.FetchMaxWait(500*time.Millisecond))
	return &reader{cluster: c, client: client, read: map[int32]int64{}, committed: map[int32]int64{}}
}

func (r *reader) step(ctx context.Context) error {
	time.Sleep(pace)
	fetches := r.client.PollFetches(ctx)
	records := fetches.Records()
	for _, record := range records {
		// After a rebalance it may read again, but never what it has committed.
		if p := record.Partition; r.wrong == nil && (record.Offset > r.read[p] || record.Offset < r.committed[p]) {
			r.wrong = fmt.Errorf("partition %d gave offset %d, with %d read and %d committed", p, record.Offset, r.read[p], r.committed[p])
		}
		r.read[record.Partition] = record.Offset + 1
	}
	if err := errors.Join(fetches.Err(), r.client.CommitRecords(context.WithoutCancel(ctx), records...)); err != nil {
		return err
	}
	for _, record := range records {
		r.committed[record.Partition] = record.Offset + 1
	}
	return nil
}

func (r *reader) verify(t *testing.T) {
	require.NoError(t, r.wrong)
	stored := groupOffsets(t, r.cluster, "readers", plain)
	require.Len(t, stored, len(everyLeader))
	for partition, offset := range stored {
		require.True(t, r.committed[partition] <= offset && offset <= r.read[partition],
			"partition %d has offset %d, with %d read and %d committed", partition, offset, r.read[partition], r.committed[partition])
	}
}

func groupOffsets(t *testing.T, c *harness.Cluster, group, topic string) map[int32]int64 {
	t.Helper()
	fetched, err := c.Admin(t).FetchOffsets(kadm.RequireStable(harness.Context(t)), group)
	require.NoError(t, err)
	require.NoError(t, fetched.Error())
	offsets := map[int32]int64{}
	for partition, offset := range fetched[topic] {
		offsets[partition] = offset.At
	}
	return offsets
}

// copier copies plain exactly once: records and offsets go in one transaction.
// It aborts some on purpose, and after an error starts afresh as a program would.
type copier struct {
	cluster      *harness.Cluster
	options      []kgo.Opt
	session      *kgo.GroupTransactSession
	transactions int
	acknowledged map[int32]int64
}

func newCopier(t *testing.T, c *harness.Cluster) *copier {
	j := &copier{cluster: c, acknowledged: map[int32]int64{}, options: c.Options(
		kgo.TransactionalID("copier"), kgo.ConsumerGroup("copiers"), kgo.InstanceID("copier"), kgo.ConsumeTopics(plain),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.FetchMaxWait(500*time.Millisecond), kgo.HeartbeatInterval(time.Second))}
	t.Cleanup(j.close)
	return j
}

func (j *copier) close() {
	if j.session != nil {
		j.session.Close()
		j.session = nil
	}
}

func (j *copier) step(ctx context.Context) (err error) {
	time.Sleep(pace)
	if j.session == nil {
		if j.session, err = kgo.NewGroupTransactSession(j.options...); err != nil {
			return err
		}
	}
	if err = j.transact(context.WithoutCancel(ctx), j.session.PollRecords(ctx, 2000).Records()); err != nil {
		j.close()
	}
	return err
}

func (j *copier) transact(ctx context.Context, records []*kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, 40*time.Second)
	defer cancel()
	if err := j.session.Begin(); err != nil {
		return err
	}
	var copies []*kgo.Record
	for _, record := range records {
		copies = append(copies, &kgo.Record{Topic: copied, Partition: record.Partition, Value: record.Value})
	}
	if err := j.session.ProduceSync(ctx, copies...).FirstErr(); err != nil {
		return err
	}
	j.transactions++
	committed, err := j.session.End(ctx, j.transactions%4 != 0)
	for _, record := range records {
		if committed {
			j.acknowledged[record.Partition] = record.Offset + 1
		}
	}
	return err
}

func (j *copier) verify(t *testing.T) {
	copies := readCommitted(t, j.cluster, copied)
	offsets := groupOffsets(t, j.cluster, "copiers", plain)
	for partition, values := range copies {
		require.Positive(t, j.acknowledged[int32(partition)])
		require.GreaterOrEqual(t, int64(len(values)), j.acknowledged[int32(partition)], "a committed transaction is lost")
		require.EqualValues(t, len(values), offsets[int32(partition)], "the records and the offset of a transaction have parted")
		for i, value := range values {
			require.Equal(t, strconv.Itoa(i), value, "partition %d has lost, doubled or reordered a copy", partition)
		}
	}
	t.Logf("%d transactions copied %v records", j.transactions, offsets)
}

// rewriter writes a few keys in turn, and each record's value is its offset.
type rewriter struct {
	cluster *harness.Cluster
	client  *kgo.Client
	written int // To each partition.
	wrong   error
}

const keys, keysPerStep = 100, 20

func newRewriter(t *testing.T, c *harness.Cluster) *rewriter {
	client := c.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(-1), kgo.AlwaysRetryEOF())
	return &rewriter{cluster: c, client: client}
}

func (r *rewriter) step(ctx context.Context) error {
	time.Sleep(pace)
	var records []*kgo.Record
	for range keysPerStep {
		for partition := range everyLeader {
			records = append(records, &kgo.Record{
				Topic: compacted, Partition: int32(partition), Key: fmt.Append(nil, r.written%keys), Value: fmt.Append(nil, r.written),
			})
		}
		r.written++
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err := r.client.ProduceSync(ctx, records...).FirstErr(); r.wrong == nil {
		r.wrong = err
	}
	return r.wrong
}

func (r *rewriter) verify(t *testing.T) {
	require.NoError(t, r.wrong)
	for _, b := range r.cluster.Brokers {
		for partition := range everyLeader {
			awaitCompacted(t, filepath.Join(b.Dir, fmt.Sprint(compacted, "-", partition)), keys, r.written)
		}
	}
}
