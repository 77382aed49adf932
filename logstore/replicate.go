package logstore

import (
	"errors"
	"time"

	"klamm/config"
	"klamm/internal/record"
	"klamm/kafka"
)

// AppendReplicated adds batches from the leader, unchanged. It ignores a last
// batch that is cut short. It also stops before a batch of an epoch above
// leaderEpoch, which the sender can have only if it was deposed and refilled its
// log while the reply was on its way. After an error nothing was written, unless
// the disk is the cause.
func (l *Log) AppendReplicated(records []byte, leaderEpoch kafka.LeaderEpoch, now time.Time) error {
	records, err := verifyReplicated(records, leaderEpoch)
	if err != nil || len(records) == 0 {
		return err
	}
	h := record.Batch(records).Header()
	if err := l.makeWayFor(&h); err != nil {
		return err
	}
	settings := l.Settings()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writable(); err != nil {
		return err
	}
	if h.First < l.end {
		return kafka.Errorf(kafka.OffsetOutOfRange,
			"the leader sent offset %d of %v, which here ends at %d", h.First, l.partition, l.end)
	}
	defer l.noteAppend(settings, now)
	for len(records) > 0 {
		h = record.Batch(records).Header()
		run := records[:l.runLength(records, settings, now)]
		if err := l.write(run, &h, settings, now); err != nil {
			return err
		}
		for records = records[len(run):]; len(run) > 0; run = run[h.Size:] {
			h = record.Batch(run).Header()
			l.track(&h, run[:h.Size], settings)
		}
	}
	return nil
}

// verifyReplicated returns the part of records that a follower takes.
func verifyReplicated(records []byte, leaderEpoch kafka.LeaderEpoch) ([]byte, error) {
	var h record.Header
	for size, next := 0, kafka.Offset(0); ; size, next = size+h.Size, h.Last+1 {
		batch, err := record.Next(records[size:], &h)
		if errors.Is(err, record.ErrIncomplete) || err == nil && h.Epoch > leaderEpoch {
			return records[:size], nil
		}
		if err == nil {
			err = batch.Verify()
		}
		if err != nil {
			return nil, err
		}
		if h.First < next {
			return nil, kafka.Errorf(kafka.CorruptMessage, "a batch at offset %d follows one that ends at %d", h.First, next-1)
		}
	}
}

// makeWayFor lets an empty log take the batch that holds its first offset. The
// leader's log may start in the middle of one.
func (l *Log) makeWayFor(h *record.Header) error {
	l.mu.Lock()
	straddles := h.First < l.end && l.end <= h.Last && l.size() == 0
	l.mu.Unlock()
	if straddles {
		return l.RestartAt(h.First)
	}
	return nil
}

// runLength returns how many bytes of batches can go to one segment in one write.
func (l *Log) runLength(batches []byte, settings *config.Topic, now time.Time) int {
	h := record.Batch(batches).Header()
	if l.active().Size == 0 || !l.fits(&h, 0, settings, now) {
		return h.Size // A segment's first batch sets its age, which decides about the rest.
	}
	size, room := h.Size, l.active().IndexRoom(settings)
	for count := 1; size < len(batches); count, size = count+1, size+h.Size {
		h = record.Batch(batches[size:]).Header()
		mostEntries := min(count, 1+size/max(1, int(settings.IndexIntervalBytes)))
		if mostEntries >= room || !l.fits(&h, size, settings, now) {
			break
		}
	}
	return size
}
