package txn

import (
	"slices"
	"time"

	"klamm/kafka"
)

// queuePatience is how long an AddRequest waits for the step before it.
const queuePatience = 500 * time.Millisecond

// Claim says that partitions belong to a producer's transaction.
type Claim struct {
	ID         string
	Producer   kafka.Producer
	Partitions []kafka.TopicPartition
}

// AddRequest makes a claim true.
type AddRequest struct {
	Claim
	Connection kafka.Connection
}

// Add adds partitions to a transaction, and begins one if none is open.
func (m *Machine) Add(now time.Time, request AddRequest, reply Reply) {
	t, err := m.ownedBy(request.ID, request.Producer)
	if err != nil {
		reply(err)
		return
	}
	if t.storing || t.deciding() {
		m.enqueue(now, t, request, reply)
		return
	}
	t.addedOn = max(t.addedOn, request.Connection)
	next := t.Transaction
	if t.State != ongoing {
		next.State, next.Partitions, next.Started = ongoing, nil, kafka.TimestampOf(now)
	}
	next.Partitions = slices.Concat(next.Partitions, request.Partitions)
	slices.SortFunc(next.Partitions, kafka.TopicPartition.Compare)
	next.Partitions = slices.Compact(next.Partitions)
	if t.State == ongoing && len(next.Partitions) == len(t.Partitions) {
		reply(nil)
		return
	}
	m.store(now, t, next, t.replaced, reply)
}

// queuedAdd is a request that came while the id was busy. EndTxn is answered
// before its markers are written, so a producer's next transaction nearly always
// does. Waiting the moment out here saves it a refusal and a back-off.
type queuedAdd struct {
	request AddRequest
	reply   Reply // Nil if nothing is queued.
	giveUp  time.Time
	timed   bool // A timer is set. Requests in quick succession share it.
}

func (q *queuedAdd) take() queuedAdd {
	taken := *q
	*q = queuedAdd{timed: q.timed}
	return taken
}

func (m *Machine) enqueue(now time.Time, t *transaction, request AddRequest, reply Reply) {
	q := &t.queued
	if q.reply != nil {
		reply(kafka.ConcurrentTransactions)
		return
	}
	q.request, q.reply, q.giveUp = request, reply, now.Add(queuePatience)
	if !q.timed {
		m.timeQueue(q)
	}
}

func (m *Machine) timeQueue(q *queuedAdd) {
	q.timed = true
	m.shard.At(q.giveUp, func(now time.Time) {
		switch q.timed = false; {
		case q.reply == nil:
		case now.Before(q.giveUp):
			m.timeQueue(q)
		default:
			q.take().reply(kafka.ConcurrentTransactions)
		}
	})
}

// Verify returns, for each partition of a claim, nil if it is in the open
// transaction. A step that is being stored makes no difference: if it ends the
// transaction, its marker either voids the answer or follows the records.
func (m *Machine) Verify(claim Claim) []error {
	t, err := m.ownedBy(claim.ID, claim.Producer)
	if err == nil && t.deciding() {
		err = kafka.ConcurrentTransactions
	}
	verdicts := claim.Verdicts(err)
	for i, tp := range claim.Partitions {
		if err == nil && (t.State != ongoing || !t.includes(tp)) {
			verdicts[i] = kafka.TransactionAbortable
		}
	}
	return verdicts
}

// Verdicts gives the same verdict for each partition.
func (c Claim) Verdicts(err error) []error { return slices.Repeat([]error{err}, len(c.Partitions)) }
