package logstore

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"klamm/config"
	"klamm/internal/logcheck"
	"klamm/internal/record"
	"klamm/internal/record/recordtest"
	"klamm/internal/vfs"
	"klamm/kafka"
)

func TestSteadyPathMakesOneCallAndNoGarbage(t *testing.T) {
	appendAndRead := func(r *rig) func() {
		batch := r.filler().Bytes()
		return func() {
			record.Batch(batch).Stamp(0, 0)
			checked, err1 := r.log.Check(batch, 11, r.now)
			appended, err2 := r.log.Append(checked, 0, r.now)
			r.log.SetHighWatermark(appended.Last + 1)
			found, err3 := r.log.Read(appended.First, ToLastStable, 1<<20, true)
			if found.Release(); err1 != nil || err2 != nil || err3 != nil || found.Len() != len(batch) {
				t.Fatal(err1, err2, err3, found.Len())
			}
		}
	}
	inMemory := newRig(t).open()
	inMemory.fill(100)
	require.Equal(t, []string{"write"}, inMemory.watch(appendAndRead(inMemory)))
	require.Zero(t, testing.AllocsPerRun(1000, appendAndRead(newRealRig(t).open())))
}

func TestReadBounds(t *testing.T) {
	for _, reopened := range []bool{false, true} { // From memory, and from the disk.
		r := newRig(t, "index.interval.bytes=200").open()
		r.fill(6)
		size := int(r.log.lockAndSize() / 6)
		if reopened {
			r.reopen()
		}
		r.log.SetHighWatermark(4)
		for _, c := range []struct {
			from     kafka.Offset
			maxBytes int
			whole    bool
			batches  int
			more     bool
		}{
			{0, 0, false, 0, true}, {0, size - 1, false, 0, true}, {0, 1, true, 1, true}, {0, 3*size - 1, false, 2, true},
			{1, 3 * size, false, 3, false}, {1, 1 << 30, false, 3, false}, {4, 1000, true, 0, false}, {6, 1000, true, 0, false},
		} {
			found, err := r.log.Read(c.from, ToHighWatermark, c.maxBytes, c.whole)
			require.NoError(t, err)
			require.Equal(t, []any{c.batches * size, c.more}, []any{found.Len(), found.More()}, "%+v", c)
			found.Release()
		}
	}
}

func TestRangeOutlivesItsSegment(t *testing.T) {
	r := newRealRig(t, "segment.bytes=1000", "retention.bytes=1", "file.delete.delay.ms=0").open()
	r.fill(20)
	first, err := r.log.Read(0, ToEnd, 1<<20, true)
	require.NoError(t, err)
	r.pass(time.Hour)
	require.NoFileExists(t, r.dirs[0]+"/orders-0/00000000000000000000.log.deleted")
	require.NoError(t, r.store.Delete(orders))
	records, _, err := recordtest.Decode(bytesOf(t, first), 0)
	require.NoError(t, err)
	require.Len(t, records, 5)
}

