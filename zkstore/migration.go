package zkstore

import "klamm/zkstore/internal/tree"

const migrationPath = "/migration"

// ClaimedByKRaft reports whether a KRaft controller has begun to take the cluster
// over. It leaves two marks, which stay when the migration is complete.
func (s *Store) ClaimedByKRaft() (bool, error) {
	// An empty znode is no mark: zookeeper-security-migration.sh creates one.
	if node, err := s.get(migrationPath); ignoring(ErrNoNode, err) != nil || len(node.Data) > 0 {
		return err == nil, err
	}
	claimed, err := readOne(s, controllerPath, func(node tree.Node) (bool, error) {
		shape, err := decode[controllerJSON](node)
		return err == nil && shape.KRaftEpoch > 0, nil // The election deals with a garbled znode.
	})
	return claimed, ignoring(ErrNoNode, err)
}
