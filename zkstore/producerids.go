package zkstore

import (
	"errors"
	"math"

	"klamm/kafka"
	"klamm/zkstore/internal/tree"
)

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