func TestRangeNeverYieldsOtherBatches(t *testing.T) {
	for _, to := range []kafka.Offset{0, 2} {
		r := newRealRig(t).open()
		r.fill(4)
		before := bytesOf(t, must(r.log.Read(2, ToEnd, 1<<20, true)))
		held := must(r.log.Read(2, ToEnd, 1<<20, true))
		require.NoError(t, r.log.TruncateTo(to))
		r.epoch++
		r.fill(6)

		content := make([]byte, held.Len())
		if err := held.ReadInto(content); to == 0 {
			require.NoError(t, err)
			require.Equal(t, before, content)
		} else {
			require.ErrorIs(t, err, kafka.NotLeaderOrFollower)
		}
		held.Release()
		r.fill(1)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSendTo(t *testing.T) {
	r := newRealRig(t).open()
	large := recordtest.Batch{Records: []recordtest.Record{{Value: strings.Repeat("0123456789", 90_000)}}}
	for range 12 { // More than a socket holds.
		must(r.tryAppend(large))
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	sender := must(net.Dial("tcp", listener.Addr().String())).(*net.TCPConn)
	receiver := must(listener.Accept())
	received := make(chan []byte)
	go func() { received <- must(io.ReadAll(receiver)) }()

	found, socket := must(r.log.Read(1, ToEnd, 1<<30, true)), must(sender.SyscallConn())
	require.NoError(t, found.SendTo(socket))
	require.NoError(t, sender.Close())
	require.Error(t, found.SendTo(socket))
	require.True(t, slices.Equal(bytesOf(t, found), <-received))
	require.NoError(t, receiver.Close())
	r.fill(1) // The socket's failure was not the disk's.
}

func TestFlushSettings(t *testing.T) {
	r := newRig(t, "flush.messages=3").open()
	r.fill(2)
	require.Equal(t, []any{false, kafka.Offset(2)}, []any{r.log.SyncDue(), r.log.Durable()})
	r.fill(2)
	require.Equal(t, []any{true, kafka.Offset(2)}, []any{r.log.SyncDue(), r.log.Durable()})
	require.NoError(t, r.log.Sync())
	require.Equal(t, []any{false, kafka.Offset(4)}, []any{r.log.SyncDue(), r.log.Durable()})
	require.Empty(t, r.watch(func() { require.NoError(t, r.log.Sync()) }))

	r.fill(1)
	r.settings = settingsOf(t, "flush.ms=700")
	r.store.Reconfigure("")
	r.pass(700 * time.Millisecond)
	r.fill(1)
	r.pass(699 * time.Millisecond)
	r.restartOn(r.mem().AfterPowerCut(nil))
	require.Len(t, r.all(), 5)
}

func TestTopicSettingsShapeSegments(t *testing.T) {
	r := newRig(t, "segment.bytes=150", "preallocate=true").open()
	_, err := r.tryAppend(r.filler())
	require.ErrorIs(t, err, kafka.RecordListTooLarge)
	require.Contains(t, r.watch(func() { must(r.tryAppend(recordtest.Batch{Records: make([]recordtest.Record, 1)})) }), "preallocate")

	r = newRig(t, "segment.ms=100000", "segment.jitter.ms=50000").open()
	for range 1000 {
		r.fill(1)
		r.now = r.now.Add(time.Second)
	}
	starts, lengths := must(r.log.SegmentStartsBefore(-1, 100))[1:], map[kafka.Offset]bool{}
	for i := 1; i < len(starts); i++ {
		lengths[starts[i-1]-starts[i]] = true
		require.InDelta(t, 76, int(starts[i-1]-starts[i]), 26)
	}
	require.Greater(t, len(lengths), 3)
	require.Equal(t, []kafka.Offset{0}, must(r.log.SegmentStartsBefore(-2, 100)))

	r = newRig(t, "message.timestamp.type=LogAppendTime").open()
	appended := must(r.tryAppend(recordtest.Batch{Records: []recordtest.Record{{Time: 5}}}))
	require.Equal(t, kafka.TimestampOf(r.now), appended.LogAppendTime)
}

func TestRecoveryReadsOnlyWhatIsUnflushed(t *testing.T) {
	r := newRig(t).open()
	r.fill(2000)
	r.pass(10 * time.Minute)
	flushed := r.log.lockAndSize()
	r.fill(10)
	core, lines := observer.New(zap.InfoLevel)
	r.options.Logger = zap.New(core)
	r.restartOn(r.mem().AfterKill())
	require.Equal(t, r.log.lockAndSize()-flushed, lines.FilterMessage("Loaded the logs").All()[0].ContextMap()["bytesRecovered"])
	require.Len(t, r.all(), 2010)
}

func TestInterruptedRecoveryKeepsItsProgress(t *testing.T) {
	r := newRig(t).open()
	for i := range 10 {
		r.log = must(r.store.Create(partition(i), ordersID, true))
		r.fill(10)
	}
	r.fs = r.mem().AfterKill()
	ctx, interrupt := context.WithCancel(t.Context())
	r.mem().Intercept(func(op vfs.Op) error {
		if op.Name == "list" {
			r.now = r.now.Add(time.Minute)
		}
		if strings.Contains(op.Path, "other-7") {
			interrupt()
		}
		return nil
	})
	_, err := must(LockOn(r.fs, r.dirs)).Open(ctx, Options{
		Identity: identity, Now: r.clock, Parallelism: 1, Settings: func(string) *config.Topic { return r.settings },
	})
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, "0\n4\norders 0 0\nother 1 10\nother 3 10\nother 5 10\n", r.read("/a/recovery-point-offset-checkpoint"))
	_, err = r.fs.Stat("/a/.kafka_cleanshutdown")
	require.Error(t, err)
}

// Kafka pads the active indexes, and with preallocate the batches too.
func TestRecoveryDropsKafkasPadding(t *testing.T) {
	r := newRig(t, "index.interval.bytes=1", "segment.index.bytes=12000").open()
	r.fill(10)
	r.reopen()
	r.fill(10)
	r.fs = r.mem().AfterKill()
	for _, kind := range []string{".log", ".index", ".timeindex"} {
		path := "/a/orders-0/00000000000000000000" + kind
		r.write(path, (r.read(path) + string(make([]byte, 12000)))[:12000])
	}
	r.open().reopen()
	require.Len(t, r.all(), 20)
	require.Len(t, r.read("/a/orders-0/00000000000000000000.index"), 19*8)
	require.Len(t, r.read("/a/orders-0/00000000000000000000.timeindex"), 12)
}

func TestWrongIndexEntryDoesNotMisleadReaders(t *testing.T) {
	r := newRig(t, "index.interval.bytes=1", "segment.bytes=2000").open()
	r.fill(30)
	require.NoError(t, r.store.Close())
	const path = "/a/orders-0/00000000000000000000.index"
	index := []byte(r.read(path))
	index[3*8+7] += 5
	r.write(path, string(index))
	records, _ := r.open().consume(4, ToEnd, 1)
	require.Len(t, records, 26)
	require.Contains(t, fmt.Sprint(logcheck.Inspect(t.Context(), r.fs, r.dirs).Problems), "the entry for offset 4 matches no batch")
}

func TestCleanerRetriesABadLogAndGoesOn(t *testing.T) {
	r := newRig(t, "cleanup.policy=compact", "segment.bytes=1000").open()
	bad := r.log
	r.fill(21)
	r.log = must(r.store.Create(partition(0), ordersID, true))
	r.fill(21)

	const path = "/a/orders-0/00000000000000000005.log"
	sound := r.read(path)
	r.write(path, strings.Replace(sound, "vvv", "vxv", 1))
	r.pass(time.Minute)
	require.Len(t, r.all(), 2)
	require.Equal(t, path, bad.damage.File)

	r.write(path, sound)
	r.log = bad
	r.pass(time.Minute)
	require.Len(t, r.all(), 2)
}

func TestCleanerKeepsItsLimits(t *testing.T) {
	r := newRig(t, "cleanup.policy=compact", "segment.bytes=10000", "min.cleanable.dirty.ratio=0")
	r.options.Config.CleanerEnable = false
	r.open()
	for i := range 1000 {
		batch := r.filler()
		batch.Records[0].Key = fmt.Sprint(i % 300)
		r.log.SetHighWatermark(must(r.tryAppend(batch)).Last + 1)
	}
	r.pass(time.Minute)
	require.Len(t, r.all(), 1000)

	// The table holds about a hundred keys, so this takes many passes.
	slow := new(*defaults)
	slow.CleanerDedupeBufferBytes, slow.CleanerMaxBytesPerSecond = 3000, 50_000
	r.store.Retune(slow)
	began, size := r.now, r.log.lockAndSize()
	for r.log.cleanedTo < r.log.active().Base {
		r.now = r.store.Maintain(r.now)
	}
	require.Greater(t, r.now.Sub(began).Seconds(), 5*float64(size)/50_000)
	require.Len(t, r.all(), 300+int(1000-r.log.active().Base))
}

// TestEverythingAtOnce is for the race detector: on a real disk, a writer and
// readers work while the store syncs, compacts, deletes and moves the log.
func TestEverythingAtOnce(t *testing.T) {
	r := newRealRig(t, "cleanup.policy=compact,delete", "segment.bytes=8000", "retention.bytes=100000",
		"index.interval.bytes=300", "min.cleanable.dirty.ratio=0.1", "file.delete.delay.ms=0", "retention.ms=-1")
	const often = 5 * time.Millisecond
	r.options.Now, r.options.maxOpenFiles = time.Now, 8
	tuned := r.options.Config
	tuned.RetentionCheckInterval, tuned.CleanerBackoff, tuned.RecoveryPointCheckpointInterval = often, often, often
	r.open()
	ctx, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	workers.Go(func() { r.store.Run(ctx) })
	for range 2 {
		workers.Go(func() { followLog(ctx, t, r.log) })
	}
	for moves, i := 0, 0; moves < 6 && !t.Failed(); i++ {
		if i%400 == 0 && r.log.Dir() == r.dirs[moves%2] {
			moves++
			assert.NoError(t, r.store.Move(orders, r.dirs[moves%2]))
		}
		_, err := r.tryAppend(recordtest.Batch{Records: []recordtest.Record{{Key: fmt.Sprint(i % 700), Value: fmt.Sprint(i)}}})
		assert.NoError(t, err)
		if r.log.SetHighWatermark(kafka.Offset(i + 1)); i%50 == 0 {
			assert.NoError(t, r.log.Sync()) // This also keeps the writer from outrunning the move.
		}
	}
	stop()
	workers.Wait()
	before := r.all()
	r.reopen()
	require.Equal(t, before, r.all())
	require.Empty(t, r.faults())
	require.NoError(t, r.store.Close())
}

// followLog reads a log whose values are their offsets, again and again.
func followLog(ctx context.Context, t *testing.T, l *Log) {
	for from := kafka.Offset(0); ctx.Err() == nil; {
		found, err := l.Read(from, ToHighWatermark, 3000, true)
		if kafka.CodeOf(err) == kafka.OffsetOutOfRange || err == nil && found.Len() == 0 {
			from = l.Offsets().Start
			continue
		}
		content := make([]byte, found.Len())
		readErr := found.ReadInto(content)
		found.Release()
		records, next, decodeErr := recordtest.Decode(content, int64(from))
		_, _, findErr := l.FindMaxTime()
		if !assert.Equal(t, make([]error, 4), []error{err, readErr, decodeErr, findErr}) {
			return
		}
		for _, r := range records {
			assert.Equal(t, fmt.Sprint(r.Offset), r.Value)
		}
		from = kafka.Offset(next)
	}
}

func TestHungDiskPinsFewThreads(t *testing.T) {
	r := newRig(t).open()
	r.fill(1)
	found := must(r.log.Read(0, ToEnd, 1000, true))
	defer found.Release()
	entered, thaw := make(chan struct{}, 100), make(chan struct{})
	r.mem().Intercept(func(vfs.Op) error {
		entered <- struct{}{}
		<-thaw
		return nil
	})
	results := make(chan error, 100)
	for range 100 {
		go func() { results <- found.ReadInto(make([]byte, found.Len())) }()
	}
	for range 16 {
		<-entered
	}
	require.Error(t, r.log.dir.takeOffline(io.ErrNoProgress))
	for range 100 - 16 {
		require.ErrorIs(t, <-results, kafka.StorageError)
	}
	close(thaw)
	for range 16 {
		require.NoError(t, <-results)
	}
}

func TestARetryIsFoundBehindOtherBatchesAndSegments(t *testing.T) {
	r := newRig(t, "segment.bytes=2000").open()
	send := func(sequence int32) Appended {
		batch := r.filler()
		batch.Producer = &recordtest.Producer{ID: 7, Sequence: sequence}
		return must(r.tryAppend(batch))
	}
	var originals []Appended
	for sequence := range int32(5) {
		originals = append(originals, send(sequence))
		r.fill(40)
	}
	r.reopen()
	for sequence, want := range originals {
		want.Duplicate = true
		require.Equal(t, want, send(int32(sequence)))
	}
}
