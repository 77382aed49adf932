package logstore

import (
	"iter"

	"klamm/internal/logfile"
	"klamm/kafka"
	"klamm/logstore/internal/segment"
)

// Limit is how far a reader may see.
type Limit int

// The limits of a follower, a consumer, and a consumer of committed records.
const (
	ToEnd Limit = iota
	ToHighWatermark
	ToLastStable
)

func (l *Log) limit(upTo Limit) kafka.Offset {
	switch upTo {
	case ToEnd:
		return l.end
	case ToHighWatermark:
		return l.highWatermark
	default:
		return l.lastStable()
	}
}

// Read finds whole batches in one segment, from the first that reaches the
// offset from. They have at most maxBytes, unless wholeFirstBatch lets the first
// exceed that. An offset outside the log gives OffsetOutOfRange, and one between
// the limit and the end gives an empty Range. One that only the Remote has gives
// OffsetMovedToTieredStorage.
func (l *Log) Read(from kafka.Offset, upTo Limit, maxBytes int, wholeFirstBatch bool) (Range, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		if err := l.usable(); err != nil {
			return Range{}, err
		}
		if from < l.start && from >= l.first() {
			return Range{}, kafka.OffsetMovedToTieredStorage
		}
		if from < l.start || from > l.end {
			return Range{}, kafka.Errorf(kafka.OffsetOutOfRange,
				"offset %d is outside %v, which runs from %d to %d", from, l.partition, l.first(), l.end)
		}
		bounds := segment.Bounds{From: from, Limit: l.limit(upTo), MaxBytes: maxBytes, WholeFirstBatch: wholeFirstBatch}
		if from >= bounds.Limit {
			return Range{}, nil
		}
		if span, ok := l.tail.locate(bounds); ok {
			return l.rangeOf(l.active(), span, from, upTo)
		}

		i, revision := l.segmentAt(from), l.revision
		view, next := l.segments[i].View(), bounds.Limit
		if i+1 < len(l.segments) {
			next = l.segments[i+1].Base
		}
		// Old data may not be in memory, and appends must not wait for it.
		l.mu.Unlock()
		span, err := view.Locate(bounds)
		l.mu.Lock()
		goesOn := span.Position+int64(span.Size) == view.Size && next < bounds.Limit
		switch {
		case revision != l.revision:
		case err != nil:
			return Range{}, l.failed(err)
		case span.Size == 0 && goesOn: // Compaction removed the segment's last offsets.
			from = next
		default:
			span.Full = span.Full || goesOn
			return l.rangeOf(view.Segment, span, from, upTo)
		}
	}
}

func (l *Log) rangeOf(s *segment.Segment, span segment.Span, from kafka.Offset, upTo Limit) (Range, error) {
	if span.Size == 0 {
		return Range{more: span.Full}, nil
	}
	file, err := s.Data.Pin()
	if err != nil {
		return Range{}, l.failed(err)
	}
	r := Range{file: file, dir: l.dir, position: span.Position, size: span.Size, more: span.Full}
	if upTo == ToLastStable {
		r.aborted = l.abortedWithin(from, span.Next)
	}
	return r, nil
}

// AbortedTransaction tells a consumer to skip a producer's records, from an
// offset up to its next abort marker.
type AbortedTransaction struct {
	ProducerID  kafka.ProducerID
	FirstOffset kafka.Offset
}

// abortedWithin returns the aborted transactions that overlap [from, to).
func (l *Log) abortedWithin(from, to kafka.Offset) (aborted []AbortedTransaction) {
	for abort := range l.abortsWithin(from, to) {
		aborted = append(aborted, AbortedTransaction{abort.ProducerID, abort.First})
	}
	return aborted
}

func (l *Log) abortsWithin(from, to kafka.Offset) iter.Seq[logfile.Abort] {
	return func(yield func(logfile.Abort) bool) {
		for _, s := range l.segments[l.segmentAt(from):] {
			for _, abort := range s.AbortsFrom(from) {
				if abort.First < to && !yield(abort) || abort.LastStable >= to {
					return
				}
			}
		}
	}
}
