package embedded

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"klamm/zkstore/internal/tree"
)

// FuzzTreeFile puts one more entry into the file, whose pages are bbolt's
// business. If the tree then loads, every node in it can be found and deleted.
func FuzzTreeFile(f *testing.F) {
	node, err := json.Marshal(record{NextSequence: 1})
	require.NoError(f, err)
	head, err := json.Marshal(header{Format: fileFormat, Zxid: 7})
	require.NoError(f, err)
	f.Add("/a/b", node)
	f.Add("/missing/b", node)
	f.Add("b", node)
	f.Add(headerKey, head)

	db, err := bbolt.Open(filepath.Join(f.TempDir(), "tree"), 0o600, nil)
	require.NoError(f, err)
	f.Cleanup(func() { require.NoError(f, db.Close()) })
	f.Fuzz(func(t *testing.T, key string, value []byte) {
		tx, err := db.Begin(true)
		require.NoError(t, err)
		defer func() { require.NoError(t, tx.Rollback()) }()
		bucket, err := tx.CreateBucket([]byte(bucketName))
		require.NoError(t, errors.Join(err, bucket.Put([]byte(headerKey), head), bucket.Put([]byte("/a"), node)))
		loaded := newNodes()
		if bucket.Put([]byte(key), value) != nil {
			t.Skip("bbolt has no such keys")
		}
		if _, err := load(bucket, loaded); err != nil {
			return
		}
		removeBelow(t, loaded, "/")
		require.Len(t, loaded.records, 1, "a node cannot be reached from the root")
	})
}

func removeBelow(t *testing.T, n nodes, parent string) {
	for _, name := range n.childNames(parent) {
		path := tree.Join(parent, name)
		_, err := n.find(path)
		require.NoError(t, err)
		removeBelow(t, n, path)
		n.remove(path)
	}
}
