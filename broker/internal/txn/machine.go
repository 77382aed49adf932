// Package txn is the transaction coordinator, and a partition leader's way of
// asking one. A transaction is a two-phase commit whose log is
// __transaction_state:
//
//	Empty → Ongoing → PrepareCommit → CompleteCommit → Ongoing → ...
//	                ↘ PrepareAbort  → CompleteAbort  ↗
//
// Three rules make it atomic:
//
//   - A step takes effect only when the replicas have its record, and an id
//     takes one step at a time.
//   - A Prepare record is the decision. Whoever finds one sends its marker to
//     every partition until each has it, and only then writes Complete.
//   - A partition takes a producer's records only while the coordinator lists it
//     (KIP-890), so none is left without a marker.
//
// Nothing here starts a goroutine or reads a clock.
package txn

import (
	"cmp"
	"slices"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/coordinator"
	"klamm/config"
	"klamm/internal/coordrecord"
	"klamm/internal/record"
	"klamm/kafka"
)

// Short names for the states.
const (
	empty          = coordrecord.TransactionEmpty
	ongoing        = coordrecord.TransactionOngoing
	prepareCommit  = coordrecord.TransactionPrepareCommit
	prepareAbort   = coordrecord.TransactionPrepareAbort
	completeCommit = coordrecord.TransactionCompleteCommit
	completeAbort  = coordrecord.TransactionCompleteAbort
)

const (
	// storeTimeout is how long a client waits for the replicas of a record.
	storeTimeout = 10 * time.Second
	// storeRetryDelay follows the refusal of a record that no client will resend.
	storeRetryDelay = 500 * time.Millisecond
)

// NoProducer is what a producer sends before it has an id.
var NoProducer = kafka.Producer{ID: kafka.NoProducerID, Epoch: -1}

// Reply takes a request's outcome. It is called once, under the machine's lock.
type Reply func(err error)

// transaction is one transactional id.
type transaction struct {
	id string
	// Transaction is the last record that took effect. While markers go out, it
	// loses the partitions that have theirs.
	coordrecord.Transaction
	// storing is true while the next record is on its way to the replicas.
	storing bool

	// The rest is not stored, and a new coordinator does without it.

	// replaced is the producer that asked for the latest epoch. It may have missed
	// the answer, and may ask again (KIP-360).
	replaced kafka.Producer
	addedOn  kafka.Connection // The newest on which partitions were added.
	// inherited is true if an earlier coordinator began the transaction.
	inherited bool
	delivery  delivery
	queued    queuedAdd
}

func (t *transaction) deciding() bool { return t.State == prepareCommit || t.State == prepareAbort }

func (t *transaction) unfinished() bool { return t.State == ongoing || t.deciding() }

func (t *transaction) includes(tp kafka.TopicPartition) bool {
	_, found := slices.BinarySearchFunc(t.Partitions, tp, kafka.TopicPartition.Compare)
	return found
}

// surroundings is what a machine needs beside its own partition.
type surroundings interface {
	settings() *config.Transactions
	// leaderOf gives NoBroker for a partition that exists but has no live leader.
	leaderOf(tp kafka.TopicPartition) (leader kafka.BrokerID, exists bool)
	// send must not block. The outcome comes to Machine.markerAnswered.
	send(to kafka.BrokerID, m *marker)
}

// Machine coordinates the ids of one partition of __transaction_state.
type Machine struct {
	shard    coordinator.Shard
	world    surroundings
	outcomes *Outcomes
	logger   *zap.Logger
	ids      map[string]*transaction
	started  time.Time
}

func newMachine(shard coordinator.Shard, world surroundings, outcomes *Outcomes, logger *zap.Logger) *Machine {
	return &Machine{shard: shard, world: world, outcomes: outcomes, logger: logger, ids: map[string]*transaction{}}
}

// Replay implements coordinator.Machine.
func (m *Machine) Replay(_ *record.Header, stored *record.Record) error {
	id, err := coordrecord.ReadTransactionKey(stored.Key)
	if err != nil {
		return err
	}
	if stored.Value == nil {
		delete(m.ids, id)
		return nil
	}
	value, err := coordrecord.ReadTransaction(stored.Value)
	if err == nil {
		m.transaction(id).Transaction = value
	}
	return err
}

