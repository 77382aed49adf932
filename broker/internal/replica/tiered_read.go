package replica

import (
	"errors"
	"fmt"

	"klamm/internal/wire"
	"klamm/kafka"
	"klamm/logstore"
)

// Archive reads the part of a log that has left the local disk. No call waits:
// one that needs a download gives ErrNotYet, and wakes the waiter later.
type Archive interface {
	// Read is logstore.Log.Read for offsets below the local start. It gives
	// NoBatchBelow if it has no batch from there on.
	Read(tp kafka.TopicPartition, read ArchiveRead, waiter Waker) (logstore.Range, error)
	// FindTime is logstore.Log.FindTime for the offsets in [from, to).
	FindTime(tp kafka.TopicPartition, t kafka.Timestamp, from, to kafka.Offset, waiter Waker) (logstore.Found, bool, error)
	// LatestTime returns the largest timestamp of the segments that overlap [from, to).
	LatestTime(tp kafka.TopicPartition, from, to kafka.Offset) (kafka.Timestamp, error)
	// Attend says that some partition's Standing calls for action.
	Attend()
}

// ArchiveRead says which batches a reader wants.
type ArchiveRead struct {
	From                       kafka.Offset
	MaxBytes                   int
	WholeFirstBatch, Committed bool
}

// ErrNotYet says that the answer is being downloaded.
var ErrNotYet = errors.New("the records are on their way from the object store")

// Waker is whoever waits for a download. Wake must not block.
type Waker interface{ Wake() }

// NoBatchBelow sends a reader on to the end of what the Archive has. Compaction,
// before the topic was tiered, removed the offsets between.
type NoBatchBelow kafka.Offset

func (e NoBatchBelow) Error() string {
	return fmt.Sprintf("the next batch is at offset %d or later", int64(e))
}

// findTime searches both tiers. The local one goes first, so that a segment
// which leaves it meanwhile is found in the other.
func (p *Partition) findTime(when kafka.Timestamp, waiter Waker) (found logstore.Found, matched bool, err error) {
	if when == wire.LargestTimestamp {
		found, matched, err = p.log.FindMaxTime()
	} else {
		found, matched, err = p.log.FindTime(when)
	}
	offsets, archive := p.log.Offsets(), p.manager.options.Archive
	if err != nil || offsets.Start == offsets.LocalStart {
		return found, matched, err
	}
	if when == wire.LargestTimestamp {
		if when, err = archive.LatestTime(p.id, offsets.Start, offsets.LocalStart); err != nil || matched && found.Timestamp > when {
			return found, matched, err
		}
	}
	if earlier, ok, err := archive.FindTime(p.id, when, offsets.Start, offsets.LocalStart, waiter); ok || err != nil {
		return earlier, ok, err
	}
	return found, matched, nil
}

// latestTiered returns the last offset in the store, or NoOffset.
func (p *Partition) latestTiered() kafka.Offset {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := p.tiering.recorded; r.Start < r.End {
		return r.End - 1
	}
	return kafka.NoOffset
}

// Wake implements Waker.
func (e *fetchEntry) Wake() { e.markChanged(true) }

// readArchive serves a reader whose offset has left the local disk.
func (e *fetchEntry) readArchive(granted admission, maxBytes int, wholeFirstBatch bool) (logstore.Range, error) {
	p, who := e.partition, e.fetch.request.reader
	switch {
	case who.isFollower():
		return logstore.Range{}, kafka.OffsetMovedToTieredStorage
	case !granted.leading:
		return logstore.Range{}, kafka.NotLeaderOrFollower
	}
	read := ArchiveRead{e.position.offset, maxBytes, wholeFirstBatch, who.upTo == logstore.ToLastStable}
	records, err := p.manager.options.Archive.Read(p.id, read, e)
	if errors.Is(err, ErrNotYet) {
		return logstore.RangeOf(nil, 0, 0, nil), nil
	}
	if next, skips := errors.AsType[NoBatchBelow](err); skips {
		records, err = p.read(granted, who, kafka.Offset(next), maxBytes, wholeFirstBatch)
		if errors.Is(err, kafka.OffsetMovedToTieredStorage) {
			err = kafka.NotLeaderOrFollower // The local start has just moved, and the client will ask again.
		}
	}
	return records, err
}
