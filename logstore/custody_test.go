package logstore

import (
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/internal/logfile"
	"klamm/internal/record/recordtest"
	"klamm/internal/vfs"
	"klamm/kafka"
)

func TestDoubt(t *testing.T) {
	stop := func(r *rig) { require.NoError(r.t, r.store.Close()) }
	kill := func(r *rig) { r.fs = r.mem().AfterKill() }
	cutPower := func(r *rig) { r.fs = r.mem().AfterPowerCut(nil) }
	start := func(r *rig) { require.NoError(r.t, r.tryOpen()) }
	failToStop := func(r *rig) {
		r.mem().Intercept(func(op vfs.Op) error {
			if op.Name == "sync" {
				return syscall.EIO
			}
			return nil
		})
		require.Error(r.t, r.store.Close())
		kill(r)
	}
	remove := func(path string) func(*rig) { return func(r *rig) { require.NoError(r.t, r.fs.Remove(path)) } }
	write := func(path, text string) func(*rig) {
		return func(r *rig) {
			r.now = r.now.Add(time.Second)
			require.NoError(r.t, vfs.ReplaceDurably(r.fs, path, []byte(text)))
		}
	}
	for name, test := range map[string]struct {
		steps []func(*rig)
		doubt string
	}{
		"a kill":                  {[]func(*rig){kill}, ""},
		"a stop and a reboot":     {[]func(*rig){stop, cutPower}, ""},
		"a power cut":             {[]func(*rig){cutPower}, "the system has restarted"},
		"a kill and a power cut":  {[]func(*rig){kill, cutPower}, "the system has restarted"},
		"a failed start after it": {[]func(*rig){cutPower, start, stop}, "has not vouched"},
		"a kill during the start": {[]func(*rig){cutPower, start, kill}, "has not vouched"},
		"Kafka's marker":          {[]func(*rig){stop, write("/a/"+logfile.CleanShutdown, cleanShutdownMarker), cutPower}, "was not Klamm"},
		"one new disk of two":     {[]func(*rig){stop, remove("/b")}, "/b: it is new"},
		"a disk left out":         {[]func(*rig){stop, func(r *rig) { r.dirs = r.dirs[1:] }}, "log.dirs has lost"},
		"a failed last sync":      {[]func(*rig){failToStop}, "has not vouched"},
		"a later format":          {[]func(*rig){stop, write("/a/"+logfile.Custody, `{"version":2,"boot":"0"}`)}, "cannot be read"},
		"a folder removed":        {[]func(*rig){stop, remove("/a/orders-0")}, "orders-0 is gone"},
		"a segment emptied":       {[]func(*rig){kill, write("/a/orders-0/00000000000000000000.log", "")}, "ends at offset 0"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).open()
			r.store.Vouch()
			r.fill(3)
			r.log.SetHighWatermark(r.log.Offsets().End)
			r.pass(0)
			r.pass(10 * time.Second)
			for _, step := range append(test.steps, start) {
				step(r)
			}
			if test.doubt == "" {
				require.NoError(t, r.store.Doubt())
			} else {
				require.ErrorContains(t, r.store.Doubt(), test.doubt)
			}
			r.store.Vouch()
			kill(r)
			start(r)
			require.NoError(t, r.store.Doubt())
		})
	}
}

func TestStallsShowACallThatHangs(t *testing.T) {
	r := newRig(t).open()
	entered, release := make(chan struct{}), make(chan struct{})
	r.mem().Intercept(func(op vfs.Op) error {
		if op.Name == "write" && filepath.Ext(op.Path) == ".log" {
			close(entered)
			<-release
		}
		return nil
	})
	var writer sync.WaitGroup
	writer.Go(func() { r.fill(1) })
	<-entered
	require.Empty(t, r.store.Stalls(time.Second), "it may have only just begun")
	require.Equal(t, []Stall{{Dir: "/a", Access: time.Second}}, r.store.Stalls(time.Second))
	require.Equal(t, []Stall{{Dir: "/a", Access: 2 * time.Second}}, r.store.Stalls(time.Second))
	close(release)
	writer.Wait()
	require.Empty(t, r.store.Stalls(time.Second))
}

func TestTombstonesWaitForAnAbsentReplica(t *testing.T) {
	away := true
	r := newRig(t, "cleanup.policy=compact", "segment.bytes=100", "delete.retention.ms=1000", "min.cleanable.dirty.ratio=0")
	r.options.ReplicaIsAway = func(kafka.TopicPartition) bool { return away }
	r.open()
	write := func(written recordtest.Record) {
		_, err := r.tryAppend(recordtest.Batch{Records: []recordtest.Record{written}})
		require.NoError(t, err)
		r.log.SetHighWatermark(r.log.Offsets().End)
		r.pass(time.Minute)
		r.pass(time.Minute)
	}
	write(recordtest.Record{Key: "gone", Value: "value"})
	write(recordtest.Record{Key: "gone"})
	for range 4 {
		write(recordtest.Record{Key: "other", Value: "value"})
	}
	require.Equal(t, "gone", r.all()[0].Key)
	require.EqualValues(t, 1, r.all()[0].Offset, "the value goes, and the tombstone stays")
	require.Positive(t, r.store.CleanerStats().HeldBytes)

	away = false
	r.pass(time.Minute)
	require.Equal(t, "other", r.all()[0].Key)
	require.Zero(t, r.store.CleanerStats().HeldBytes)
}
