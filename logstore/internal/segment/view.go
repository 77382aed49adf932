package segment

import (
	"errors"
	"fmt"
	"time"

	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/kafka"
)

// View is a segment as it was at one moment, for reading without the log's
// lock. If the log is cut meanwhile, its answers and errors mean nothing.
type View struct {
	Segment *Segment // Only what never changes may be read through it.
	Base    kafka.Offset
	Size    int64

	tracked       bool
	latest        logfile.TimeEntry
	abortsWritten int
}

// View returns the segment as it is now.
func (s *Segment) View() View {
	return View{Segment: s, Base: s.Base, Size: s.Size, tracked: s.tracked, latest: s.latest, abortsWritten: s.abortsWritten}
}

// Damage is a place in a segment that should hold a batch and does not.
type Damage struct {
	File     string
	Position int64
	Offset   kafka.Offset // The first offset that may be affected.
	Reason   string
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d, offset %d: %s", d.File, d.Position, d.Offset, d.Reason)
}

// Place is where a batch starts, and the lowest offset that it may hold.
type Place struct {
	Position int64
	Offset   kafka.Offset
}

// Start returns the place of the first batch.
func (v View) Start() Place { return Place{Offset: v.Base} }

// Walk visits the batches from a place on, until visit returns false. It
// returns the place at which it stopped, and a *Damage if that is why.
func (v View) Walk(from Place, readSize int, visit func(*record.Scanner) bool) (Place, error) {
	s := record.Scan(v.Segment.Data, from.Position, v.Size, readSize)
	for s.Next() {
		if s.Last < from.Offset || !v.Segment.Reaches(s.Last) {
			s.Reject(fmt.Errorf("the batch ends at offset %d, which is out of order", s.Last))
			break
		}
		if !visit(s) {
			break
		}
		from = Place{Position: s.Position + int64(s.Size), Offset: s.Last + 1}
	}
	err := s.Close()
	if bad, ok := errors.AsType[*record.BadBatch](err); ok {
		err = &Damage{File: v.Segment.Data.Path(), Position: bad.Position, Offset: from.Offset, Reason: bad.Reason}
	}
	return from, err
}

// skim walks headers from the last index entry that satisfies before, or from
// floor if that is later. It also returns how many entries satisfy before.
func (v View) skim(floor Place, before func(logfile.OffsetEntry) bool, visit func(*record.Scanner) bool) (Place, int, error) {
	n, last, err := v.Segment.offsets.search(func(e entry) bool {
		return before(logfile.DecodeOffsetEntry(e[:], v.Base))
	})
	if err != nil {
		return floor, 0, err
	}
	if hint := logfile.DecodeOffsetEntry(last[:], v.Base); n > 0 && hint.Position > floor.Position {
		trusted := false
		place, err := v.Walk(Place{Position: hint.Position, Offset: floor.Offset}, record.Skim, func(s *record.Scanner) bool {
			trusted = trusted || s.Last <= hint.Offset
			return trusted && visit(s)
		})
		if _, damaged := errors.AsType[*Damage](err); trusted || err != nil && !damaged {
			return place, n, err
		}
		n = 0 // The entry points at no batch of its own. The batches are the truth.
	}
	place, err := v.Walk(floor, record.Skim, visit)
	return place, n, err
}

// Seek returns the place of the first batch that reaches an offset, and that
// batch's header. If there is none, the position is Size.
func (v View) Seek(offset kafka.Offset) (place Place, h record.Header, err error) {
	place, _, err = v.skim(v.Start(),
		func(e logfile.OffsetEntry) bool { return e.Offset <= offset && e.Position < v.Size },
		func(s *record.Scanner) bool {
			h = s.Header
			return s.Last < offset
		})
	return place, h, err
}

// Span is a run of whole batches.
type Span struct {
	Position int64
	Size     int
	Next     kafka.Offset // The offset after the last batch.
	Full     bool         // A further batch was left out for its size.
}

// Bounds say which batches a read takes.
type Bounds struct {
	From, Limit     kafka.Offset
	MaxBytes        int
	WholeFirstBatch bool
}

