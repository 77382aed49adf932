package vfs

import "golang.org/x/sys/unix"

func (f *osFile) Preallocate(size int64) {
	// It is a hint: a disk that cannot take it still takes writes.
	_ = unix.FcntlFstore(uintptr(f.fd), unix.F_PREALLOCATE,
		&unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: size})
}
