package vfs

import (
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func content(fsys FS, path string) string {
	found, err := ReadFile(fsys, path)
	if err != nil {
		return "missing"
	}
	return string(found)
}

func TestBothBehaveAlike(t *testing.T) {
	for root, fsys := range map[string]FS{t.TempDir(): OS{}, "/root": NewMem()} {
		at := func(name string) string { return filepath.Join(root, name) }
		require.NoError(t, fsys.MkdirAll(at("dir")))
		require.NoError(t, WriteFile(fsys, at("file"), []byte("a long text")))
		require.NoError(t, ReplaceDurably(fsys, at("file"), []byte("short")))
		entries, err := fsys.List(root)
		require.NoError(t, err)
		require.Equal(t, []Entry{{"dir", true}, {"file", false}}, entries)

		f, err := fsys.Open(at("file"), ReadWrite)
		require.NoError(t, err)
		require.NoError(t, fsys.Rename(at("file"), at("dir/moved")))
		require.NoError(t, f.Truncate(3))
		f.Preallocate(1 << 20)
		require.Equal(t, "sho", content(fsys, at("dir/moved")))
		require.NoError(t, fsys.Remove(at("dir")))
		require.NoError(t, fsys.Remove(at("dir")))
		n, err := f.ReadAt(make([]byte, 5), 1)
		require.Equal(t, []any{2, io.EOF}, []any{n, err}, "an open file outlives its name")
		require.NoError(t, f.Close())
		_, err = fsys.Open(at("file"), ReadWrite)
		require.ErrorIs(t, err, fs.ErrNotExist)

		for range 2 {
			lock, err := fsys.Lock(at(".lock"))
			require.NoError(t, err)
			_, err = fsys.Lock(at(".lock"))
			require.ErrorIs(t, err, ErrLocked)
			require.NoError(t, lock.Close())
		}
	}
}

func TestPowerCutKeepsOnlyWhatWasSynced(t *testing.T) {
	m := NewMem()
	require.NoError(t, WriteFile(m, "/f", []byte("old")))
	require.NoError(t, SyncFile(m, "/f"))
	require.Equal(t, "missing", content(m.AfterPowerCut(nil), "/f"))
	require.NoError(t, m.SyncDir("/"))
	require.NoError(t, Replace(m, "/f", []byte("new")))
	require.Equal(t, "old", content(m.AfterPowerCut(nil), "/f"))
	require.Equal(t, "new", content(m.AfterKill(), "/f"))
	require.Equal(t, "old", content(m.AfterKill().AfterPowerCut(nil), "/f"), "a kill syncs nothing")

	require.NoError(t, WriteFile(m, "/f", []byte("xy")))
	seen, chance := map[string]bool{}, rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		seen[content(m.AfterPowerCut(chance), "/f")] = true
	}
	require.Equal(t, map[string]bool{"old": true, "new": true, "": true, "x": true, "xy": true, "\x00": true, "\x00\x00": true}, seen)
}

func TestFullAndFailingDisk(t *testing.T) {
	m := NewMem()
	require.NoError(t, m.MkdirAll("/disk"))
	m.SetCapacity("/disk", 4)
	require.ErrorIs(t, WriteFile(m, "/disk/f", []byte("123456")), syscall.ENOSPC)
	require.Equal(t, "1234", content(m, "/disk/f"))

	m.Intercept(func(Op) error { return syscall.EIO })
	require.True(t, IsSyncFailure(m.SyncDir("/disk")))
	require.False(t, IsSyncFailure(m.Remove("/disk")))
}
