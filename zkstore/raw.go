package zkstore

import "klamm/zkstore/internal/tree"

// Raw reads and writes znodes as plain bytes, as an operator's shell does.
type Raw struct {
	store *Store
}

// Raw returns untyped access within the store's session.
func (s *Store) Raw() Raw { return Raw{s} }

// Node is a znode's data, nil if null, and its Stat.
type Node = tree.Node

// Stat is what ZooKeeper records about a znode.
type Stat = tree.Stat

// Mode says what kind of znode to create.
type Mode = tree.Mode

// Ephemeral and Sequential can be combined.
const (
	Persistent = tree.Persistent
	Ephemeral  = tree.Ephemeral
	Sequential = tree.Sequential
)

// Get reads a znode.
func (r Raw) Get(path string) (Node, error) { return r.store.get(path) }

// Children lists a znode's children, sorted.
func (r Raw) Children(path string) ([]string, error) {
	listing := r.store.session.Children(path)[0]
	return listing.Names, atPath(path, listing.Err)
}

// Create makes a znode and returns its path.
func (r Raw) Create(path string, data []byte, mode Mode) (string, error) {
	result, err := r.write(tree.Create(path, data, mode))
	return result.Path, err
}

// Set replaces the data of a znode that is at the version.
func (r Raw) Set(path string, data []byte, version Version) (Stat, error) {
	result, err := r.write(tree.Set(path, data, version))
	return result.Stat, err
}

// Delete removes a childless znode that is at the version.
func (r Raw) Delete(path string, version Version) error {
	_, err := r.write(tree.Delete(path, version))
	return err
}

// DeleteAll removes a znode and all below it.
func (r Raw) DeleteAll(path string) error {
	if _, err := r.Get(path); err != nil {
		return err
	}
	return writer{store: r.store}.deleteTrees([]string{path})
}

// write never sends twice, for it cannot know what is safe to repeat: a second
// delete of /controller would depose the successor.
func (r Raw) write(op tree.Op) (tree.Result, error) {
	outcome := r.store.session.Commit(tree.Txn{op})[0]
	if outcome.Err != nil {
		return tree.Result{}, atPath(op.Path, outcome.Err)
	}
	return outcome.Results[0], nil
}

// Watch reports a znode's creation, rewriting and deletion.
func (r Raw) Watch(path string, changed func()) (cancel func(), err error) {
	return r.store.watch(path, tree.WatchData, changed)
}
