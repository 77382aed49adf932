package vfs

import (
	"io"
	"io/fs"
	"slices"
	"syscall"
)

type memLock struct {
	fs   *Mem
	node *node
}

func (l *memLock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	delete(l.fs.locks, l.node)
	return nil
}

type memFile struct {
	fs       *Mem
	node     *node
	path     string // As it was opened.
	readOnly bool
	closed   bool
}

func (f *memFile) do(name string, changes bool, run func() error) error {
	return f.fs.do(Op{name, f.path, changes}, func() error {
		if f.closed || changes && f.readOnly {
			return syscall.EBADF
		}
		return run()
	})
}

func (f *memFile) change(w write) {
	f.node.data, f.node.writes, f.node.modTime = w.apply(f.node.data), append(f.node.writes, w), f.fs.now()
}

func (f *memFile) ReadAt(b []byte, position int64) (n int, err error) {
	err = f.do("read", false, func() error {
		n = copy(b, f.node.data[min(int(position), len(f.node.data)):])
		return nil
	})
	if err == nil && n < len(b) {
		err = io.EOF
	}
	return n, err
}

func (f *memFile) WriteAt(b []byte, position int64) (n int, err error) {
	err = f.do("write", true, func() error {
		room := f.fs.space(f.path).Usable + int64(len(f.node.data)) - position
		if n = int(max(0, min(int64(len(b)), room))); n > 0 {
			f.change(write{position, slices.Clone(b[:n])})
		}
		if n < len(b) {
			return syscall.ENOSPC
		}
		return nil
	})
	return n, err
}

func (f *memFile) Truncate(size int64) error {
	return f.do("truncate", true, func() error {
		f.change(write{position: size})
		return nil
	})
}

func (f *memFile) Sync() error {
	return f.do("sync", true, func() error {
		f.node.sync()
		return nil
	})
}

func (f *memFile) Preallocate(int64) { _ = f.do("preallocate", false, func() error { return nil }) }

func (f *memFile) Send(socket uintptr, position int64, n int) (sent int, err error) {
	err = f.do("sendfile", false, func() (err error) {
		rest := f.node.data[min(int(position), len(f.node.data)):]
		sent, err = syscall.Write(int(socket), rest[:min(n, len(rest))])
		return err
	})
	return max(sent, 0), err
}

func (f *memFile) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed {
		return fs.ErrClosed
	}
	f.closed = true
	f.fs.open--
	return nil
}
