// Package vfs is the file system as the log store sees it: the real one, and
// one in memory that can crash, fail and fill up.
//
// Both promise only what POSIX does. A file's bytes survive a power cut once
// the file is synced, and its name once its directory is synced.
package vfs

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"
)

// FS is a tree of files. Its errors match those of package os under errors.Is.
type FS interface {
	Open(path string, mode Mode) (File, error)
	Stat(path string) (Info, error)
	// List returns a directory's entries in order of name.
	List(dir string) ([]Entry, error)
	MkdirAll(dir string) error
	Rename(from, to string) error
	// Remove removes a file or a whole tree. A missing one is no error.
	Remove(path string) error
	SyncDir(dir string) error
	// SyncAll syncs every file and name under dir, and perhaps others.
	SyncAll(dir string) error
	SetModTime(path string, t time.Time) error
	// Lock takes the lock that Java's FileChannel.tryLock takes, creating the
	// file if need be. It gives ErrLocked if this process or another holds it.
	Lock(path string) (io.Closer, error)
	Space(dir string) (Space, error)
	// Boot names this run of the system, for which unsynced writes last. It is
	// empty if the system does not say.
	Boot() string
}

// File is an open file. It has no position, so any number may use it at once,
// but none while it is being closed.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
	// Preallocate asks for disk blocks ahead of the writes, where the system
	// can do that without changing the file's size.
	Preallocate(size int64)
	// Send makes one attempt to copy up to n bytes to a non-blocking socket.
	// It may send some and also give syscall.EAGAIN. Past the end it sends 0.
	Send(socket uintptr, offset int64, n int) (int, error)
}

// Mode says how to open a file.
type Mode int

// The ways to open a file.
const (
	ReadOnly  Mode = iota
	ReadWrite      // The file must exist.
	Create         // As ReadWrite, but the file is made, or emptied if it exists.
)

// Entry is a name in a directory.
type Entry struct {
	Name  string
	IsDir bool
}

// Info describes a file.
type Info struct {
	Size    int64
	ModTime time.Time
}

// Space is the size of a disk and how much of it this user may still fill.
type Space struct {
	Total, Usable int64
}

// ErrLocked says that another holds a lock.
var ErrLocked = errors.New("the file is locked")

// IsSyncFailure reports whether err came from a sync. The system may then have
// dropped the unwritten pages, so a second sync would succeed and mean nothing.
func IsSyncFailure(err error) bool {
	failure, ok := errors.AsType[*fs.PathError](err)
	return ok && failure.Op == "sync"
}

// ReadFile returns a file's content.
func ReadFile(fsys FS, path string) ([]byte, error) {
	info, err := fsys.Stat(path)
	if err != nil {
		return nil, err
	}
	content := make([]byte, info.Size)
	err = use(fsys, path, ReadOnly, func(f File) error {
		_, err := f.ReadAt(content, 0)
		return err
	})
	return content, err
}

// WriteFile writes a file in place and does not sync it.
func WriteFile(fsys FS, path string, content []byte) error {
	return use(fsys, path, Create, func(f File) error {
		_, err := f.WriteAt(content, 0)
		return err
	})
}

// SyncFile syncs a file that is not open.
func SyncFile(fsys FS, path string) error { return use(fsys, path, ReadWrite, File.Sync) }

// Temporary ends the name of a file that is to replace another.
const Temporary = ".tmp"

// Replace gives a file new content, so that a crash leaves the old or the new.
// The new is certain only once the directory is synced.
func Replace(fsys FS, path string, content []byte) error {
	temporary := path + Temporary
	err := use(fsys, temporary, Create, func(f File) error {
		if _, err := f.WriteAt(content, 0); err != nil {
			return err
		}
		return f.Sync()
	})
	if err != nil {
		return err
	}
	return fsys.Rename(temporary, path)
}

// ReplaceDurably is Replace and a sync of the directory.
func ReplaceDurably(fsys FS, path string, content []byte) error {
	if err := Replace(fsys, path, content); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

func use(fsys FS, path string, mode Mode, do func(File) error) error {
	f, err := fsys.Open(path, mode)
	if err != nil {
		return err
	}
	return errors.Join(do(f), f.Close())
}

// OutOfSpace reports whether an operation failed, and lost nothing, for want of space.
func OutOfSpace(err error) bool {
	return (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) && !IsSyncFailure(err)
}

// OutOfDescriptors reports whether a file could not be opened for want of a descriptor.
func OutOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
