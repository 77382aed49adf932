package txn

import (
	"errors"
	"math"
	"time"

	"klamm/internal/coordrecord"
	"klamm/kafka"
)

// lastEpoch is the highest that a producer is given. One more is kept in hand,
// to fence it with.
const lastEpoch = math.MaxInt16 - 1

// ErrNeedsProducerID asks for Init to be called again with a fresh id. Getting
// one may take the network, which a machine cannot wait for.
var ErrNeedsProducerID = errors.New("a new producer id is needed")

// InitRequest asks for a new instance of a transactional producer.
type InitRequest struct {
	ID      string
	Timeout time.Duration
	// Current is NoProducer from a producer that is starting. One that recovers
	// from an error says who it is, so that it cannot fence its own successor.
	Current kafka.Producer
	// Fresh is an unused producer id, or NoProducerID.
	Fresh kafka.ProducerID
}

// Init gives an id its next epoch, which fences every earlier instance. If one
// has left a transaction open, that is aborted and the client must ask again.
// If Init returns an error, reply is not called.
func (m *Machine) Init(now time.Time, request InitRequest, reply func(kafka.Producer, error)) error {
	if m.ids[request.ID] == nil {
		if request.Fresh == kafka.NoProducerID {
			return ErrNeedsProducerID
		}
		m.transaction(request.ID).Transaction = coordrecord.Transaction{
			Producer: kafka.Producer{ID: request.Fresh, Epoch: NoProducer.Epoch},
			Timeout:  request.Timeout, Updated: kafka.TimestampOf(now), Started: kafka.NoTimestamp,
		}
	}
	t := m.ids[request.ID]
	// An id without an epoch is new or had expired, so anyone may have it.
	recovering := request.Current != NoProducer && t.Producer.Epoch != NoProducer.Epoch
	repeated := recovering && request.Current == t.replaced
	switch {
	case t.storing:
		return kafka.ConcurrentTransactions
	case recovering && !repeated && request.Current != t.Producer:
		return kafka.ProducerFenced
	case t.deciding():
		return kafka.ConcurrentTransactions
	case t.State == ongoing && repeated:
		return kafka.ProducerFenced // The answer did arrive, for its epoch is in use.
	case t.State == ongoing:
		m.fence(now, t, request.Current, func(err error) {
			if err == nil {
				err = kafka.ConcurrentTransactions
			}
			reply(NoProducer, err)
		})
		return nil
	}

	next := coordrecord.Transaction{Producer: t.Producer, Timeout: request.Timeout, State: empty, Started: kafka.NoTimestamp}
	switch {
	case repeated && t.Producer.Epoch <= lastEpoch:
	case t.Producer.Epoch < lastEpoch:
		next.Producer.Epoch++
	case request.Fresh == kafka.NoProducerID:
		return ErrNeedsProducerID
	default:
		next.Producer = kafka.Producer{ID: request.Fresh}
	}
	m.store(now, t, next, request.Current, func(err error) { reply(next.Producer, err) })
	return nil
}

// fence aborts an open transaction under a higher epoch. The markers carry that
// to the partitions, which then refuse the old instance too.
func (m *Machine) fence(now time.Time, t *transaction, askedBy kafka.Producer, reply Reply) {
	next := t.Transaction
	next.State, next.Producer.Epoch = prepareAbort, min(t.Producer.Epoch, lastEpoch)+1
	m.store(now, t, next, askedBy, reply)
}
