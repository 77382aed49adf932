package zkstore

import (
	"errors"
	"fmt"
	"math"

	"klamm/kafka"
	"klamm/zkstore/internal/tree"
)

type clusterIDJSON struct {
	Version string `json:"version"` // Quoted, unlike every other znode's.
	ID      string `json:"id"`
}

// ClusterID returns the cluster's id, or ErrNoNode if it has none yet.
func (s *Store) ClusterID() (string, error) {
	return readOne(s, clusterIDPath, func(node tree.Node) (string, error) {
		shape, err := decode[struct{ ID string }](node)
		if err == nil && shape.ID == "" {
			err = errors.New(`it has no "id"`)
		}
		return shape.ID, err
	})
}

// CreateClusterID gives the cluster the proposed id unless it has one, and
// returns the id in force.
func (s *Store) CreateClusterID(proposed string) (string, error) {
	if err := s.ensure(clusterPath, nil); err != nil {
		return "", err
	}
	if err := s.ensure(clusterIDPath, encode(clusterIDJSON{Version: "1", ID: proposed})); err != nil {
		return "", err
	}
	return s.ClusterID()
}

// GenerateBrokerID returns an id above reservedMax that no broker has been given.
func (s *Store) GenerateBrokerID(reservedMax kafka.BrokerID) (kafka.BrokerID, error) {
	results, err := s.commit(tree.Set(brokerSequencePath, []byte{}, AnyVersion))
	if err != nil {
		return kafka.NoBroker, err
	}
	id := int64(reservedMax) + int64(results[0].Stat.Version)
	if id > math.MaxInt32 {
		return kafka.NoBroker, fmt.Errorf("no broker id is left above reserved.broker.max.id=%d", reservedMax)
	}
	return kafka.BrokerID(id), nil
}
