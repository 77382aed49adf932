// Package producer keeps what one partition knows of its idempotent and
// transactional producers: enough to spot a retry, a gap or a zombie, and to
// say where the first undecided transaction starts.
//
// The state follows from the log's batches alone. A leader, a follower and a
// recovery all feed it through Apply; only a leader asks Check first.
package producer

import (
	"maps"
	"math"
	"slices"

	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/kafka"
)

// keptBatches is how many requests a producer may have in flight.
const keptBatches = 5

// Written is a batch that is in the log.
type Written struct {
	First, Last  kafka.Offset
	Timestamp    kafka.Timestamp
	lastSequence int32
}

func writtenOf(h *record.Header) Written {
	return Written{h.First, h.Last, h.MaxTimestamp, h.LastSequence()}
}

type producer struct {
	epoch            kafka.ProducerEpoch
	coordinatorEpoch int32
	timestamp        kafka.Timestamp // Of the last batch or marker.
	transaction      kafka.Offset    // Where the open one starts, or NoOffset.
	batches          []Written       // Of the current epoch, oldest first.
	// restored is set while batches may lack some that are in the log. See Recall.
	restored bool
}

func (p *producer) nextSequence() int32 {
	if len(p.batches) == 0 {
		return 0
	}
	return (p.batches[len(p.batches)-1].lastSequence + 1) & math.MaxInt32
}

type ended struct{ first, marker kafka.Offset }

// State is the producers of one partition. The zero value has none.
type State struct {
	producers map[kafka.ProducerID]*producer
	open      []kafka.Offset // The start of each open transaction, rising.
	// ending holds the transactions whose marker is not yet below the high
	// watermark, in the order of their markers. They could still be cut off.
	ending      []ended
	firstEnding kafka.Offset // The lowest start in ending.
	through     kafka.Offset
}

// Check decides whether a leader may append a batch. If the batch is a retry of
// one that is in the log, it returns that one. Only a client's batches are sequenced.
func (s *State) Check(h *record.Header, b record.Batch, logIsNew, sequenced bool) (original Written, duplicate bool, err error) {
	if h.ProducerID < 0 {
		return Written{}, false, nil
	}
	p := s.producers[h.ProducerID]
	switch {
	case p == nil:
		// Retention may have removed a producer's history, so a stranger may start
		// anywhere. In a new log, though, a later start means that the first batch
		// went astray, and taking this one would shut its retry out.
		if sequenced && logIsNew && h.BaseSequence > 0 {
			err = outOfOrder(h, 0)
		}
		return Written{}, false, err
	case h.ProducerEpoch < p.epoch:
		return Written{}, false, kafka.Errorf(kafka.InvalidProducerEpoch,
			"producer %d has epoch %d, and epoch %d has fenced it", h.ProducerID, h.ProducerEpoch, p.epoch)
	case h.Has(record.Control):
		return Written{}, false, p.checkMarker(b)
	case !sequenced:
		return Written{}, false, nil
	}
	expected := int32(0)
	if h.ProducerEpoch == p.epoch {
		expected = p.nextSequence()
		for _, kept := range p.batches {
			if kept.lastSequence == h.LastSequence() && kept.Last-kept.First == h.Last-h.First {
				return kept, true, nil
			}
		}
	}
	if h.BaseSequence != expected {
		err = outOfOrder(h, expected)
	} else if p.transaction != kafka.NoOffset && !h.Has(record.Transactional) {
		err = kafka.Errorf(kafka.InvalidTxnState,
			"producer %d wrote outside the transaction that it opened at offset %d", h.ProducerID, p.transaction)
	}
	return Written{}, false, err
}

func outOfOrder(h *record.Header, expected int32) error {
	return kafka.Errorf(kafka.OutOfOrderSequenceNumber,
		"producer %d sent sequence %d where %d is next", h.ProducerID, h.BaseSequence, expected)
}

func (p *producer) checkMarker(b record.Batch) error {
	if marker, ok := b.Marker(); ok && marker.CoordinatorEpoch < p.coordinatorEpoch {
		return kafka.Errorf(kafka.TransactionCoordinatorFenced,
			"the marker has coordinator epoch %d, and epoch %d has fenced it", marker.CoordinatorEpoch, p.coordinatorEpoch)
	}
	return nil
}

// Apply takes in a batch that is now in the log, and returns the transaction
// that it aborts, if any. It reads b only for a control batch.
func (s *State) Apply(h *record.Header, b record.Batch) (abort logfile.Abort, aborted bool) {
	if h.ProducerID < 0 {
		return abort, false
	}
	p := s.producer(h.ProducerID)
	if h.ProducerEpoch != p.epoch {
		p.epoch, p.batches, p.restored = h.ProducerEpoch, p.batches[:0], false
	}
	p.timestamp, s.through = h.MaxTimestamp, h.Last+1
	if h.Has(record.Control) {
		return s.end(p, h, b)
	}
	if len(p.batches) == keptBatches {
		p.batches = slices.Delete(p.batches, 0, 1)
	}
	p.batches = append(p.batches, writtenOf(h))
	if h.Has(record.Transactional) && p.transaction == kafka.NoOffset {
		p.transaction, s.open = h.First, append(s.open, h.First)
	}
	return abort, false
}

