package bench_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"klamm/internal/record"
	"klamm/test/harness"
	"klamm/test/harness/s3test"
	"klamm/test/harness/zktest"
)

var (
	remoteReadTable = table{"Reading from the object store", "Klamm", "Plain download", "Share"}
	newReplicaTable = table{"Adding a replica", "95% remote", "Local", "Advantage"}
)

const tierSegmentBytes = 16 << 20

// tierTopic are a topic's settings, with tiering or without.
func tierTopic(tiered bool) map[string]string {
	return map[string]string{"remote.storage.enable": fmt.Sprint(tiered), "segment.bytes": fmt.Sprint(tierSegmentBytes), "local.retention.bytes": "0"}
}

// tierBytes is the size of the partition that is read and copied: 640 MiB with
// the default rounds, which is five times the broker's cache.
func tierBytes() int64 { return int64(roundTime.Seconds() * 20 * tierSegmentBytes) }

// BenchmarkTier has SeaweedFS on this machine as the store, where it competes
// with the broker for the cores and the disk.
func BenchmarkTier(b *testing.B) {
	store, zooKeeper := s3test.Start(b), zktest.Start(b)
	start := func(b *testing.B, prefix string, brokers int, more map[string]string) *side {
		settings := store.Settings(prefix)
		settings["remote.log.manager.task.interval.ms"], settings["log.retention.check.interval.ms"] = "100", "200"
		maps.Copy(settings, more)
		return newSide(b, zooKeeper, harness.Klamm, brokers, settings).start(b)
	}
	b.Run("read", func(b *testing.B) { measureRemoteReads(b, start(b, "read", 1, nil), store) })
	b.Run("replica", func(b *testing.B) { measureNewReplica(b, start(b, "replica", 2, nil)) })
	b.Run("write", func(b *testing.B) {
		measureUploadCost(b, start(b, "write", 1, nil), newSide(b, zooKeeper, harness.Klamm, 1, retentionRunning).start(b))
	})
}

// fillOne makes a topic of one partition on broker 0. Of a tiered one it leaves
// only the share that is to stay local.
func (s *side) fillOne(b *testing.B, tiered bool, localShare float64) (topic, sample) {
	t, settings := topic{s, s.nextTopicName()}, tierTopic(tiered)
	settings["local.retention.bytes"] = fmt.Sprint(max(0, int64(localShare*float64(tierBytes()))-tierSegmentBytes))
	s.CreateTopic(b, t.name, settings, []int32{0})
	t.awaitServed(b, 1, 1)
	written, err := t.pumpUntil(0, batchOf512KB(), never, tierBytes())
	require.NoError(b, err)
	poll(b, func() bool {
		return !tiered || t.localBytes(b) <= max(tierSegmentBytes, int64(localShare*float64(tierBytes())))
	})
	return t, written
}

func (t topic) localBytes(b *testing.B) int64 {
	client := t.Client(b)
	defer client.Close()
	dirs, err := kadm.NewClient(client).DescribeBrokerLogDirs(b.Context(), 0, kadm.TopicsSet{t.name: {0: {}}})
	require.NoError(b, err)
	return dirs.Size()
}

func measureRemoteReads(b *testing.B, s *side, store *s3test.Server) {
	const title = "One partition, in 1 MB fetches"
	t, written := s.fillOne(b, true, 0)
	remote := written.count - written.count*tierSegmentBytes/written.bytes
	keys := store.Keys(b, "read/")
	for range *rounds {
		note(remoteReadTable, title, remoteReadTable.subject, s.timed(b, func() (read sample) {
			r, err := t.newReader(0, 0)
			for err == nil && r.asked.FetchOffset < remote {
				_, err = r.fetch(func(h *record.Header) { read.bytes += int64(h.Size) })
			}
			require.NoError(b, cmp.Or(err, r.Close()))
			return read
		}), megabytes.aimingAt(0.7))
		note(remoteReadTable, title, remoteReadTable.other, s.timed(b, func() sample { return download(b, store, keys) }), megabytes.aimingAt(0.7))
	}
}

// download gets the segments whole, one after another.
func download(b *testing.B, store *s3test.Server, keys []string) (s sample) {
	buffer := make([]byte, 1<<20)
	for _, key := range keys {
		if !strings.HasSuffix(key, ".log") {
			continue
		}
		body, _, _, err := minio.Core{Client: store.Client}.GetObject(b.Context(), s3test.Bucket, key, minio.GetObjectOptions{})
		require.NoError(b, err)
		size, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, body, buffer)
		require.NoError(b, errors.Join(err, body.Close()))
		s.bytes += size
	}
	return s
}

func measureNewReplica(b *testing.B, s *side) {
	remote, _ := s.fillOne(b, true, 0.05)
	local, _ := s.fillOne(b, false, 1)
	title, admin := fmt.Sprintf("To a partition of %d MB", tierBytes()/1e6), s.Admin(b)
	move := func(t topic, replicas ...int32) {
		moved, err := admin.AlterPartitionAssignments(b.Context(), kadm.AlterPartitionAssignmentsReq{t.name: {0: replicas}})
		require.NoError(b, cmp.Or(err, moved.Error()))
		poll(b, func() bool {
			running, err := admin.ListPartitionReassignments(b.Context(), kadm.TopicsSet{t.name: {0: {}}})
			require.NoError(b, err)
			return len(running[t.name]) == 0
		})
	}
	for range *rounds {
		for _, t := range []topic{remote, local} {
			column := map[topic]string{remote: newReplicaTable.subject, local: newReplicaTable.other}[t]
			note(newReplicaTable, title, column, stopwatch(func() { move(t, 0, 1) }), seconds.aimingAt(5))
			move(t, 0)
			t.awaitGoneFrom(b, s.Brokers[1])
		}
	}
}

// measureUploadCost compares producers at full speed. The rate of a second is
// lowered by the store's own work, and that of a CPU-second only by the broker's.
func measureUploadCost(b *testing.B, with, without *side) {
	with.name, without.name = costTable.subject, costTable.other
	tiering := func(batch record.Batch) work {
		return func(b *testing.B, s *side, length time.Duration) sample {
			return writingTo(tierTopic(s == with), batch)(b, s, length)
		}
	}
	goals := []figure{rate.aimingAt(0.85), perCPU.aimingAt(0.85)}
	measure(b, costTable, []*side{with, without},
		row{"single", "Tiering, to producers of one 100 B record a request", tiering(loneRecord()), goals},
		row{"batched", "Tiering, to producers of 16 KB batches", tiering(batchOf16KB()), goals})
}
