package logstore

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/internal/logfile"
	"klamm/internal/vfs"
	"klamm/kafka"
)

func partition(n int) kafka.TopicPartition {
	return kafka.TopicPartition{Topic: "other", Partition: kafka.PartitionID(n)}
}

func (r *rig) write(path, content string) {
	require.NoError(r.t, r.fs.MkdirAll(filepath.Dir(path)))
	require.NoError(r.t, vfs.WriteFile(r.fs, path, []byte(content)))
}

func (r *rig) read(path string) string {
	content, err := vfs.ReadFile(r.fs, path)
	require.NoError(r.t, err)
	return string(content)
}

// watch returns the operations that the file system sees during do.
func (r *rig) watch(do func()) (ops []string) {
	r.mem().Intercept(func(op vfs.Op) error {
		ops = append(ops, op.Name)
		return nil
	})
	defer r.mem().Intercept(nil)
	do()
	return ops
}

func (r *rig) failAt(name, pathPrefix string, err error) {
	r.mem().Intercept(func(op vfs.Op) error {
		if op.Name == name && strings.HasPrefix(op.Path, pathPrefix) {
			return err
		}
		return nil
	})
}

func TestLockExcludesASecondBroker(t *testing.T) {
	r := newRealRig(t).open()
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(r.dirs[1], link))
	_, err := LockOn(r.fs, []string{link})
	require.ErrorContains(t, err, "is in use by another broker")

	r.reopen()
	dirs, err := LockOn(r.fs, []string{t.TempDir()})
	require.NoError(t, err)
	require.Equal(t, Identity{BrokerID: kafka.NoBroker}, dirs.Identity())
	require.NoError(t, dirs.Unlock())
}

func TestStartIsRefused(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"has cluster.id old, not cluster":    {"/a/meta.properties": "version=0\ncluster.id=old\nbroker.id=1"},
		"has broker.id 7, not 1":             {"/a/meta.properties": "version=0\r\nbroker.id=7 \r\n"},
		"belong to different brokers":        {"/a/meta.properties": "broker.id=1", "/b/meta.properties": "broker.id=2"},
		"the format of a KRaft node":         {"/b/meta.properties": "version=1\nnode.id=1"},
		"orders-0 is in both /a and /b":      {"/a/orders-0/x": "", "/b/orders-0/x": ""},
		"do not match the count on line 2":   {"/a/" + logfile.RecoveryPoints: "0\n2\nt 0 5\n", "/b/" + logfile.StartOffsets: "1\n"},
		`broker.id is "one", and must be a `: {"/a/meta.properties": "broker.id=one"},
	} {
		r := newRig(t)
		for path, content := range files {
			r.write(path, content)
		}
		require.ErrorContains(t, r.tryOpen(), want)
		require.ErrorContains(t, r.tryOpen(), want, "the first try left no lock")
	}
}

