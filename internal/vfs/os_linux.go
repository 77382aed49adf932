package vfs

import (
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// SyncAll implements FS.
func (o OS) SyncAll(dir string) error {
	return use(o, dir, ReadOnly, func(f File) error {
		if err := unix.Syncfs(f.(*osFile).fd); err != nil {
			return &fs.PathError{Op: "sync", Path: dir, Err: err}
		}
		return nil
	})
}

func (f *osFile) Preallocate(size int64) {
	// It is a hint: a disk that cannot take it still takes writes.
	_ = unix.Fallocate(f.fd, unix.FALLOC_FL_KEEP_SIZE, 0, size)
}

// Boot implements FS.
func (OS) Boot() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}
