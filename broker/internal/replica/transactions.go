package replica

import (
	"time"

	"klamm/internal/record"
	"klamm/kafka"
	"klamm/logstore"
)

// A batch that opens a transaction which its coordinator does not know of would
// never get a marker, and would stop every read_committed consumer. So a leader
// takes a transaction's first batch in three steps (KIP-890): it issues a Ticket,
// has the coordinator verify the partition, and appends if no marker has voided
// the ticket meanwhile.

// writerMemory is how long an idle writer is kept. No request is delayed longer.
const writerMemory = 15 * time.Minute

// transactions is what a leader keeps beside the log's own producer state. It
// lasts for one term.
type transactions struct {
	writers map[kafka.ProducerID]*writer
	holdUp  holdUp
}

// writer is a transactional producer.
type writer struct {
	usedAt     time.Time
	connection kafka.Connection // The newest that it has written through.
	markers    uint64           // How many it has had.
	// lastMarker is the coordinator that sent the latest, and on which connection.
	lastMarker struct {
		coordinatorEpoch int32
		connection       kafka.Connection
	}
	// opening is the earliest batch that has asked to open the next transaction.
	opening opening
}

type opening struct {
	asked    bool
	epoch    kafka.ProducerEpoch
	sequence int32
}

// Ticket marks the moment before a coordinator was asked about a producer.
type Ticket struct {
	writer  *writer // Nil in the zero Ticket, which opens nothing.
	epoch   kafka.ProducerEpoch
	markers uint64
	term    term
}

// Origin is how a transactional batch came.
type Origin struct {
	Connection kafka.Connection
	// Verified is a ticket whose question the coordinator has answered with yes.
	Verified Ticket
}

func (t *transactions) writer(now time.Time, id kafka.ProducerID) *writer {
	w := t.writers[id]
	if w == nil {
		if t.writers == nil {
			t.writers = map[kafka.ProducerID]*writer{}
		}
		w = &writer{}
		t.writers[id] = w
	}
	w.usedAt = now
	return w
}

// Ticket says whether a batch from producer would need verification. One that
// continues an open transaction does not, nor one that will be refused anyway.
func (p *Partition) Ticket(now time.Time, producer kafka.Producer, sequence int32) (ticket Ticket, needed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known, ok := p.log.Producer(producer.ID); p.role != leading || (ok && needsNoTicket(producer.Epoch, known)) {
		return Ticket{term: p.term}, false
	}
	w := p.transactions.writer(now, producer.ID)
	if first := w.opening; !first.asked || first.epoch != producer.Epoch || sequence < first.sequence {
		w.opening = opening{asked: true, epoch: producer.Epoch, sequence: sequence}
	}
	return Ticket{writer: w, epoch: producer.Epoch, markers: w.markers, term: p.term}, true
}

func needsNoTicket(epoch kafka.ProducerEpoch, known logstore.Producer) bool {
	fenced := epoch < known.Epoch // The log refuses it, with the right error.
	return fenced || (epoch == known.Epoch && known.TransactionStart != kafka.NoOffset)
}

// appendTransactional is append for a transaction's records. The caller holds mu.
func (p *Partition) appendTransactional(now time.Time, batch record.Batch, acks Acks, origin *Origin, to appender) (Write, error) {
	if origin == nil {
		return Write{}, kafka.Errorf(kafka.TransactionalIDAuthorizationFailed, "a transactional batch needs a transactional id")
	}
	h, ticket := batch.Header(), origin.Verified
	w := p.transactions.writer(now, h.ProducerID)
	known, isKnown := p.log.Producer(h.ProducerID)
	switch {
	case origin.Connection < w.connection:
		// Transactions share an epoch, so the coordinator cannot tell a batch that
		// is late for one from a batch of the next. Only the connection can.
		return Write{}, ErrOlderConnection
	case isKnown && needsNoTicket(h.ProducerEpoch, known):
	case ticket.term != p.term:
		return Write{}, kafka.NotLeaderOrFollower
	case ticket.writer != w || ticket.markers != w.markers || ticket.epoch != h.ProducerEpoch:
		return Write{}, kafka.Errorf(kafka.TransactionAbortable, "the transaction has ended in %s", p.id)
	case !isKnown && w.opening.asked && h.BaseSequence > w.opening.sequence:
		// The log lets a stranger start anywhere, and would then shut out the
		// earlier batch that was told to try again.
		return Write{}, kafka.Errorf(kafka.OutOfOrderSequenceNumber,
			"producer %d sent sequence %d where %d is next", h.ProducerID, h.BaseSequence, w.opening.sequence)
	}
	write, err := p.append(now, batch, acks, to)
	if err == nil {
		w.connection, w.opening = origin.Connection, opening{}
	}
	return write, err
}

// AppendMarker ends a producer's transaction, as a write with acks=all.
func (p *Partition) AppendMarker(now time.Time, producer kafka.Producer, marker record.Marker, connection kafka.Connection) (Write, error) {
	batch := marker.Batch(producer.ID, producer.Epoch, kafka.TimestampOf(now))
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkWritable(AcksAll); err != nil {
		return Write{}, err
	}
	w := p.transactions.writer(now, producer.ID)
	if last := w.lastMarker; marker.CoordinatorEpoch == last.coordinatorEpoch && connection < last.connection {
		// The coordinator gave up on this one and sent another. By now it could
		// end the producer's next transaction.
		return Write{}, ErrOlderConnection
	}
	write, err := p.append(now, batch, AcksAll, (*logstore.Log).AppendOwn)
	if err == nil {
		w.lastMarker.coordinatorEpoch, w.lastMarker.connection = marker.CoordinatorEpoch, connection
		w.markers++
		w.opening = opening{}
	}
	return write, err
}

// Producers returns the producers that the replica remembers.
func (p *Partition) Producers() []logstore.Producer { return p.log.Producers() }
