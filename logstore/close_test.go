package logstore

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/internal/vfs"
	"klamm/kafka"
)

// crowdedRig has enough logs in one directory for them to be flushed together.
// Each has two records, in the epochs 0 and 3, and an empty epoch 5.
func crowdedRig(t *testing.T) *rig {
	r := newRig(t)
	r.dirs = r.dirs[:1]
	r.open()
	for partition := range kafka.PartitionID(manyLogs) {
		var err error
		r.log, err = r.store.Create(kafka.TopicPartition{Topic: orders.Topic, Partition: partition}, ordersID, true)
		require.NoError(t, err)
		for _, r.epoch = range []kafka.LeaderEpoch{0, 3} {
			r.fill(1)
		}
		require.NoError(t, r.log.BeginEpoch(5))
	}
	return r
}

func TestManyLogsCloseWithFewSyncs(t *testing.T) {
	r, syncs := crowdedRig(t), 0
	r.mem().Intercept(func(op vfs.Op) error {
		if op.Name == "sync" {
			syncs++
		}
		return nil
	})
	require.NoError(t, r.store.Close())
	require.Less(t, syncs, manyLogs+20)

	r.restartOn(r.mem().AfterPowerCut(nil))
	require.True(t, r.store.dirs[0].stoppedCleanly)
	require.Len(t, r.store.Logs(), manyLogs)
	for _, l := range r.store.Logs() {
		require.Equal(t, ordersID, l.TopicID())
		require.Equal(t, kafka.Offset(2), l.Offsets().HighWatermark)
		require.Equal(t, kafka.LeaderEpoch(3), l.EpochAt(1))
		require.Equal(t, kafka.LeaderEpoch(5), l.LastEpoch())
	}
}

func TestPowerCutWhileManyLogsClose(t *testing.T) {
	r, chance, changes := crowdedRig(t), rand.New(rand.NewPCG(1, 0)), 0
	var cuts []*vfs.Mem
	disk := r.mem()
	disk.Intercept(func(op vfs.Op) error {
		if changes++; op.Name == "sync" && op.Path == r.dirs[0] || changes%400 == 0 {
			cuts = append(cuts, disk.AfterPowerCut(chance))
		}
		return nil
	})
	require.NoError(t, r.store.Close())
	require.Greater(t, len(cuts), 10)
	for _, left := range cuts {
		r.restartOn(left)
		for _, r.log = range r.store.Logs() {
			require.False(t, r.log.Damaged())
			records, headers := r.consume(0, ToEnd, 1<<20)
			require.Len(t, records, int(r.log.Offsets().End))
			for _, h := range headers {
				require.Equal(t, h.Epoch, r.log.EpochAt(h.First))
			}
		}
	}
}

func TestReserveIsGivenBackAtARoll(t *testing.T) {
	r := newRig(t, "segment.bytes=2000000").open()
	batch := r.filler()
	batch.Records[0].Value = string(make([]byte, 100_000))
	calls := map[string]int{}
	r.mem().Intercept(func(op vfs.Op) error {
		calls[op.Name]++
		return nil
	})
	for range 20 {
		_, err := r.tryAppend(batch)
		require.NoError(t, err)
	}
	require.Len(t, r.log.segments, 2)
	require.Equal(t, 5, calls["preallocate"])
	require.Equal(t, 1, calls["truncate"])
}
