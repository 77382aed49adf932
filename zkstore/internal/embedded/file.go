package embedded

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"klamm/zkstore/internal/tree"
)

// The file is a bbolt database with one bucket. The header is under headerKey,
// and each persistent node under its path, both as JSON. Ephemeral nodes are
// left out: their sessions end with the process.
const (
	fileFormat = 1
	bucketName = "znodes"
	headerKey  = "header"
)

type header struct {
	Format int
	Zxid   tree.Zxid // Kept so that broker epochs go on rising after a restart.
}

type file struct{ db *bbolt.DB }

// openFile locks the file and loads its nodes.
func openFile(path string, into nodes) (*file, tree.Zxid, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, 0, err
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Millisecond})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, 0, errors.New("another process has it open; stop that one, or use another directory")
	}
	if err != nil {
		return nil, 0, err
	}
	var zxid tree.Zxid
	err = db.View(func(tx *bbolt.Tx) (err error) {
		zxid, err = load(tx.Bucket([]byte(bucketName)), into)
		return err
	})
	if err == nil {
		err = syncDirectory(filepath.Dir(path))
	}
	if err != nil {
		return nil, 0, errors.Join(err, db.Close())
	}
	return &file{db}, zxid, nil
}

// syncDirectory makes a new file's name durable.
func syncDirectory(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func load(bucket *bbolt.Bucket, into nodes) (tree.Zxid, error) {
	if bucket == nil {
		return 0, nil
	}
	var head header
	if err := json.Unmarshal(bucket.Get([]byte(headerKey)), &head); err != nil {
		return 0, fmt.Errorf("its header is damaged: %w", err)
	}
	if head.Format != fileFormat {
		return 0, fmt.Errorf("it has format %d, and this version of Klamm reads format %d", head.Format, fileFormat)
	}
	return head.Zxid, bucket.ForEach(func(key, value []byte) error {
		if string(key) == headerKey {
			return nil
		}
		var r record
		if err := errors.Join(json.Unmarshal(value, &r), tree.CheckPath(string(key))); err != nil {
			return fmt.Errorf("node %q is damaged: %w", key, err)
		}
		// The keys are sorted, so a parent comes first.
		parent, _ := tree.Split(string(key))
		if _, err := into.find(parent); err != nil {
			return fmt.Errorf("the parent of node %q: %w", key, err)
		}
		into.put(string(key), r)
		return nil
	})
}

// save writes the given paths in one synced transaction.
func (f *file) save(from nodes, paths map[string]struct{}, zxid tree.Zxid) error {
	return f.db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte(bucketName))
		if err != nil {
			return err
		}
		for path := range paths {
			if r, ok := from.records[path]; ok && r.Stat.EphemeralOwner == 0 {
				err = putJSON(bucket, path, r)
			} else {
				err = bucket.Delete([]byte(path))
			}
			if err != nil {
				return err
			}
		}
		return putJSON(bucket, headerKey, header{Format: fileFormat, Zxid: zxid})
	})
}

func putJSON[T header | record](bucket *bbolt.Bucket, key string, value T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put([]byte(key), encoded)
}

func (f *file) close() error { return f.db.Close() }
