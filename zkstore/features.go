package zkstore

import "klamm/zkstore/internal/tree"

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