func TestStartKeepsWhatItDoesNotKnow(t *testing.T) {
	r := newRig(t)
	r.write("/a/meta.properties", "version=0\nbroker.id=1\ndirectory.id=abc\n")
	r.write("/a/lost+found/file", "x")
	r.write("/a/t-0.0123-stray/file", "x")
	r.write("/a/t-1.0123-delete/file", "x")
	r.open().pass(time.Second)
	require.Contains(t, r.read("/a/meta.properties"), "directory.id=abc")
	require.Contains(t, r.read("/a/meta.properties"), "cluster.id=cluster")
	require.Equal(t, "xx", r.read("/a/lost+found/file")+r.read("/a/t-0.0123-stray/file"))
	_, err := r.fs.Stat("/a/t-1.0123-delete")
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestCreate(t *testing.T) {
	r := newRig(t).open()
	ops := r.watch(func() {
		for i := range 100 {
			l, err := r.store.Create(partition(i), kafka.TopicID{9}, true)
			require.NoError(t, err)
			require.NoError(t, l.BeginEpoch(0))
			require.Equal(t, r.dirs[(i+1)%2], l.Dir())
		}
	})
	require.NotContains(t, ops, "sync")
	require.Zero(t, r.mem().OpenFiles())

	_, err := r.store.Create(orders, kafka.TopicID{9}, false)
	require.ErrorIs(t, err, kafka.InconsistentTopicID)
	_, err = r.store.Create(kafka.TopicPartition{Topic: "../escape"}, ordersID, true)
	require.ErrorIs(t, err, kafka.InvalidTopic)

	for _, id := range []kafka.TopicID{{}, {5}} {
		_, err = r.store.Create(partition(100), id, true)
		require.NoError(t, err)
	}
	r.reopen()
	l, err := r.store.Log(partition(100))
	require.NoError(t, err)
	require.Equal(t, kafka.TopicID{5}, l.TopicID())
}

func TestRecreatedLogInheritsNoCheckpoint(t *testing.T) {
	r := newRig(t).open()
	r.fill(20)
	require.NoError(t, r.log.AdvanceStart(15))
	r.reopen()
	old := r.log
	require.NoError(t, r.store.Delete(orders))
	_, err := old.Read(15, ToEnd, 1000, true)
	require.ErrorIs(t, err, kafka.NotLeaderOrFollower)

	r.log, err = r.store.Create(orders, ordersID, true)
	require.NoError(t, err)
	r.fill(3)
	r.restartOn(r.mem().AfterKill())
	require.Equal(t, Offsets{End: 3}, r.log.Offsets())
}

func TestFailedSyncTakesOneDirectoryOffline(t *testing.T) {
	r := newRig(t)
	var offline []kafka.TopicPartition
	r.options.OnOffline = func(_ string, partitions []kafka.TopicPartition) { offline = append(offline, partitions...) }
	r.open().fill(1)
	healthy, err := r.store.Create(partition(0), ordersID, true)
	require.NoError(t, err)

	r.failAt("sync", "/a", syscall.ENOSPC)
	require.ErrorIs(t, r.log.Sync(), kafka.StorageError)
	require.Empty(t, r.watch(func() { require.ErrorIs(t, r.log.Sync(), kafka.StorageError) }), "it is not retried")
	r.pass(time.Minute)
	require.Equal(t, []kafka.TopicPartition{orders}, offline)
	require.ErrorIs(t, r.store.Describe()[0].Err, kafka.StorageError)

	_, err = r.store.Log(orders)
	require.ErrorIs(t, err, kafka.StorageError)
	_, err = r.store.Create(partition(1), ordersID, false)
	require.ErrorIs(t, err, kafka.StorageError)
	_, err = r.store.Create(partition(1), ordersID, true)
	require.NoError(t, err)
	r.log = healthy
	r.fill(1)

	require.NoError(t, r.store.Close())
	_, err = r.fs.Stat("/a/" + logfile.CleanShutdown)
	require.ErrorIs(t, err, os.ErrNotExist)
	require.JSONEq(t, `{"version":0,"brokerEpoch":-1}`, r.read("/b/"+logfile.CleanShutdown))
}

func TestFullDiskRecoversByItself(t *testing.T) {
	for name, reserve := range map[string]int64{"with a reserve": 5000, "to the last byte": 0} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "segment.bytes=2000")
			var news []bool
			r.options.OnFull = func(_ string, _ []kafka.TopicPartition, full bool) { news = append(news, full) }
			r.options.Config.LogDirReservedBytes = reserve
			r.mem().SetCapacity("/a", 30_000)
			r.open()
			var err error
			for err == nil {
				r.pass(5 * time.Second)
				_, err = r.tryAppend(r.filler())
			}
			require.ErrorIs(t, err, kafka.StorageError)
			end := r.log.Offsets().End
			require.Len(t, r.all(), int(end))

			r.mem().SetCapacity("/a", 1000)
			r.restartOn(r.mem().AfterKill())
			require.Len(t, r.all(), int(end), "it starts on a full disk")
			r.log.SetHighWatermark(end)
			require.NoError(t, r.log.AdvanceStart(end-1))
			r.pass(time.Second)
			require.Less(t, r.log.lockAndSize(), int64(2000), "it deletes on a full disk")

			r.mem().SetCapacity("/a", 30_000)
			r.pass(time.Second)
			r.fill(1)
			require.Equal(t, []bool{true, false}, news[len(news)-2:])
			r.reopen()
			require.Len(t, r.all(), 2)
			require.Empty(t, r.faults())
		})
	}
}

