package segment

import (
	"slices"

	"klamm/config"
	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/kafka"
)

// Cut is the state of a segment after its batches below some offset. Truncation
// goes back to one, and recovery goes on from one.
type Cut struct {
	Place

	offsetEntries, timeEntries int
	firstTimestamp             kafka.Timestamp
	latest                     logfile.TimeEntry
	latestIndexed              kafka.Timestamp
	unindexed                  int64
}

// PlanCut finds the cut before the first batch that reaches an offset. It trusts
// the indexes only below that offset. With a *Damage it returns the cut before
// the damage.
func (v View) PlanCut(offset kafka.Offset) (Cut, error) {
	cut := Cut{firstTimestamp: kafka.NoTimestamp}
	var err error
	cut.timeEntries, cut.latest, err = v.searchTimes(func(e logfile.TimeEntry) bool { return e.Offset < offset })
	if err != nil {
		return cut, err
	}
	cut.latestIndexed = cut.latest.Timestamp

	var reached *Place
	if offset <= v.Base {
		v.Size = 0
	}
	// Each entry of the offset index came with one for the time, if that had grown,
	// so only the batches from the last entry on can hold a later time.
	cut.Place, cut.offsetEntries, err = v.skim(v.Start(),
		func(e logfile.OffsetEntry) bool { return e.Offset < offset && e.Position < v.Size },
		func(s *record.Scanner) bool {
			if s.Last >= offset {
				return false
			}
			if s.MaxTimestamp > cut.latest.Timestamp {
				cut.latest = logfile.TimeEntry{Timestamp: s.MaxTimestamp, Offset: s.Last}
			}
			cut.unindexed += int64(s.Size)
			if s.Last+1 == offset { // What follows may be torn, and is not to be judged here.
				reached = &Place{Position: s.Position + int64(s.Size), Offset: offset}
			}
			return reached == nil
		})
	if reached != nil {
		cut.Place = *reached
	}
	if err != nil || cut.Position == 0 {
		return cut, err
	}
	if cut.latest.Offset >= cut.Offset && cut.Offset < offset {
		return v.PlanCut(cut.Offset) // The file is shorter than its time index.
	}
	cut.firstTimestamp, err = v.FirstTimestamp()
	return cut, err
}

// FirstTimestamp reads the largest timestamp of the first batch.
func (v View) FirstTimestamp() (kafka.Timestamp, error) {
	first := kafka.NoTimestamp
	_, err := v.Walk(v.Start(), record.HeaderSize, func(s *record.Scanner) bool {
		first = s.MaxTimestamp
		return false
	})
	return first, err
}

// Apply makes the segment and its indexes end at a cut. The file of batches
// keeps its bytes until TrimData.
func (s *Segment) Apply(cut Cut) error {
	if cut.Position == 0 {
		cut.offsetEntries, cut.timeEntries, cut.latestIndexed = 0, 0, kafka.NoTimestamp
		cut.latest = logfile.TimeEntry{Timestamp: kafka.NoTimestamp, Offset: s.Base}
	}
	s.cuts++
	s.Size, s.tracked, s.unindexed = cut.Position, true, cut.unindexed
	s.firstTimestamp, s.latest, s.latestIndexed = cut.firstTimestamp, cut.latest, cut.latestIndexed
	if err := s.offsets.keep(cut.offsetEntries); err != nil {
		return err
	}
	if err := s.times.keep(cut.timeEntries); err != nil {
		return err
	}
	s.aborts = slices.Clip(s.aborts[:len(s.aborts)-len(s.AbortsFrom(cut.Offset))])
	s.abortsWritten = min(s.abortsWritten, len(s.aborts))
	keep := int64(s.abortsWritten * logfile.AbortSize)
	if size, err := s.abortFile.Size(); err != nil || size == keep {
		return err
	}
	return s.abortFile.Truncate(keep)
}

// IndexIsPadded reports whether the offset index is filled up with zeros, as it
// is when Kafka was killed while the segment was active. Klamm never pads, though
// a power cut can leave a few zeros.
func (s *Segment) IndexIsPadded(settings *config.Topic) (bool, error) {
	size, err := s.offsets.file.Size()
	full := min(int64(settings.SegmentIndexBytes), 1<<20) // The setting may have changed since.
	if err != nil || size < logfile.OffsetEntrySize || size <= full-logfile.OffsetEntrySize {
		return false, err
	}
	var last [logfile.OffsetEntrySize]byte
	_, err = s.offsets.file.ReadAt(last[:], size-logfile.OffsetEntrySize)
	return logfile.IsPadding(last[:]), err
}
