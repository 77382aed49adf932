package objects

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"sync"

	"klamm/internal/vfs"
)

const (
	// maxCalls bounds the threads that a hung mount can hold.
	maxCalls = 128
	// readStep is how much of a file is read at a time.
	readStep = 256 << 10
)

// directory keeps objects as files. It never makes its own root: a missing one
// may be a file system that is not mounted.
type directory struct {
	path  string
	calls chan struct{} // Has an element for each call that is running.
}

func newDirectory(path string) directory { return directory{path, make(chan struct{}, maxCalls)} }

// within runs use on another goroutine, and leaves that behind if ctx ends
// first: nothing can interrupt a call to a hung mount.
func (d directory) within(ctx context.Context, use func(*os.Root) error) error {
	select {
	case d.calls <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	done := make(chan error, 1)
	go func() {
		root, err := os.OpenRoot(d.path)
		if err == nil {
			err = errors.Join(use(root), root.Close())
		}
		<-d.calls
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// loan lends a caller's reader or buffer to a call that may be left behind.
type loan struct {
	mu    sync.Mutex
	ended bool
	move  func([]byte) (int, error)
}

func (l *loan) Read(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return 0, context.Canceled
	}
	return l.move(b)
}

func (l *loan) Write(b []byte) (int, error) { return l.Read(b) }

func (l *loan) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
}

func (d directory) Put(ctx context.Context, key string, content io.Reader, size int64, _ uint32) error {
	source := &loan{move: content.Read}
	defer source.end()
	return d.within(ctx, func(root *os.Root) error {
		if err := root.MkdirAll(path.Dir(key), 0o777); err != nil {
			return err
		}
		file, err := root.Create(key)
		if err != nil {
			return err
		}
		_, err = io.CopyN(file, source, size)
		err = errors.Join(err, file.Sync(), file.Close())
		for name := key; err == nil && name != "."; name = path.Dir(name) {
			err = vfs.OS{}.SyncDir(path.Join(d.path, path.Dir(name)))
		}
		return err
	})
}

func (d directory) Read(ctx context.Context, key string, position int64, dst []byte) error {
	size := int64(len(dst))
	sink := &loan{move: func(b []byte) (int, error) {
		dst = dst[copy(dst, b):]
		return len(b), nil
	}}
	defer sink.end()
	return d.within(ctx, func(root *os.Root) error {
		file, err := root.Open(key)
		var copied int64
		if err == nil {
			copied, err = io.CopyBuffer(sink, io.NewSectionReader(file, position, size), make([]byte, min(size+1, readStep)))
			err = errors.Join(err, file.Close())
		}
		if errors.Is(err, fs.ErrNotExist) || err == nil && copied < size {
			return ErrMissing
		}
		return err
	})
}

func (d directory) List(ctx context.Context, folder string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		var keys []string
		err := d.within(ctx, func(root *os.Root) error {
			return fs.WalkDir(root.FS(), path.Clean(folder), func(key string, entry fs.DirEntry, err error) error {
				switch {
				case errors.Is(err, fs.ErrNotExist):
					return nil
				case err == nil && !entry.IsDir():
					keys = append(keys, key)
				}
				return err
			})
		})
		if err != nil {
			yield("", err)
			return
		}
		for _, key := range keys {
			if !yield(key, nil) {
				return
			}
		}
	}
}

func (d directory) Delete(ctx context.Context, key string) error {
	return d.within(ctx, func(root *os.Root) error {
		if err := root.Remove(key); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// Folders go as they become empty. The first two are shared by all topics.
		folder := path.Dir(key)
		for path.Dir(path.Dir(folder)) != "." && root.Remove(folder) == nil {
			folder = path.Dir(folder)
		}
		return nil
	})
}
