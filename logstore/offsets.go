package logstore

import (
	"klamm/kafka"
)

// Offsets are the marks of a log at one moment.
type Offsets struct {
	Start         kafka.Offset // The first that a client may read.
	LocalStart    kafka.Offset // The first of those that is on this broker's disk.
	LastStable    kafka.Offset // Every transaction below it is decided.
	HighWatermark kafka.Offset // Every in-sync replica has the records below it.
	End           kafka.Offset // The next to be written.
}

// Offsets returns the log's marks.
func (l *Log) Offsets() Offsets {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Offsets{
		Start: l.first(), LocalStart: max(l.start, l.segments[0].Base),
		LastStable: l.lastStable(), HighWatermark: l.highWatermark, End: l.end,
	}
}

func (l *Log) lastStable() kafka.Offset { return max(l.start, l.producers.LastStable(l.highWatermark)) }

// SetHighWatermark moves the high watermark, up or down, within the log.
func (l *Log) SetHighWatermark(offset kafka.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setHighWatermark(offset)
}

func (l *Log) setHighWatermark(offset kafka.Offset) {
	l.highWatermark = min(max(offset, l.start), l.end)
	l.producers.Settle(l.highWatermark)
}

// AdvanceStart hides the records below an offset from readers. Retention then
// removes the segments that hold no others. An offset above the high watermark
// gives OffsetOutOfRange.
func (l *Log) AdvanceStart(offset kafka.Offset) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.usable(); err != nil {
		return err
	}
	if offset > l.highWatermark {
		return kafka.Errorf(kafka.OffsetOutOfRange, "%v cannot start at offset %d, above its high watermark %d",
			l.partition, offset, l.highWatermark)
	}
	if l.remote != nil {
		l.remote.Start = max(l.remote.Start, offset)
	}
	l.advanceStart(offset)
	return nil
}

func (l *Log) advanceStart(offset kafka.Offset) {
	l.start = max(l.start, offset)
	l.trimEpochs()
}