// Room returns how many bytes a read may take, given its first batch.
func (b Bounds) Room(firstBatchSize int) int {
	if b.WholeFirstBatch {
		return max(b.MaxBytes, firstBatchSize)
	}
	return b.MaxBytes
}

// Locate finds the batches within bounds. It ends on a batch's end, since the
// reader would only drop a part of one and ask for it again.
func (v View) Locate(b Bounds) (Span, error) {
	start, first, err := v.Seek(b.From)
	span := Span{Position: start.Position, Next: b.From}
	if err != nil || start.Position == v.Size || first.Last >= b.Limit {
		return span, err
	}
	room := b.Room(first.Size)
	if first.Size > room {
		span.Full = true
		return span, nil
	}
	furthest := start.Position + min(int64(room), v.Size-start.Position)
	end, _, err := v.skim(Place{Position: start.Position + int64(first.Size), Offset: first.Last + 1},
		// The walk must pass the entry's own batch, to learn the offset after it.
		func(e logfile.OffsetEntry) bool { return e.Offset < b.Limit && e.Position < furthest },
		func(s *record.Scanner) bool {
			span.Next = s.First
			span.Full = s.Last < b.Limit && s.Position+int64(s.Size) > furthest
			return s.Last < b.Limit && !span.Full
		})
	if _, damaged := errors.AsType[*Damage](err); damaged {
		err = nil // Serve what comes before. The next read meets the damage.
	}
	span.Size, span.Next = int(end.Position-start.Position), max(span.Next, end.Offset)
	return span, err
}

// Latest returns the largest timestamp, or NoTimestamp, and the batch that has it.
func (v View) Latest() (logfile.TimeEntry, error) {
	if v.tracked {
		return v.latest, nil
	}
	if found := v.Segment.foundLatest.Load(); found != nil {
		return *found, nil
	}
	_, latest, err := v.searchTimes(func(logfile.TimeEntry) bool { return true })
	if err == nil {
		v.Segment.foundLatest.Store(&latest)
		v.Segment.times.file.Rest()
	}
	return latest, err
}

func (v View) searchTimes(before func(logfile.TimeEntry) bool) (int, logfile.TimeEntry, error) {
	n, last, err := v.Segment.times.search(func(e entry) bool { return before(logfile.DecodeTimeEntry(e[:], v.Base)) })
	if n == 0 {
		return 0, logfile.TimeEntry{Timestamp: kafka.NoTimestamp, Offset: v.Base}, err
	}
	return n, logfile.DecodeTimeEntry(last[:], v.Base), err
}

// ModTime returns when the file of batches was last written.
func (v View) ModTime() (time.Time, error) {
	info, err := v.Segment.folder.Stat(v.Segment.Data.Path())
	return info.ModTime, err
}

// Date returns the time by which the segment ages: its largest timestamp, or,
// if it has none, that of its file.
func (v View) Date() (kafka.Timestamp, error) {
	if latest, err := v.Latest(); err != nil || latest.Timestamp >= 0 {
		return latest.Timestamp, err
	}
	modified, err := v.ModTime()
	return kafka.TimestampOf(modified), err
}

// Found is a record that a search by time found.
type Found struct {
	Offset    kafka.Offset
	Timestamp kafka.Timestamp
	Epoch     kafka.LeaderEpoch
}

// FindTime returns the first record, from an offset on, whose time is at least t.
func (v View) FindTime(t kafka.Timestamp, from kafka.Offset) (found Found, ok bool, err error) {
	_, earlier, err := v.searchTimes(func(e logfile.TimeEntry) bool { return e.Timestamp <= t })
	if err != nil {
		return found, false, err
	}
	start, _, err := v.Seek(max(from, earlier.Offset))
	if err != nil {
		return found, false, err
	}
	_, err = v.Walk(start, record.Skim, func(s *record.Scanner) bool {
		if s.MaxTimestamp < t {
			return true
		}
		batch := s.Batch()
		if batch == nil {
			return false
		}
		var bad error
		found.Epoch = s.Epoch
		if found.Offset, found.Timestamp, ok, bad = batch.FindTime(t, from); bad != nil {
			s.Reject(bad)
			return false
		}
		return !ok
	})
	return found, ok && err == nil, err
}
