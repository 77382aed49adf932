package zkstore

import (
	"errors"

	"klamm/zkstore/internal/tree"
)

// FeaturesVersion returns the version of /feature, which clients know as the
// epoch of the finalized features. It gives ErrNoNode before the first controller.
func (s *Store) FeaturesVersion() (Version, error) {
	node, err := s.get(featurePath)
	return node.Stat.Version, err
}

// WatchFeatures reports every change to /feature.
func (s *Store) WatchFeatures(changed func()) (cancel func(), err error) {
	return s.watch(featurePath, tree.WatchData, changed)
}

type featureJSON struct {
	Version  int                 `json:"version"`
	Status   int                 `json:"status"`
	Features map[string]struct{} `json:"features"`
}

const featuresEnabled = 1

// EnsureFeatures makes /feature say that versioning is enabled and nothing is
// finalized, as a controller in ZooKeeper mode does. An enabled node is left
// alone. One that cannot be parsed is replaced, since Java brokers exit on it.
func (f *Fence) EnsureFeatures(version int) error {
	enabled := encode(featureJSON{Version: version, Status: featuresEnabled, Features: map[string]struct{}{}})
	return untilNoRace(func() error {
		node, err := f.store.get(featurePath)
		if errors.Is(err, ErrNoNode) {
			_, err = f.commit(tree.Create(featurePath, enabled, tree.Persistent))
			return ignoring(ErrExists, err)
		}
		if err != nil {
			return err
		}
		if shape, err := decode[featureJSON](node); err == nil && shape.Status == featuresEnabled {
			return nil
		}
		_, err = f.commit(tree.Set(featurePath, enabled, node.Stat.Version))
		return err
	})
}