// ReplayMarker implements coordinator.Machine. This topic holds no markers.
func (m *Machine) ReplayMarker(kafka.ProducerID, bool) {}

// Start implements coordinator.Machine. It writes each unfinished transaction
// again before acting on it: the record that was loaded may be on this replica
// alone, and markers sent for a decision that is then lost would commit half.
func (m *Machine) Start(now time.Time) {
	m.started = now
	for _, t := range m.matching((*transaction).unfinished) {
		t.inherited = true
		m.insist(now, t, t.Transaction)
	}
	m.every(now, m.world.settings().TimeoutCheckInterval, m.abortOverdue)
	m.every(now, m.world.settings().ExpiryCheckInterval, m.expireIdle)
}

// Stop implements coordinator.Machine.
func (m *Machine) Stop(time.Time) {
	for _, t := range m.matching(func(t *transaction) bool { return t.queued.reply != nil }) {
		t.queued.take().reply(kafka.NotCoordinator)
	}
}

func (m *Machine) transaction(id string) *transaction {
	t := m.ids[id]
	if t == nil {
		t = &transaction{id: id, replaced: NoProducer}
		m.ids[id] = t
	}
	return t
}

// matching lists transactions in a fixed order, which the simulation relies on.
func (m *Machine) matching(wanted func(*transaction) bool) (found []*transaction) {
	for _, t := range m.ids {
		if wanted(t) {
			found = append(found, t)
		}
	}
	slices.SortFunc(found, func(a, b *transaction) int { return cmp.Compare(a.id, b.id) })
	return found
}

// ownedBy returns an id's transaction if producer is its current instance.
func (m *Machine) ownedBy(id string, producer kafka.Producer) (*transaction, error) {
	switch t := m.ids[id]; {
	case t == nil || t.Producer.ID != producer.ID:
		return nil, kafka.InvalidProducerIDMapping
	case t.Producer.Epoch != producer.Epoch:
		return nil, kafka.ProducerFenced
	default:
		return t, nil
	}
}

// store takes a step for a client. replaced is as in transaction.
func (m *Machine) store(now time.Time, t *transaction, next coordrecord.Transaction, replaced kafka.Producer, reply Reply) {
	entry := m.step(now, t, next, replaced)
	entry.Timeout = storeTimeout
	entry.Done = func(now time.Time, err error) {
		switch kafka.CodeOf(err) {
		case kafka.NoError:
		case kafka.RequestTimedOut:
			err = kafka.CoordinatorNotAvailable // The record may yet take effect.
		case kafka.MessageTooLarge:
			m.logger.Error("A transaction's record is too large", zap.String("transactionalId", t.id), zap.Error(err))
			t.storing, err = false, kafka.UnknownServerError
		default:
			t.storing = false
		}
		reply(err)
	}
	m.shard.Append(now, entry)
}

// insist takes a step that no client would ask for again, however long it takes.
func (m *Machine) insist(now time.Time, t *transaction, next coordrecord.Transaction) {
	entry := m.step(now, t, next, t.replaced)
	entry.Done = func(now time.Time, err error) {
		if err != nil {
			m.shard.At(now.Add(storeRetryDelay), func(now time.Time) { m.insist(now, t, next) })
		}
	}
	m.shard.Append(now, entry)
}

// step returns the entry that takes a transaction to its next state.
func (m *Machine) step(now time.Time, t *transaction, next coordrecord.Transaction, replaced kafka.Producer) coordinator.Entry {
	t.storing, next.Updated = true, kafka.TimestampOf(now)
	return coordinator.Entry{
		Records: []coordinator.Record{{Key: coordrecord.TransactionKey(t.id), Value: next.Encode()}},
		Apply: func(now time.Time, _ kafka.Offset) {
			wasDeciding := t.deciding()
			t.Transaction, t.replaced, t.storing = next, replaced, false
			if wasDeciding {
				m.outcomes.ended(now, t)
			}
			t.inherited = t.inherited && t.unfinished()
			if t.deciding() {
				t.delivery = delivery{}
				m.sendMarkers(now, t)
			} else if t.queued.reply != nil {
				queued := t.queued.take()
				m.Add(now, queued.request, queued.reply)
			}
		},
	}
}
