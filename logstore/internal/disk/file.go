package disk

import (
	"errors"
	"sync"

	"klamm/internal/logfile"
	"klamm/internal/vfs"
)

// ErrRetired is the answer of a file that is no longer part of its log.
var ErrRetired = errors.New("the file was deleted or replaced")

// File is one file of a segment. Its owner serialises calls that change it, and
// anyone may read at any time.
type File struct {
	folder *Folder

	mu       sync.Mutex
	name     logfile.Name
	handle   vfs.File // Nil while closed.
	users    int32
	missing  bool // Not on disk; the first use creates it.
	unsynced bool
	used     bool // Since the pool's last sweep.
	pooled   bool
	retired  bool
}

// File returns a file of the folder, without touching the disk.
func (f *Folder) File(name logfile.Name, exists bool) *File {
	return &File{folder: f, name: name, missing: !exists}
}

// Path returns where the file lies now.
func (f *File) Path() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.folder.Path(f.name.String())
}

// Exists reports whether the file has been created.
func (f *File) Exists() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.missing
}

// Pinned is a file that stays open until Release.
type Pinned struct {
	file   *File
	handle vfs.File
}

// Pin opens the file if need be, and keeps it open.
func (f *File) Pin() (Pinned, error) {
	f.mu.Lock()
	if err := f.open(); err != nil {
		f.mu.Unlock()
		return Pinned{}, err
	}
	pinned, admit := Pinned{f, f.handle}, !f.pooled
	f.users++
	f.used, f.pooled = true, true
	f.mu.Unlock()
	if admit {
		f.folder.pool.admit(f)
	}
	return pinned, nil
}

func (f *File) open() error {
	switch {
	case f.retired:
		return ErrRetired
	case f.handle != nil:
		return nil
	}
	mode := vfs.ReadWrite
	if f.missing {
		mode = vfs.Create
	}
	handle, err := f.folder.open(f.name.String(), mode)
	if err == nil {
		f.handle, f.missing = handle, false
	}
	return err
}

// Release undoes Pin. It does nothing to the zero value.
func (p Pinned) Release() { p.release(false) }

func (p Pinned) release(changed bool) {
	f := p.file
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unsynced = f.unsynced || changed
	if f.users--; f.retired {
		f.closeIfIdle()
	}
}

func (f *File) closeIfIdle() {
	if f.users == 0 && f.handle != nil {
		_ = f.handle.Close() // Only a sync says whether writes reached the disk.
		f.handle = nil
	}
}

// Rest closes the file for now, unless it is in use.
func (f *File) Rest() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closeIfIdle()
}

// evict reports whether the pool may forget the file.
func (f *File) evict() bool {
	if !f.mu.TryLock() { // Its holder may be waiting for a hung disk.
		return false
	}
	defer f.mu.Unlock()
	if !f.used {
		f.closeIfIdle()
	}
	f.used, f.pooled = false, f.handle != nil
	return !f.pooled
}

// Retire refuses new users, and closes the file after the last.
func (f *File) Retire() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.retired = true
	f.closeIfIdle()
}

// SetStage renames the file to another stage.
func (f *File) SetStage(stage logfile.Stage) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	renamed := f.name
	if renamed.Stage = stage; !f.missing && renamed != f.name {
		if err := f.folder.Rename(f.folder.Path(f.name.String()), f.folder.Path(renamed.String())); err != nil {
			return err
		}
	}
	f.name = renamed
	return nil
}

// call runs one system call on the open file.
func (f *File) call(changes bool, do func(vfs.File) error) error {
	pinned, err := f.Pin()
	if err != nil {
		return err
	}
	defer pinned.release(changes)
	return pinned.call(do)
}

func (p Pinned) call(do func(vfs.File) error) error { return p.callAs(access, do) }

func (p Pinned) callAs(kind callKind, do func(vfs.File) error) error {
	held, err := p.file.folder.enter(kind)
	if err != nil {
		return err
	}
	defer p.file.folder.leave(held, kind)
	return do(p.handle)
}

// Create makes the file if it is missing.
func (f *File) Create() error {
	if f.Exists() {
		return nil
	}
	defer f.Rest()
	return f.call(false, func(vfs.File) error { return nil })
}

// Size asks the disk for the file's size.
func (f *File) Size() (int64, error) {
	if !f.Exists() {
		return 0, nil
	}
	info, err := f.folder.Stat(f.Path())
	return info.Size, err
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(b []byte, position int64) (n int, err error) {
	err = f.call(false, func(h vfs.File) (err error) {
		n, err = h.ReadAt(b, position)
		return err
	})
	return n, err
}

// Write writes all of b.
func (f *File) Write(b []byte, position int64) error {
	return f.call(true, func(h vfs.File) error {
		_, err := h.WriteAt(b, position)
		return err
	})
}

// Truncate cuts the file.
func (f *File) Truncate(size int64) error {
	return f.call(true, func(h vfs.File) error { return h.Truncate(size) })
}

// Preallocate reserves disk blocks for the file to grow into.
func (f *File) Preallocate(size int64) error {
	return f.call(false, func(h vfs.File) error {
		h.Preallocate(size)
		return nil
	})
}

// MarkUnsynced says that an earlier process may have left writes unsynced.
func (f *File) MarkUnsynced() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unsynced = !f.missing
}

// Sync makes the writes so far durable, and costs nothing if there are none.
func (f *File) Sync() error {
	f.mu.Lock()
	unsynced := f.unsynced
	f.unsynced = false
	f.mu.Unlock()
	if !unsynced {
		return nil
	}
	pinned, err := f.Pin()
	if err == nil {
		err = pinned.callAs(syncing, vfs.File.Sync)
		pinned.Release()
	}
	if err != nil {
		f.MarkUnsynced()
	}
	return err
}

// Read fills b, or gives io.EOF if the file has been cut short of that.
func (p Pinned) Read(b []byte, position int64) error {
	return p.call(func(h vfs.File) error {
		_, err := h.ReadAt(b, position)
		return err
	})
}
