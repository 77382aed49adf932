// Package tier_test shows tiered storage across real processes.
package tier_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/test/harness"
)

// The special times of ListOffsets.
const (
	latest, earliest, largestTime, earliestLocal, latestTiered = -1, -2, -3, -4, -5
)

// brisk has everything that tiering waits for come round within a moment.
func brisk(store map[string]string) map[string]string {
	settings := map[string]string{
		"remote.log.manager.task.interval.ms": "50", "log.retention.check.interval.ms": "100",
		"remote.log.manager.task.retry.backoff.ms": "50", "remote.log.manager.task.retry.backoff.max.ms": "500",
		"log.segment.delete.delay.ms": "0", "transaction.state.log.num.partitions": "1",
	}
	maps.Copy(settings, store)
	return settings
}

func inDirectory(dir string) map[string]string {
	return brisk(map[string]string{"remote.log.storage.system.enable": "true", "klamm.remote.storage.url": "file://" + dir})
}

// topic is a tiered topic of one partition, and what has been written to it.
type topic struct {
	*harness.Cluster
	t            *testing.T
	name         string
	segmentBytes int
	all          []*kgo.Record
	committed    []*kgo.Record
}

// newTopic keeps two segments on the brokers.
func newTopic(t *testing.T, c *harness.Cluster, name string, segmentBytes int, replicas ...int32) *topic {
	c.CreateTopic(t, name, map[string]string{
		"remote.storage.enable": "true", "segment.bytes": strconv.Itoa(segmentBytes), "local.retention.bytes": strconv.Itoa(2 * segmentBytes),
	}, replicas)
	return &topic{Cluster: c, t: t, name: name, segmentBytes: segmentBytes}
}

var firstTime = time.Now().Truncate(time.Second)

// batch makes a third of a segment's worth of records, each a millisecond after the last.
func (p *topic) batch() (records []*kgo.Record) {
	const count = 4
	for range count {
		n := len(p.all)
		value := make([]byte, p.segmentBytes/3/count)
		_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(value)
		record := &kgo.Record{Topic: p.name, Key: []byte(strconv.Itoa(n)), Value: value, Timestamp: firstTime.Add(time.Duration(n) * time.Millisecond)}
		records, p.all = append(records, record), append(p.all, record)
	}
	return records
}

// write adds about so many segments.
func (p *topic) write(segments int) {
	client := p.Client(p.t)
	defer client.Close()
	for range 2 * segments {
		records := p.batch()
		require.NoError(p.t, client.ProduceSync(harness.Context(p.t), records...).FirstErr())
		p.committed = append(p.committed, records...)
	}
}

// transact is write with transactions that span segments, of which every other is aborted.
func (p *topic) transact(segments int) {
	ctx, client := harness.Context(p.t), p.Client(p.t, kgo.TransactionalID(p.name), kgo.TransactionTimeout(5*time.Minute))
	defer client.Close()
	for i := range segments / 2 {
		require.NoError(p.t, client.BeginTransaction())
		before := len(p.all)
		for range 4 {
			require.NoError(p.t, client.ProduceSync(ctx, p.batch()...).FirstErr())
		}
		require.NoError(p.t, client.EndTransaction(ctx, i%2 == 1))
		if i%2 == 1 {
			p.committed = append(p.committed, p.all[before:]...)
		}
	}
}

func (p *topic) requireReads(want []*kgo.Record, level kgo.IsolationLevel) {
	p.t.Helper()
	ctx, client := harness.Context(p.t), p.Client(p.t, kgo.ConsumeTopics(p.name), kgo.FetchIsolationLevel(level))
	defer client.Close()
	for len(want) > 0 {
		fetches := client.PollRecords(ctx, len(want))
		require.NoError(p.t, fetches.Err(), "with %d records to go", len(want))
		fetches.EachRecord(func(got *kgo.Record) {
			require.Equal(p.t, want[0].Offset, got.Offset)
			require.True(p.t, bytes.Equal(want[0].Value, got.Value), "the value at offset %d", got.Offset)
			want = want[1:]
		})
	}
}

func (p *topic) requireWhole() {
	p.t.Helper()
	p.requireReads(p.committed, kgo.ReadCommitted())
	p.requireReads(p.all, kgo.ReadUncommitted())
}

func (p *topic) offsetAt(when int64) (offset int64) {
	p.t.Helper()
	asked := kmsg.NewListOffsetsRequestTopicPartition()
	asked.Timestamp = when
	client := p.Client(p.t)
	defer client.Close()
	harness.Eventually(p.t, "an offset", func() error {
		request := kmsg.NewPtrListOffsetsRequest()
		request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: p.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{asked}}}
		response, err := request.RequestWith(harness.Context(p.t), client)
		if err != nil {
			return err
		}
		offset = response.Topics[0].Partitions[0].Offset
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	})
	return offset
}

func (p *topic) localSegments(b *harness.Broker) []string {
	segments, err := filepath.Glob(filepath.Join(b.Dir, p.name+"-0", "*.log"))
	require.NoError(p.t, err)
	return segments
}

// awaitTiered waits until every replica is down to the local retention.
func (p *topic) awaitTiered() {
	p.t.Helper()
	for _, id := range p.AwaitInSync(p.t, p.name)[0].Replicas {
		harness.Eventually(p.t, "segments to leave the disk", func() error {
			return atMost(5, len(p.localSegments(p.Brokers[id])))
		})
	}
}

func atMost(most, count int) error {
	if count > most {
		return fmt.Errorf("there are %d", count)
	}
	return nil
}

func (p *topic) alter(name, value string) error {
	altered, err := p.Admin(p.t).AlterTopicConfigs(harness.Context(p.t), []kadm.AlterConfig{{Name: name, Value: &value}}, p.name)
	require.NoError(p.t, err)
	if altered[0].Err != nil {
		return fmt.Errorf("%w: %s", altered[0].Err, altered[0].ErrMessage)
	}
	return nil
}

func (p *topic) moveTo(replicas ...int32) {
	moved, err := p.Admin(p.t).AlterPartitionAssignments(harness.Context(p.t), kadm.AlterPartitionAssignmentsReq{p.name: {0: replicas}})
	require.NoError(p.t, cmp.Or(err, moved.Error()))
	p.AwaitPartitions(p.t, p.name, "its new replicas", func(now harness.Partition) bool {
		return fmt.Sprint(now.Replicas) == fmt.Sprint(replicas) && len(now.ISR) == len(replicas)
	})
}

func metric(t *testing.T, b *harness.Broker, name string) float64 {
	_, body := b.Get(t, "/metrics")
	found := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(body)
	require.NotNil(t, found, "broker %d has no %s", b.ID, name)
	value, err := strconv.ParseFloat(found[1], 64)
	require.NoError(t, err)
	return value
}

func awaitAbove(t *testing.T, b *harness.Broker, name string, floor float64) {
	t.Helper()
	harness.Eventually(t, name+" to rise", func() error {
		if metric(t, b, name) <= floor {
			return errors.New("it has not")
		}
		return nil
	})
}
