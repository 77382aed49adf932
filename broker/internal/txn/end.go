package txn

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/replica"
	"klamm/kafka"
)

// EndRequest commits or aborts a transaction.
type EndRequest struct {
	ID         string
	Producer   kafka.Producer
	Commit     bool
	Connection kafka.Connection
}

// End replies once the decision is stored; the markers follow. If End returns
// an error, reply is not called.
func (m *Machine) End(now time.Time, request EndRequest, reply Reply) error {
	t, err := m.ownedBy(request.ID, request.Producer)
	if err != nil {
		return err
	}
	prepared, completed := prepareAbort, completeAbort
	if request.Commit {
		prepared, completed = prepareCommit, completeCommit
	}
	switch {
	case t.storing || t.State == prepared:
		return kafka.ConcurrentTransactions
	case t.State == completed:
		// The first answer was lost. Or else this broker has been deposed unawares,
		// and remembers an earlier transaction: only the replicas can tell.
		m.store(now, t, t.Transaction, t.replaced, reply)
		return nil
	case t.State != ongoing:
		return kafka.InvalidTxnState
	case request.Connection < t.addedOn:
		// A producer's transactions share an epoch, so nothing in a delayed EndTxn
		// says which it is for (KAFKA-17754). But a client that gave up on one has
		// reconnected since, and a client that is still there will try again.
		return replica.ErrOlderConnection
	}
	next := t.Transaction
	next.State = prepared
	m.store(now, t, next, t.replaced, reply)
	return nil
}

const (
	firstMarkerDelay   = 5 * time.Millisecond
	longestMarkerDelay = 500 * time.Millisecond
	// slowDelivery is when a transaction whose markers keep failing is reported.
	slowDelivery = 30 * time.Second
	// metadataGrace is how long a new coordinator doubts that a topic is gone. A
	// broker that has just started may lead before it has heard of every topic.
	metadataGrace = time.Minute
)

// delivery is the progress of a decision's markers. They go out in rounds.
type delivery struct {
	unanswered int // Brokers, in this round.
	delay      time.Duration
	failure    error // The latest.
	reported   bool
}

// marker is a decision on its way to the partitions that one broker leads.
type marker struct {
	from             *Machine
	of               *transaction // Only for from's use, under its lock.
	producer         kafka.Producer
	commit           bool
	coordinatorEpoch kafka.LeaderEpoch
	partitions       []kafka.TopicPartition
}

// sendMarkers starts a round, for the partitions that still lack their marker.
func (m *Machine) sendMarkers(now time.Time, t *transaction) {
	var leaders []kafka.BrokerID
	led := map[kafka.BrokerID][]kafka.TopicPartition{}
	trustAbsence := !t.inherited || now.Sub(m.started) >= metadataGrace
	t.Partitions = slices.DeleteFunc(t.Partitions, func(tp kafka.TopicPartition) bool {
		leader, exists := m.world.leaderOf(tp)
		if leader == kafka.NoBroker {
			t.delivery.failure = kafka.LeaderNotAvailable
			return !exists && trustAbsence
		}
		if led[leader] == nil {
			leaders = append(leaders, leader)
		}
		led[leader] = append(led[leader], tp)
		return false
	})
	if t.delivery.unanswered = len(leaders); len(leaders) == 0 {
		m.endRound(now, t)
	}
	for _, leader := range leaders {
		m.world.send(leader, &marker{
			from: m, of: t, producer: t.Producer, commit: t.State == prepareCommit,
			coordinatorEpoch: m.shard.Epoch(), partitions: led[leader],
		})
	}
}

// markerAnswered takes the outcome for each of a marker's partitions.
func (m *Machine) markerAnswered(now time.Time, sent *marker, outcome func(kafka.TopicPartition) error) {
	t := sent.of
	t.Partitions = slices.DeleteFunc(t.Partitions, func(tp kafka.TopicPartition) bool {
		_, asked := slices.BinarySearchFunc(sent.partitions, tp, kafka.TopicPartition.Compare)
		return asked && m.settles(t, tp, outcome(tp))
	})
	if t.delivery.unanswered--; t.delivery.unanswered == 0 {
		m.endRound(now, t)
	}
}

// settles reports whether a partition needs no further marker. Every failure
// that could pass is tried again, even a fenced coordinator's: its successor
// will have it stopped.
func (m *Machine) settles(t *transaction, tp kafka.TopicPartition, err error) bool {
	switch kafka.CodeOf(err) {
	case kafka.NoError:
		return true
	case kafka.InvalidProducerEpoch, kafka.UnsupportedForMessageFormat:
		m.logger.Warn("A partition will never take a transaction's marker; going on without it",
			zap.String("transactionalId", t.id), zap.Stringer("partition", tp), zap.Error(err))
		return true
	default:
		t.delivery.failure = err
		return false
	}
}

func (m *Machine) endRound(now time.Time, t *transaction) {
	if len(t.Partitions) == 0 {
		next := t.Transaction
		if next.State = completeAbort; t.State == prepareCommit {
			next.State = completeCommit
		}
		m.insist(now, t, next)
		return
	}
	d := &t.delivery
	if !d.reported && since(now, t.Updated) >= slowDelivery {
		d.reported = true
		m.logger.Warn("A transaction cannot end until these partitions take its marker; still trying",
			zap.String("transactionalId", t.id), zap.Stringers("partitions", t.Partitions), zap.Error(d.failure))
	}
	d.delay = min(max(2*d.delay, firstMarkerDelay), longestMarkerDelay)
	m.shard.At(now.Add(d.delay), func(now time.Time) { m.sendMarkers(now, t) })
}
