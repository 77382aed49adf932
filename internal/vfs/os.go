package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// OS is the real file system.
type OS struct{}

var openFlags = [...]int{
	ReadOnly:  os.O_RDONLY,
	ReadWrite: os.O_RDWR,
	Create:    os.O_RDWR | os.O_CREATE | os.O_TRUNC,
}

// Open implements FS.
func (OS) Open(path string, mode Mode) (File, error) {
	// O_NONBLOCK means nothing to a disk, and saves os four fcntl calls.
	f, err := os.OpenFile(path, openFlags[mode]|unix.O_NONBLOCK, 0o666)
	if errors.Is(err, unix.EWOULDBLOCK) {
		// Another program, such as a file server, has a lease that it must give up first.
		f, err = os.OpenFile(path, openFlags[mode], 0o666)
	}
	if err != nil {
		return nil, err
	}
	return &osFile{File: f, fd: int(f.Fd())}, nil
}

// Stat implements FS.
func (OS) Stat(path string) (Info, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Info{}, err
	}
	return Info{Size: info.Size(), ModTime: info.ModTime()}, nil
}

// List implements FS. A link to a directory counts as a directory.
func (OS) List(dir string) ([]Entry, error) {
	found, err := os.ReadDir(dir)
	entries := make([]Entry, len(found))
	for i, entry := range found {
		entries[i] = Entry{Name: entry.Name(), IsDir: entry.IsDir()}
		if entry.Type()&fs.ModeSymlink != 0 {
			target, err := os.Stat(filepath.Join(dir, entry.Name()))
			entries[i].IsDir = err == nil && target.IsDir()
		}
	}
	return entries, err
}

// MkdirAll implements FS.
func (OS) MkdirAll(dir string) error { return os.MkdirAll(dir, 0o777) }

// Rename implements FS.
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements FS.
func (OS) Remove(path string) error { return os.RemoveAll(path) }

// SyncDir implements FS.
func (o OS) SyncDir(dir string) error { return use(o, dir, ReadOnly, File.Sync) }

// SetModTime implements FS.
func (OS) SetModTime(path string, t time.Time) error { return os.Chtimes(path, time.Time{}, t) }

// Space implements FS.
func (OS) Space(dir string) (Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	block := uint64(stat.Bsize)
	return Space{Total: int64(stat.Blocks * block), Usable: int64(stat.Bavail * block)}, nil
}

// OpenFileLimit returns how many descriptors the process may hold.
func OpenFileLimit() int {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 1024
	}
	return int(min(limit.Cur, 1<<20))
}

// held lists this process's locks. An fcntl lock does not exclude its own
// process, and closing any descriptor of the file drops it, so a second taker
// must be turned away before it opens the file.
var held struct {
	sync.Mutex
	locks []*osLock
}

type osLock struct {
	file *os.File
	info fs.FileInfo
}

// Lock implements FS.
func (OS) Lock(path string) (io.Closer, error) {
	held.Lock()
	defer held.Unlock()
	if info, err := os.Stat(path); err == nil {
		if slices.ContainsFunc(held.locks, func(l *osLock) bool { return os.SameFile(l.info, info) }) {
			return nil, ErrLocked
		}
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	lock := &osLock{file: f}
	if lock.info, err = f.Stat(); err == nil {
		err = unix.FcntlFlock(f.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	}
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		err = ErrLocked
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	held.locks = append(held.locks, lock)
	return lock, nil
}

func (l *osLock) Close() error {
	held.Lock()
	defer held.Unlock()
	held.locks = slices.DeleteFunc(held.locks, func(other *osLock) bool { return other == l })
	return l.file.Close()
}

type osFile struct {
	*os.File
	fd int
}

func (f *osFile) Send(socket uintptr, offset int64, n int) (int, error) {
	sent, err := unix.Sendfile(int(socket), f.fd, &offset, n)
	return max(sent, 0), err
}
