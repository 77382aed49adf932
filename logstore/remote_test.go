package logstore

import (
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/internal/record/recordtest"
	"klamm/internal/vfs"
	"klamm/kafka"
)

// newTieredRig keeps nothing on the disk that is confirmed to be elsewhere.
func newTieredRig(t *testing.T) *rig {
	r := newRig(t, "segment.bytes=700", "retention.bytes=0")
	r.settings.Tiering.Enabled = true
	return r.open()
}

// abortedAcrossSegments writes 20 batches in two epochs. The transaction at
// offset 2 is aborted at offset 9, two segments later.
func abortedAcrossSegments(r *rig) {
	r.fill(2)
	open := r.filler()
	open.Producer = &recordtest.Producer{ID: 7, Transactional: true}
	_, err := r.tryAppend(open)
	require.NoError(r.t, err)
	r.fill(6)
	r.epoch++
	_, err = r.log.AppendOwn(record.Marker{}.Batch(7, 0, kafka.TimestampOf(r.now)), r.epoch, r.now)
	require.NoError(r.t, err)
	r.fill(10)
}

// sealAll copies the closed segments, as an uploader does.
func sealAll(r *rig) (all []Earlier) {
	for from := kafka.Offset(0); r.log.BacklogFrom(from).Sealed; from = all[len(all)-1].After.Offset {
		sealed, err := r.log.Seal(from)
		require.NoError(r.t, err)
		var batches []byte
		require.NoError(r.t, sealed.Each(func(b []byte) { batches = append(batches, b...) }))
		require.Equal(r.t, batches, bytesOf(r.t, sealed.Batches))
		all = append(all, Earlier{from, func(yield func([]byte, error) bool) { yield(batches, nil) }, sealed.Aborts, sealed.After})
	}
	return all
}

// eachCrash runs change, and then check on what a crash at each of its steps would leave.
func eachCrash(r *rig, change func(), check func(*rig)) {
	var left []*vfs.Mem
	mem, chance := r.mem(), rand.New(rand.NewPCG(1, 2))
	mem.Intercept(func(op vfs.Op) error {
		if op.Changes {
			left = append(left, mem.AfterKill(), mem.AfterPowerCut(nil), mem.AfterPowerCut(chance))
		}
		return nil
	})
	change()
	mem.Intercept(nil)
	require.NotEmpty(r.t, left)
	for _, disk := range append(left, mem.AfterPowerCut(nil)) {
		restarted := *r
		restarted.restartOn(disk)
		check(&restarted)
	}
}

func TestATieredLogDeletesOnlyWhatIsConfirmed(t *testing.T) {
	r := newTieredRig(t)
	abortedAcrossSegments(r)
	r.pass(time.Hour)
	require.Zero(t, r.log.Offsets().LocalStart, "it has yet to be told what is remote")

	segments := sealAll(r)
	confirmed, end := segments[2].After.Offset, segments[3].After.Offset
	r.log.SetRemote(Remote{End: end, Confirmed: confirmed})
	r.pass(time.Hour)
	r.reopen()
	r.log.SetRemote(Remote{End: end})
	require.Equal(t, Offsets{Start: 0, LocalStart: confirmed, LastStable: 20, HighWatermark: 20, End: 20}, r.log.Offsets())
	_, err := r.log.Read(0, ToEnd, 1000, true)
	require.ErrorIs(t, err, kafka.OffsetMovedToTieredStorage)
	_, epochEnd := r.log.EndOfEpoch(0)
	require.EqualValues(t, 9, epochEnd, "the epochs of the remote part outlast a restart")
}

func TestSealWaitsForTransactionsAndNamesLaterAborts(t *testing.T) {
	r := newTieredRig(t)
	abortedAcrossSegments(r)
	aborts := logfile.DecodeAborts(sealAll(r)[0].Aborts)
	require.Equal(t, []logfile.Abort{{ProducerID: 7, First: 2, Marker: 9, LastStable: 10}}, aborts)

	open := r.filler()
	open.Producer = &recordtest.Producer{ID: 8, Transactional: true}
	_, err := r.tryAppend(open)
	require.NoError(t, err)
	r.fill(10)
	require.False(t, r.log.BacklogFrom(20).Sealed)
	_, err = r.log.Seal(20)
	require.ErrorIs(t, err, kafka.OffsetOutOfRange)
}

func TestACrashNeverLeavesAResumedLogWithoutItsState(t *testing.T) {
	source := newTieredRig(t)
	abortedAcrossSegments(source)
	state := sealAll(source)[1].After

	r, resumed := newTieredRig(t), 0
	r.fill(1)
	require.NoError(t, r.log.Sync())
	eachCrash(r, func() { require.NoError(t, r.log.ResumeFrom(state)) }, func(r *rig) {
		if offsets := r.log.Offsets(); offsets.End > 1 {
			require.Equal(t, []kafka.Offset{state.Offset, state.Offset}, []kafka.Offset{offsets.LocalStart, offsets.End})
			producer, _ := r.log.Producer(7)
			require.EqualValues(t, 2, producer.TransactionStart)
			require.EqualValues(t, 0, r.log.EpochAt(0))
			resumed++
		}
	})
	require.Positive(t, resumed)
}

func TestACrashDuringARestoreShowsNoAbortedRecord(t *testing.T) {
	r := newTieredRig(t)
	abortedAcrossSegments(r)
	committed, _ := r.consume(0, ToLastStable, 1<<20)
	segments := sealAll(r)
	remote := Remote{End: segments[len(segments)-1].After.Offset}
	r.log.SetRemote(Remote{End: remote.End, Confirmed: remote.End})
	r.pass(time.Hour)
	r.reopen()
	require.Equal(t, remote.End, r.log.Offsets().LocalStart)

	restore := func(r *rig) {
		r.log.SetRemote(remote)
		for i := len(segments) - 1; i >= 0; i-- {
			if segments[i].Base < r.log.Offsets().LocalStart {
				require.NoError(t, r.log.Prepend(segments[i]))
			}
		}
	}
	eachCrash(r, func() { restore(r) }, func(r *rig) {
		restore(r)
		restored, _ := r.consume(0, ToLastStable, 1<<20)
		require.Equal(t, committed, restored)
		require.Empty(t, r.faults())
	})
}

func TestAFullDiskDeletesNoSegmentWhoseEpochsAreUnsaved(t *testing.T) {
	r := newTieredRig(t)
	r.fill(5)
	require.NoError(t, r.log.lockAndFlush(wholeLog))
	saved := r.epoch
	r.fill(1)
	r.epoch++
	r.fill(14)
	r.log.SetHighWatermark(20)
	r.log.SetRemote(Remote{End: 16, Confirmed: 16})
	r.mem().Intercept(func(op vfs.Op) error {
		if op.Name == "write" {
			return syscall.ENOSPC
		}
		return nil
	})
	require.NoError(t, r.log.applyRetention(r.now))
	require.Positive(t, r.log.Offsets().LocalStart, "what had been flushed makes room")

	r.restartOn(r.mem().AfterKill())
	require.Equal(t, []kafka.LeaderEpoch{saved, saved + 1}, []kafka.LeaderEpoch{r.log.EpochAt(5), r.log.EpochAt(6)})
}