func (s *State) producer(id kafka.ProducerID) *producer {
	p := s.producers[id]
	if p == nil {
		if s.producers == nil {
			s.producers = map[kafka.ProducerID]*producer{}
		}
		p = &producer{coordinatorEpoch: -1, transaction: kafka.NoOffset}
		s.producers[id] = p
	}
	return p
}

func (s *State) end(p *producer, h *record.Header, b record.Batch) (abort logfile.Abort, aborted bool) {
	marker, ok := b.Marker()
	if !ok {
		return abort, false
	}
	p.coordinatorEpoch = marker.CoordinatorEpoch
	first := p.transaction
	if first == kafka.NoOffset {
		return abort, false
	}
	p.transaction = kafka.NoOffset
	s.open = slices.DeleteFunc(s.open, func(start kafka.Offset) bool { return start == first })
	if len(s.ending) == 0 || first < s.firstEnding {
		s.firstEnding = first
	}
	s.ending = append(s.ending, ended{first, h.Last})

	abort = logfile.Abort{ProducerID: h.ProducerID, First: first, Marker: h.Last, LastStable: h.Last + 1}
	if len(s.open) > 0 {
		abort.LastStable = s.open[0]
	}
	return abort, !marker.Commit
}

// Settle takes the transactions that ended below the high watermark as decided.
func (s *State) Settle(highWatermark kafka.Offset) {
	if len(s.ending) == 0 || s.ending[0].marker >= highWatermark {
		return
	}
	s.ending = slices.DeleteFunc(s.ending, func(e ended) bool { return e.marker < highWatermark })
	s.firstEnding = math.MaxInt64
	for _, e := range s.ending {
		s.firstEnding = min(s.firstEnding, e.first)
	}
}

// LastStable returns the offset below which every transaction is decided.
func (s *State) LastStable(highWatermark kafka.Offset) kafka.Offset {
	stable := highWatermark
	if len(s.open) > 0 {
		stable = min(stable, s.open[0])
	}
	if len(s.ending) > 0 {
		stable = min(stable, s.firstEnding)
	}
	return stable
}

// DependsOn reports whether the state may owe anything to offsets from the
// given one on.
func (s *State) DependsOn(offset kafka.Offset) bool { return s.through > offset }

// Expire forgets the producers with no open transaction that have written
// nothing after the given time.
func (s *State) Expire(idleSince kafka.Timestamp) {
	maps.DeleteFunc(s.producers, func(_ kafka.ProducerID, p *producer) bool {
		return p.transaction == kafka.NoOffset && p.timestamp <= idleSince
	})
	if len(s.producers) == 0 {
		s.producers = nil // A map never shrinks.
	}
}

// Snapshot returns the producers in order of id, each with its last batch.
func (s *State) Snapshot() []logfile.Producer {
	snapshot := make([]logfile.Producer, 0, len(s.producers))
	for _, id := range slices.Sorted(maps.Keys(s.producers)) {
		entry, _ := s.Entry(id)
		snapshot = append(snapshot, entry)
	}
	return snapshot
}

// Entry returns one producer, as a snapshot would hold it.
func (s *State) Entry(id kafka.ProducerID) (logfile.Producer, bool) {
	p := s.producers[id]
	if p == nil {
		return logfile.Producer{}, false
	}
	entry := logfile.Producer{
		ID: id, Epoch: p.epoch, LastSequence: record.NoSequence, LastOffset: kafka.NoOffset,
		Timestamp: p.timestamp, CoordinatorEpoch: p.coordinatorEpoch, TransactionStart: p.transaction,
	}
	if n := len(p.batches); n > 0 {
		last := p.batches[n-1]
		entry.LastSequence, entry.LastOffset = last.lastSequence, last.Last
		entry.OffsetDelta = int32(last.Last - last.First)
	}
	return entry, true
}

// Restore returns the state in a snapshot that was taken at an offset.
func Restore(snapshot []logfile.Producer, at kafka.Offset) State {
	var s State
	for _, entry := range snapshot {
		p := s.producer(entry.ID)
		*p = producer{
			epoch: entry.Epoch, coordinatorEpoch: entry.CoordinatorEpoch,
			timestamp: entry.Timestamp, transaction: entry.TransactionStart,
		}
		if entry.LastOffset >= 0 {
			first := entry.LastOffset - kafka.Offset(entry.OffsetDelta)
			p.batches = []Written{{first, entry.LastOffset, entry.Timestamp, entry.LastSequence}}
			p.restored = true
		}
		if p.transaction != kafka.NoOffset {
			s.open = append(s.open, p.transaction)
		}
		s.through = at
	}
	slices.Sort(s.open)
	return s
}