func TestIdleLogsCostNothing(t *testing.T) {
	r := newRig(t, "cleanup.policy=compact,delete", "segment.bytes=1000").open()
	r.fill(30)
	for range 3 {
		r.pass(10 * time.Minute)
	}
	require.Zero(t, r.mem().OpenFiles())
	for _, op := range r.watch(func() { r.pass(time.Hour) }) {
		require.Contains(t, []string{"statfs", "stat"}, op) // Only its file dates a segment that compaction emptied.
	}
}

func TestOpenFilesAreBounded(t *testing.T) {
	r := newRig(t)
	r.options.maxOpenFiles = 10
	r.open()
	for i := range 300 {
		var err error
		r.log, err = r.store.Create(partition(i%100), ordersID, true)
		require.NoError(t, err)
		r.fill(1)
		require.LessOrEqual(t, r.mem().OpenFiles(), 10)
	}
	require.Len(t, r.all(), 3)
}

func TestMove(t *testing.T) {
	r := newRig(t, "segment.bytes=20000")
	r.options.Config.LogDirMoveRate = 10_000
	r.open().fill(600)
	require.ErrorIs(t, r.store.Move(orders, "/c"), kafka.LogDirNotFound)
	require.ErrorIs(t, r.store.Move(kafka.TopicPartition{Topic: strings.Repeat("x", 249)}, "/b"), kafka.InvalidTopic)

	require.ErrorIs(t, r.store.Move(partition(0), "/a"), kafka.ReplicaNotAvailable)
	preferred, err := r.store.Create(partition(0), ordersID, true)
	require.NoError(t, err)
	require.Equal(t, "/a", preferred.Dir())

	require.NoError(t, r.store.Move(orders, "/b"))
	r.pass(time.Second)
	require.NoError(t, r.store.Move(orders, "/a"))
	require.Empty(t, r.store.Describe()[1].Replicas, "the move is cancelled")

	require.NoError(t, r.store.Move(orders, "/b"))
	r.pass(time.Second)
	r.reopen()
	r.pass(time.Second)
	copied := r.store.Describe()[1].Replicas[0]
	require.True(t, copied.Future && copied.Size > 0 && 0 < copied.Lag && copied.Lag < 600, "%+v", copied)

	began := r.now
	for r.log.Dir() == "/a" {
		r.now = r.store.Maintain(r.now)
	}
	require.InDelta(t, float64(r.log.lockAndSize()-copied.Size)/10_000, r.now.Sub(began).Seconds(), 1)
	require.Equal(t, []ReplicaUsage{{Partition: orders, Size: r.log.lockAndSize()}}, r.store.Describe()[1].Replicas)
	require.Len(t, r.all(), 600)
}

func TestMoveToAFailingDiskLeavesTheLogAlone(t *testing.T) {
	r := newRig(t).open()
	r.fill(10)
	require.NoError(t, r.store.Move(orders, "/b"))
	r.failAt("write", "/b", syscall.EIO)
	r.pass(time.Minute)
	r.fill(1)
	require.Equal(t, "/a", r.log.Dir())
	require.ErrorIs(t, r.store.Describe()[1].Err, kafka.StorageError)
}

func TestATruncationWaitsForSpace(t *testing.T) {
	r := newRig(t).open()
	r.fill(20)
	r.mem().SetCapacity(r.log.Dir(), 1)
	require.ErrorIs(t, r.log.TruncateTo(10), kafka.StorageError)
	require.ErrorIs(t, r.log.RestartAt(30), kafka.StorageError)
	require.ErrorIs(t, r.log.ResumeFrom(State{Offset: 30, Producers: logfile.EncodeSnapshot(nil), Epochs: r.log.Epochs()}), kafka.StorageError)
	r.mem().SetCapacity(r.log.Dir(), 1<<30)
	require.NoError(t, r.log.TruncateTo(10))
	require.EqualValues(t, 10, r.log.Offsets().End)
}
