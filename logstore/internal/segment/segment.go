// Package segment is one stretch of a log: a file of batches, named for the
// offset at which it starts, and its three indexes.
//
// Bytes are only ever added at the end or cut off. The log's lock guards a
// Segment. A View, taken under that lock, reads without it.
package segment

import (
	"errors"
	"slices"
	"sort"
	"sync/atomic"

	"klamm/config"
	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/logstore/internal/disk"
)

// Segment is a file of batches and its indexes.
type Segment struct {
	Base kafka.Offset
	Size int64
	Data *disk.File

	folder         *disk.Folder
	offsets, times index
	abortFile      *disk.File
	aborts         []logfile.Abort
	abortsWritten  int
	cuts           int   // How often bytes were cut off.
	reserved       int64 // Up to where the file was given disk blocks in advance.

	// A segment that was only found on disk knows none of the following, until a
	// cut is applied to it.
	tracked        bool
	firstTimestamp kafka.Timestamp   // Of the first batch.
	latest         logfile.TimeEntry // The largest timestamp so far.
	latestIndexed  kafka.Timestamp
	unindexed      int64 // Bytes since the last entry of the offset index.

	foundLatest atomic.Pointer[logfile.TimeEntry] // The last time entry, once read.
}

func assemble(folder *disk.Folder, base kafka.Offset, file func(logfile.Kind) *disk.File) *Segment {
	return &Segment{
		Base: base, folder: folder, Data: file(logfile.Log), abortFile: file(logfile.AbortIndex),
		offsets: index{file: file(logfile.OffsetIndex), width: logfile.OffsetEntrySize},
		times:   index{file: file(logfile.TimeIndex), width: logfile.TimeEntrySize},

		firstTimestamp: kafka.NoTimestamp, latestIndexed: kafka.NoTimestamp,
		latest: logfile.TimeEntry{Timestamp: kafka.NoTimestamp, Offset: base},
	}
}

// Create makes an empty segment. Its index files appear when first written.
func Create(folder *disk.Folder, base kafka.Offset, stage logfile.Stage) (*Segment, error) {
	s := assemble(folder, base, func(kind logfile.Kind) *disk.File {
		return folder.File(logfile.Name{Offset: base, Kind: kind, Stage: stage}, false)
	})
	s.tracked = true
	return s, s.Data.Create()
}

// Open returns a segment that is on disk. The set holds the folder's files.
func Open(folder *disk.Folder, log logfile.Name, files map[logfile.Name]bool) (*Segment, error) {
	s := assemble(folder, log.Offset, func(kind logfile.Kind) *disk.File {
		name := logfile.Name{Offset: log.Offset, Kind: kind, Stage: log.Stage}
		return folder.File(name, files[name])
	})
	s.offsets.written, s.times.written = -1, -1
	var err error
	if s.Size, err = s.Data.Size(); err != nil || !s.abortFile.Exists() {
		return s, err
	}
	content, err := vfs.ReadFile(folder, s.abortFile.Path())
	s.aborts = logfile.DecodeAborts(content)
	s.abortsWritten = len(s.aborts)
	return s, err
}

// The places of a segment's files in what Files and Lengths return.
const (
	DataAt = iota
	offsetsAt
	timesAt
	abortsAt
	fileCount
)

// Files returns the segment's files, the batches first. Some may not exist.
func (s *Segment) Files() [fileCount]*disk.File {
	return [...]*disk.File{DataAt: s.Data, offsetsAt: s.offsets.file, timesAt: s.times.file, abortsAt: s.abortFile}
}

// Indexed reports whether the segment has the indexes that it needs.
func (s *Segment) Indexed() bool {
	return s.Size == 0 || s.offsets.file.Exists() && s.times.file.Exists()
}

// FirstTimestamp returns the largest timestamp of the first batch.
func (s *Segment) FirstTimestamp() kafka.Timestamp { return s.firstTimestamp }

// Reaches reports whether the indexes can name an offset.
func (s *Segment) Reaches(offset kafka.Offset) bool { return logfile.Reaches(s.Base, offset) }

// IndexRoom returns how many more entries the indexes take. The time index
// keeps one free for the end.
func (s *Segment) IndexRoom(settings *config.Topic) int {
	size := int(settings.SegmentIndexBytes)
	return min(size/logfile.OffsetEntrySize-s.offsets.count(), size/logfile.TimeEntrySize-1-s.times.count())
}

// Large writes cost the kernel a quarter less if their blocks are allocated
// beforehand, many at a time. The reserve is a small share of what a segment holds.
const (
	largeWrite   = 64 << 10
	reserveShare = 4
	maxReserve   = 16 << 20
)

