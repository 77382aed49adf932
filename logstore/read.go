package logstore

import (
	"errors"
	"io"
	"iter"
	"syscall"

	"klamm/internal/logfile"
	"klamm/internal/rawconn"
	"klamm/kafka"
	"klamm/logstore/internal/disk"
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
// the limit and the end gives an empty Range.
func (l *Log) Read(from kafka.Offset, upTo Limit, maxBytes int, wholeFirstBatch bool) (Range, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		if err := l.usable(); err != nil {
			return Range{}, err
		}
		if from < l.start && from >= l.first() {
			return Range{}, ErrRemote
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

// Range is a run of whole batches in a file. The zero value is empty. A Range
// stays readable until Release, even if its segment is deleted. If the log is
// truncated below its end, reading it fails; it never yields other batches.
type Range struct {
	file     disk.Pinned
	dir      *directory
	position int64
	size     int
	more     bool
	aborted  []AbortedTransaction
	memory   Memory // If set, it has the batches in place of a file.
}

// Memory holds batches, which do not change until Release.
type Memory interface {
	Batches() []byte
	Release()
}

// RangeOf returns a Range of so many bytes from a position in memory, after which
// there are more. It takes over the duty to release the memory, which may be nil
// if the size is 0.
func RangeOf(memory Memory, position, size int, aborted []AbortedTransaction) Range {
	return Range{memory: memory, position: int64(position), size: size, aborted: aborted, more: true}
}

func (r Range) inMemory() []byte { return r.memory.Batches()[r.position:][:r.size] }

// Len returns the number of bytes.
func (r Range) Len() int { return r.size }

// More reports whether the log had further batches within the reader's limit.
func (r Range) More() bool { return r.more }

// Aborted returns the aborted transactions that overlap a read ToLastStable.
func (r Range) Aborted() []AbortedTransaction { return r.aborted }

// Release lets go of the file. Call it once for each Read.
func (r Range) Release() {
	if r.memory != nil {
		r.memory.Release()
	}
	r.file.Release()
}

var errTruncated = kafka.Errorf(kafka.NotLeaderOrFollower, "the log was truncated while it was being read")

// ReadInto copies the batches to dst, or as much of them as it holds.
func (r Range) ReadInto(dst []byte) error { return r.ReadPart(dst, 0) }

// ReadPart is ReadInto without the first skip bytes.
func (r Range) ReadPart(dst []byte, skip int) error {
	if r.size == 0 {
		return nil
	}
	if r.memory != nil {
		copy(dst, r.inMemory()[skip:])
		return nil
	}
	err := r.file.Read(dst[:min(len(dst), r.size-skip)], r.position+int64(skip))
	if errors.Is(err, io.EOF) {
		return errTruncated
	}
	return r.dir.failed(err)
}

// SendTo copies the batches from the page cache to a socket. After an error an
// unknown part of them has been sent.
func (r Range) SendTo(conn syscall.RawConn) error {
	if r.size == 0 {
		return nil
	}
	if r.memory != nil {
		return new(rawconn.Sender).Send(conn, r.inMemory(), 0)
	}
	switch err := r.file.Send(conn, r.position, r.size); {
	case errors.Is(err, io.EOF):
		return errTruncated
	case errors.Is(err, syscall.EIO): // Any other error is the socket's.
		return r.dir.failed(err)
	default:
		return err
	}
}
