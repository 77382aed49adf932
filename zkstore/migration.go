package zkstore

import (
	"errors"

	"klamm/zkstore/internal/tree"
)

const migrationPath = "/migration"

// ClaimedByKRaft reports whether a KRaft controller has begun to take the cluster
// over. It leaves two marks, which stay when the migration is complete.
func (s *Store) ClaimedByKRaft() (bool, error) {
	if _, err := s.get(migrationPath); !errors.Is(err, ErrNoNode) {
		return err == nil, err
	}
	claimed, err := readOne(s, controllerPath, func(node tree.Node) (bool, error) {
		shape, err := decode[controllerJSON](node)
		return err == nil && shape.KRaftEpoch > 0, nil // The election deals with a garbled znode.
	})
	return claimed, ignoring(ErrNoNode, err)
}
