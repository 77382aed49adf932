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

// ProducerIDBlock is a range of producer ids that one broker may hand out.
type ProducerIDBlock struct {
	First kafka.ProducerID
	Count int32
}

const producerIDBlockSize = 1000

type producerIDBlockJSON struct {
	Version int              `json:"version"`
	Broker  kafka.BrokerID   `json:"broker"`
	Start   kafka.ProducerID `json:"block_start,string"`
	End     kafka.ProducerID `json:"block_end,string"`
}

// AllocateProducerIDs reserves the next block of producer ids for a broker.
func (f *Fence) AllocateProducerIDs(broker kafka.BrokerID) (ProducerIDBlock, error) {
	return f.allocateProducerIDs(broker)
}

// AllocateProducerIDs is for a broker whose controller may be too old to do so.
// The write is conditional, so the two ways never give out the same block.
func (s *Store) AllocateProducerIDs(broker kafka.BrokerID) (ProducerIDBlock, error) {
	return writer{store: s}.allocateProducerIDs(broker)
}

func (w writer) allocateProducerIDs(broker kafka.BrokerID) (ProducerIDBlock, error) {
	var next producerIDBlockJSON
	err := untilNoRace(func() error {
		var version Version
		first, err := readOne(w.store, producerIDBlockPath, func(node tree.Node) (kafka.ProducerID, error) {
			version = node.Stat.Version
			return firstFreeProducerID(node)
		})
		if err != nil {
			return err
		}
		next = producerIDBlockJSON{Version: 1, Broker: broker, Start: first, End: first + producerIDBlockSize - 1}
		_, err = w.commit(tree.Set(producerIDBlockPath, encode(next), version))
		return err
	})
	if err != nil {
		return ProducerIDBlock{}, err
	}
	return ProducerIDBlock{First: next.Start, Count: producerIDBlockSize}, nil
}

func firstFreeProducerID(node tree.Node) (kafka.ProducerID, error) {
	if len(node.Data) == 0 {
		return 0, nil
	}
	last, err := decode[producerIDBlockJSON](node)
	switch {
	case err != nil:
		return 0, err
	case last.End <= 0:
		return 0, errors.New(`it has no positive "block_end"`)
	case last.End > math.MaxInt64-producerIDBlockSize:
		return 0, errors.New("the producer ids are used up")
	}
	return last.End + 1, nil
}
