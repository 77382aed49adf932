package member

import (
	"errors"
	"sync/atomic"

	"klamm/zkstore"
)

// Features mirrors /feature. A cluster on ZooKeeper never finalizes a feature,
// so the epoch of that empty set is all there is to know.
type Features struct{ epoch atomic.Int64 }

// Epoch is -1 until a controller has written the znode.
func (f *Features) Epoch() int64 { return f.epoch.Load() }

// Load implements Mirror.
func (f *Features) Load(store *zkstore.Store) error {
	version, err := store.FeaturesVersion()
	if errors.Is(err, zkstore.ErrNoNode) {
		version, err = -1, nil
	}
	if err == nil {
		f.epoch.Store(int64(version))
	}
	return err
}

// Watch implements Mirror.
func (f *Features) Watch(store *zkstore.Store, changed func()) error {
	_, err := store.WatchFeatures(changed)
	return err
}

// Follow implements Mirror.
func (f *Features) Follow(store *zkstore.Store) error { return f.Load(store) }
