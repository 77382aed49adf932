package logstore

import (
	"fmt"
	"hash/crc32"
	"time"

	"klamm/config"
	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/logstore/internal/segment"
)

// fits reports whether the active segment takes a batch after so many more bytes.
func (l *Log) fits(h *record.Header, after int, settings *config.Topic, now time.Time) bool {
	active := l.active()
	if !active.Reaches(h.Last) {
		return false
	}
	if active.Size == 0 {
		return true
	}
	since, until := active.FirstTimestamp(), h.MaxTimestamp
	if since < 0 {
		since, until = l.activeSince, kafka.TimestampOf(now)
	}
	return active.Size+int64(after+h.Size) <= int64(settings.SegmentBytes) &&
		active.IndexRoom(settings) > 0 && !olderThan(l.segmentAge(settings), since, until)
}

// segmentAge returns how long the active segment may stay so. The jitter, which
// keeps a broker's logs from all rolling at once, is a hash and needs no state.
func (l *Log) segmentAge(settings *config.Topic) time.Duration {
	age := settings.SegmentAge
	if settings.Compact && settings.MaxCompactionLag > 0 {
		age = min(age, settings.MaxCompactionLag)
	}
	if jitter := min(settings.SegmentJitter, age); jitter > 0 && age != config.Forever {
		age -= time.Duration(float64(jitter) * l.jitter)
	}
	return age
}

// roll starts a new segment, and leaves the old one to be synced in the background.
func (l *Log) roll(base kafka.Offset, now time.Time) error {
	old := l.active()
	if old.Base == base {
		return nil
	}
	// Retention rolls too, and must work on a full disk. The flush catches up.
	if err := l.finishSegment(old, base); err != nil && !vfs.OutOfSpace(err) {
		return err
	}
	next, err := segment.Create(l.folder, base, logfile.Live)
	if err != nil {
		return err
	}
	l.activate(next, kafka.TimestampOf(now))
	l.end, l.namesUnsynced = base, true
	l.dir.requestFlush(l)
	return nil
}

// finishSegment writes what belongs to a segment that takes no more batches.
func (l *Log) finishSegment(s *segment.Segment, next kafka.Offset) error {
	if l.Settings().Preallocate || s.HasReserve() {
		if err := s.TrimData(); err != nil {
			return err
		}
	}
	if err := s.WriteIndexes(); err != nil {
		return err
	}
	return l.writeSnapshot(next)
}

// activate adds a segment at the end of the log.
func (l *Log) activate(s *segment.Segment, now kafka.Timestamp) {
	l.segments, l.activeSince = append(l.segments, s), now
	l.tail.reset(s.Base, s.Size)
	l.jitter = float64(crc32.ChecksumIEEE(fmt.Appendf(nil, "%v %d %d", l.partition, s.Base, now))) / (1 << 32)
}
