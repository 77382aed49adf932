package vfs

import "golang.org/x/sys/unix"

func (f *osFile) Preallocate(size int64) {
	// It is a hint: a disk that cannot take it still takes writes.
	_ = unix.Fallocate(f.fd, unix.FALLOC_FL_KEEP_SIZE, 0, size)
}
