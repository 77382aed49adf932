package logstore

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/internal/logfile"
	"klamm/internal/vfs"
	"klamm/kafka"
)

// withoutDescriptors runs do while one kind of call on a path finds no descriptor.
// That passes, so it must fail do and leave the directory online.
func (r *rig) withoutDescriptors(name, path string, do func() error) {
	r.mem().Intercept(func(op vfs.Op) error {
		if op.Name == name && op.Path == path {
			return syscall.EMFILE
		}
		return nil
	})
	defer r.mem().Intercept(nil)
	require.Equal(r.t, kafka.StorageError, kafka.CodeOf(do()))
	require.NoError(r.t, r.log.dir.err())
}

func TestASyncThatIsTriedAgainSyncsTheNamesToo(t *testing.T) {
	r := newRig(t, "flush.messages=1").open()
	r.fill(1)
	r.log.active().Rest()
	r.withoutDescriptors("open", r.log.active().Data.Path(), r.log.Sync)

	require.NoError(t, r.log.Sync())
	r.restartOn(r.mem().AfterPowerCut(nil))
	require.Len(t, r.all(), 1)
}

func TestTruncationLowersARecoveryPointWhoseSaveFailedLate(t *testing.T) {
	r := newRig(t).open()
	r.fill(10)
	require.NoError(t, r.log.lockAndFlush(wholeLog))
	dir := r.log.dir
	r.withoutDescriptors("sync", dir.path, func() error { return dir.failed(dir.save(recoveryPoints)) })

	require.NoError(t, r.log.TruncateTo(5))
	text, err := vfs.ReadFile(r.mem().AfterKill(), filepath.Join(dir.path, logfile.RecoveryPoints))
	require.NoError(t, err)
	saved, err := logfile.DecodeOffsets(text)
	require.NoError(t, err)
	require.LessOrEqual(t, saved[orders], kafka.Offset(5))
}

func TestDeletionsAreSyncedAtTheNextTry(t *testing.T) {
	r := newRig(t).open()
	r.fill(1)
	require.NoError(t, r.log.Sync())
	require.NoError(t, r.store.Delete(orders))
	r.withoutDescriptors("sync", r.log.Dir(), r.store.SyncDeletions)

	require.NoError(t, r.store.SyncDeletions())
	r.fs = r.mem().AfterPowerCut(nil)
	require.NoError(t, r.tryOpen())
	require.Empty(t, r.store.Logs())
}

func TestATimedSyncIsTriedAgain(t *testing.T) {
	r := newRig(t, "flush.ms=100").open()
	r.fill(1)
	r.failAt("sync", r.log.Dir(), syscall.EMFILE)
	r.pass(100 * time.Millisecond)
	r.mem().Intercept(nil)

	r.pass(retryDelay)
	r.restartOn(r.mem().AfterPowerCut(nil))
	require.Len(t, r.all(), 1)
}

// foldersOf lists what a log directory has of the rig's partition, in any role.
func (r *rig) foldersOf(dir string) []vfs.Entry {
	return slices.DeleteFunc(must(r.fs.List(dir)), func(e vfs.Entry) bool { return !strings.HasPrefix(e.Name, orders.String()) })
}

func TestARemovalIsTriedAgain(t *testing.T) {
	r := newRig(t, "file.delete.delay.ms=100").open()
	dir := r.log.Dir()
	require.NoError(t, r.store.Delete(orders))
	r.failAt("remove", dir, syscall.EMFILE)
	r.pass(100 * time.Millisecond)
	r.mem().Intercept(nil)
	require.Len(t, r.foldersOf(dir), 1)

	r.pass(retryDelay)
	require.Empty(t, r.foldersOf(dir))
}

func TestACopyThatCannotBeRenamedStillGoesWithItsLog(t *testing.T) {
	r := newRig(t)
	r.options.Config.LogDirMoveRate = 10_000
	r.open().fill(600)
	require.NoError(t, r.store.Move(orders, "/b"))
	r.pass(time.Second)
	require.Len(t, r.foldersOf("/b"), 1)

	r.failAt("rename", "/b", syscall.ENOSPC)
	require.NoError(t, r.store.Delete(orders))
	r.pass(0)
	require.Empty(t, r.foldersOf("/b"))
}