// Reserve prepares the file for a write of so many bytes.
func (s *Segment) Reserve(size int, settings *config.Topic) error {
	end, limit := s.Size+int64(size), int64(settings.SegmentBytes)
	switch {
	case end <= s.reserved:
		return nil
	case settings.Preallocate:
		s.reserved = max(end, limit)
	case size >= largeWrite && s.Size/reserveShare > int64(size):
		s.reserved = max(end, min(end+min(s.Size/reserveShare, maxReserve), limit))
	default:
		return nil
	}
	return s.Data.Preallocate(s.reserved)
}

// HasReserve reports whether TrimData would free disk blocks that Reserve took.
func (s *Segment) HasReserve() bool { return s.reserved > s.Size }

// Write puts batches at the end of the file, or leaves the file as it was. Track
// must follow for each.
func (s *Segment) Write(batches []byte) error {
	if err := errors.Join(s.offsets.write(indexChunk), s.times.write(indexChunk)); err != nil {
		return err
	}
	err := s.Data.Write(batches, s.Size)
	if err != nil {
		if undoErr := s.TrimData(); undoErr != nil {
			return undoErr
		}
	}
	return err
}

// TrimData drops the bytes after the last batch, and any preallocated space.
func (s *Segment) TrimData() error {
	s.reserved = 0
	return s.Data.Truncate(s.Size)
}

// Track takes in the batch that lies at the position Size.
func (s *Segment) Track(h *record.Header, settings *config.Topic) {
	if s.Size == 0 {
		s.firstTimestamp = h.MaxTimestamp
	}
	if h.MaxTimestamp > s.latest.Timestamp {
		s.latest = logfile.TimeEntry{Timestamp: h.MaxTimestamp, Offset: h.Last}
	}
	if s.unindexed > int64(settings.IndexIntervalBytes) {
		var e entry
		s.offsets.add(logfile.OffsetEntry{Offset: h.Last, Position: s.Size}.Append(e[:0], s.Base))
		s.indexLatest()
		s.unindexed = 0
	}
	s.Size += int64(h.Size)
	s.unindexed += int64(h.Size)
}

func (s *Segment) indexLatest() {
	if s.latest.Timestamp > s.latestIndexed {
		var e entry
		s.times.add(s.latest.Append(e[:0], s.Base))
		s.latestIndexed = s.latest.Timestamp
	}
}

// TrackAbort files a transaction whose abort marker is the latest batch.
func (s *Segment) TrackAbort(abort logfile.Abort) { s.aborts = append(s.aborts, abort) }

// AbortsFrom returns the aborts whose marker is at or after an offset. The
// result never changes.
func (s *Segment) AbortsFrom(offset kafka.Offset) []logfile.Abort {
	return slices.Clip(s.aborts[sort.Search(len(s.aborts), func(i int) bool { return s.aborts[i].Marker >= offset }):])
}

// WriteIndexes brings the index files up to date. The time index then ends with
// the largest timestamp, by which Kafka dates the segment.
func (s *Segment) WriteIndexes() error {
	s.indexLatest()
	if fresh := s.aborts[s.abortsWritten:]; len(fresh) > 0 {
		if err := s.abortFile.Write(logfile.EncodeAborts(fresh), int64(s.abortsWritten*logfile.AbortSize)); err != nil {
			return err
		}
		s.abortsWritten = len(s.aborts)
	}
	return errors.Join(s.times.finish(), s.offsets.finish())
}

// DropIndex starts a new offset index, under a name that the next start removes.
// A half-built index must not pass for a whole one. SetStage puts it in place.
func (s *Segment) DropIndex() error {
	s.offsets.file.Retire()
	err := s.folder.Remove(s.offsets.file.Path())
	s.offsets.file = s.folder.File(logfile.Name{Offset: s.Base, Kind: logfile.OffsetIndex, Stage: logfile.Cleaned}, false)
	return errors.Join(err, s.folder.Sync())
}

// Each calls do for each file, and stops at the first error.
func (s *Segment) Each(do func(*disk.File) error) error {
	for _, f := range s.Files() {
		if err := do(f); err != nil {
			return err
		}
	}
	return nil
}

// Sync makes what was written durable. It needs no lock.
func (s *Segment) Sync() error { return s.Each((*disk.File).Sync) }

// SetStage renames the segment's files, the batches first.
func (s *Segment) SetStage(stage logfile.Stage) error {
	return s.Each(func(f *disk.File) error { return f.SetStage(stage) })
}

// Rest closes the files until they are next used.
func (s *Segment) Rest() {
	for _, f := range s.Files() {
		f.Rest()
	}
}

// Remove retires the segment and removes its files at once.
func (s *Segment) Remove() error {
	s.Retire()
	return s.Each(func(f *disk.File) error { return s.folder.Remove(f.Path()) })
}

// Retire closes the files for good, each when its last reader has finished.
func (s *Segment) Retire() {
	for _, f := range s.Files() {
		f.Retire()
	}
}
