package vfs

import (
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// SyncAll implements FS. macOS has no call for it.
func (o OS) SyncAll(dir string) error {
	return filepath.WalkDir(dir+"/", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Base(path) == ".lock" { // Closing that would drop its lock.
			return err
		}
		return use(o, path, ReadOnly, File.Sync)
	})
}

func (f *osFile) Preallocate(size int64) {
	// It is a hint: a disk that cannot take it still takes writes.
	_ = unix.FcntlFstore(uintptr(f.fd), unix.F_PREALLOCATE,
		&unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: size})
}

// Boot implements FS.
func (OS) Boot() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}
