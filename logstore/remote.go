package logstore

import (
	"slices"

	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/kafka"
	"klamm/logstore/internal/segment"
)

// Remote is a stretch of the log that its owner keeps somewhere else. Where it
// joins the local segments, the log starts with it. It is not saved, so the
// owner says it again after each start. Until then a tiered log deletes nothing.
type Remote struct {
	Start, End kafka.Offset
	// Confirmed is the offset below which local segments may go, as the topic's
	// local retention allows.
	Confirmed kafka.Offset
}

// SetRemote says what is kept elsewhere, and so where the log starts.
func (l *Log) SetRemote(remote Remote) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remote = &remote
	if l.hasRemote() && l.start <= remote.End {
		l.start = max(l.segments[0].Base, min(l.start, remote.Start))
	}
	l.start = max(l.start, min(remote.Start, l.highWatermark))
	l.trimEpochs()
}

func (l *Log) hasRemote() bool { return l.remote != nil && l.remote.Start < l.remote.End }

// tiered reports whether some of the log is elsewhere, or may be.
func (l *Log) tiered() bool { return l.hasRemote() || l.remote == nil && l.Settings().Tiering.Enabled }

// first returns the first offset that a client may read, here or elsewhere.
func (l *Log) first() kafka.Offset {
	if r := l.remote; r != nil && r.Start < l.start && l.start <= r.End {
		return r.Start
	}
	return l.start
}

// Backlog is what a log holds from some offset on.
type Backlog struct {
	Bytes int64 // Of the segments that start there or later.
	// SealedBytes are those of the segments that Seal would return, one by one.
	SealedBytes int64
	Sealed      bool // There is such a segment.
}

// BacklogFrom measures the log from an offset on.
func (l *Log) BacklogFrom(from kafka.Offset) (backlog Backlog) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := l.segmentAt(from); i < len(l.segments); i++ {
		s := l.segments[i]
		if s.Base >= from {
			backlog.Bytes += s.Size
		}
		if l.isSealed(i) {
			backlog.Sealed, backlog.SealedBytes = true, backlog.SealedBytes+s.Size
		}
	}
	return backlog
}

func (l *Log) isSealed(i int) bool {
	return i+1 < len(l.segments) && l.segments[i+1].Base <= l.lastStable()
}

// State is what a log must know of the batches before an offset to go on from there.
type State struct {
	Offset kafka.Offset
	// The contents of a leader epoch checkpoint and of a producer snapshot.
	Epochs, Producers []byte
}

// Sealed is the rest of a segment that will not change, and all of whose
// transactions are decided.
type Sealed struct {
	Batches Range // The caller must release them.
	// Aborts has, as in a .txnindex file, every aborted transaction that overlaps
	// the batches, even if its marker comes later.
	Aborts    []byte
	Date      kafka.Timestamp   // By which retention judges the segment.
	LastEpoch kafka.LeaderEpoch // The latest that began before the segment's end.
	After     State             // As of that end.

	log      *Log
	view     segment.View
	start    segment.Place
	revision int
}

// Seal returns the segment that holds an offset, from that offset on.
func (l *Log) Seal(from kafka.Offset) (sealed Sealed, err error) {
	l.work.Lock() // No segment or snapshot goes meanwhile.
	defer l.work.Unlock()
	var views []segment.View
	var snapshots []kafka.Offset
	l.mu.Lock()
	i := l.segmentAt(from)
	if from >= l.start && l.isSealed(i) {
		views, snapshots = viewsOf(l.segments[:i+1]), slices.Clone(l.snapshots)
		next, epochs := l.segments[i+1].Base, l.epochs
		epochs.DropFrom(next)
		sealed.After, sealed.LastEpoch = State{Offset: next, Epochs: epochs.Encode()}, epochs.Last()
		sealed.Aborts = logfile.EncodeAborts(slices.Collect(l.abortsWithin(from, next)))
	}
	l.mu.Unlock()
	if views == nil {
		return sealed, kafka.Errorf(kafka.OffsetOutOfRange, "offset %d of %v is in no closed and stable segment", from, l.partition)
	}

	view, next := views[i], sealed.After.Offset
	producers, _, err := l.producersAt(next, next, views, snapshots)
	if err != nil {
		return sealed, l.report(err)
	}
	sealed.After.Producers = logfile.EncodeSnapshot(producers.Snapshot())
	if sealed.Date, err = view.Date(); err != nil {
		return sealed, l.report(err)
	}
	start, _, err := view.Seek(from)
	if err != nil {
		return sealed, l.report(err)
	}
	err = l.locked(func() (err error) {
		sealed.log, sealed.view, sealed.start, sealed.revision = l, view, start, l.revision
		sealed.Batches = Range{dir: l.dir, position: start.Position, size: int(view.Size - start.Position)}
		sealed.Batches.file, err = view.Segment.Data.Pin()
		return err
	})
	return sealed, err
}

// Each checks and visits every batch, whose bytes last only for the visit.
// Damage is noted as any reader's would be.
func (s Sealed) Each(visit func(batch []byte)) error {
	_, err := s.view.Walk(s.start, record.Bulk, func(scan *record.Scanner) bool {
		batch := scan.Batch()
		if batch != nil {
			visit(batch)
		}
		return batch != nil
	})
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	if err != nil && s.log.revision != s.revision {
		return errTruncated
	}
	return s.log.failed(err)
}
