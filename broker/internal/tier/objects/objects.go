// Package objects is an object store as tiered storage sees it: an S3 bucket or
// a directory. Each key is written once, so no store has to be more than
// consistent for a read after a write.
package objects

import (
	"context"
	"errors"
	"io"
	"iter"

	"klamm/config"
)

// Store holds objects under keys with slashes. It is safe for concurrent use.
type Store interface {
	// Put returns nil only if the object is durable. After an error it may exist,
	// whole or in part, or may yet appear.
	Put(ctx context.Context, key string, content io.Reader, size int64, crc32c uint32) error
	// Read fills dst from a position in an object.
	Read(ctx context.Context, key string, position int64, dst []byte) error
	// List yields the keys at any depth in a folder, whose name ends in a slash.
	List(ctx context.Context, folder string) iter.Seq2[string, error]
	// Delete takes a missing object for deleted.
	Delete(ctx context.Context, key string) error
}

// ErrMissing says that the store works, and lacks the object or that part of it.
var ErrMissing = errors.New("it is missing or cut short")

// Open returns the store that the settings name, or nil. It contacts nothing.
func Open(settings *config.Tiering) (Store, error) {
	switch {
	case settings.Store == nil:
		return nil, nil
	case settings.Store.Scheme == "file":
		return newDirectory(settings.Store.Path), nil
	}
	return openS3(settings.Store, settings.S3)
}
