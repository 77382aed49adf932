package objects

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"

	"klamm/internal/vfs"
)

// directory keeps objects as files. It never makes its own root: a missing one
// may be a file system that is not mounted.
type directory string

func (d directory) within(use func(*os.Root) error) error {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return err
	}
	return errors.Join(use(root), root.Close())
}

func (d directory) Put(_ context.Context, key string, content io.Reader, size int64, _ uint32) error {
	return d.within(func(root *os.Root) error {
		if err := root.MkdirAll(path.Dir(key), 0o777); err != nil {
			return err
		}
		file, err := root.Create(key)
		if err != nil {
			return err
		}
		_, err = io.CopyN(file, content, size)
		err = errors.Join(err, file.Sync(), file.Close())
		for name := key; err == nil && name != "."; name = path.Dir(name) {
			err = vfs.OS{}.SyncDir(path.Join(string(d), path.Dir(name)))
		}
		return err
	})
}

func (d directory) Read(_ context.Context, key string, position int64, dst []byte) error {
	return d.within(func(root *os.Root) error {
		file, err := root.Open(key)
		if err == nil {
			_, err = file.ReadAt(dst, position)
			err = errors.Join(err, file.Close())
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) {
			return ErrMissing
		}
		return err
	})
}

func (d directory) List(_ context.Context, folder string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		err := d.within(func(root *os.Root) error {
			return fs.WalkDir(root.FS(), path.Clean(folder), func(key string, entry fs.DirEntry, err error) error {
				switch {
				case errors.Is(err, fs.ErrNotExist):
					return nil
				case err == nil && !entry.IsDir() && !yield(key, nil):
					return fs.SkipAll
				}
				return err
			})
		})
		if err != nil {
			yield("", err)
		}
	}
}

func (d directory) Delete(_ context.Context, key string) error {
	return d.within(func(root *os.Root) error {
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
