package zkstore

import (
	"encoding/json"
	"errors"

	"klamm/zkstore/internal/tree"
)

func (s *Store) get(path string) (tree.Node, error) {
	read := s.session.Get(path)[0]
	return read.Node, atPath(path, read.Err)
}

// list gives a znode's children, sorted. A missing znode has none.
func (s *Store) list(path string) ([]string, error) {
	listing := s.session.Children(path)[0]
	return listing.Names, atPath(path, ignoring(ErrNoNode, listing.Err))
}

// listEach is list for many znodes at once.
func (s *Store) listEach(paths []string) ([][]string, error) {
	names := make([][]string, len(paths))
	for i, listing := range s.session.Children(paths...) {
		if err := ignoring(ErrNoNode, listing.Err); err != nil {
			return nil, atPath(paths[i], err)
		}
		names[i] = listing.Names
	}
	return names, nil
}

func (s *Store) watch(path string, kind tree.WatchKind, changed func()) (cancel func(), err error) {
	cancel, err = s.session.Watch(path, kind, changed)
	return cancel, atPath(path, err)
}

// readOne reads and parses a znode that is expected to exist.
func readOne[T any](s *Store, path string, parse func(tree.Node) (T, error)) (T, error) {
	var none T
	node, err := s.get(path)
	if err != nil {
		return none, err
	}
	value, err := parse(node)
	if err != nil {
		return none, &BadNodeError{Path: path, Version: node.Stat.Version, Err: err}
	}
	return value, nil
}

// readEach reads the znode of every key at once, and hands those that exist to
// parse in the order of the keys. It returns the ones that parse refused.
func readEach[Key any](
	s *Store, keys []Key, pathOf func(Key) string, parse func(Key, tree.Node) error,
) ([]*BadNodeError, error) {
	paths := mapSlice(keys, pathOf)
	var skipped []*BadNodeError
	for i, read := range s.session.Get(paths...) {
		if errors.Is(read.Err, ErrNoNode) {
			continue
		}
		if read.Err != nil {
			return nil, atPath(paths[i], read.Err)
		}
		if err := parse(keys[i], read.Node); err != nil {
			skipped = append(skipped, &BadNodeError{Path: paths[i], Version: read.Stat.Version, Err: err})
		}
	}
	return skipped, nil
}

func mapSlice[From, To any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i, each := range from {
		to[i] = convert(each)
	}
	return to
}

// encode writes one of this package's JSON shapes. Java's reader fails on null
// for a list or a map, so those must not be nil.
func encode[Shape any](shape Shape) []byte {
	data, err := json.Marshal(shape)
	if err != nil {
		panic(err) // The shapes hold only strings, numbers, lists and maps.
	}
	return data
}

func decode[Shape any](node tree.Node) (Shape, error) {
	var shape Shape
	err := json.Unmarshal(node.Data, &shape)
	return shape, err
}
