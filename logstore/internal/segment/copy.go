package segment

import (
	"slices"

	"klamm/internal/logfile"
	"klamm/logstore/internal/disk"
)

// Copy is a segment's files on their way to another folder. A file only grows
// until its segment is cut, so copying can always go on from where it stopped.
type Copy struct {
	Source *Segment
	Target *Segment         // It knows nothing of its content until Adopt.
	Copied [fileCount]int64 // Bytes of each of Files.
	Sealed bool             // The source takes no more batches, and the target has its date.

	cuts int
}

// StartCopy creates the file of batches in another folder.
func (s *Segment) StartCopy(folder *disk.Folder, stage logfile.Stage) (*Copy, error) {
	target, err := Create(folder, s.Base, stage)
	return &Copy{Source: s, Target: target, cuts: s.cuts}, err
}

// Stale reports whether the source was cut since the copy began.
func (c *Copy) Stale() bool { return c.cuts != c.Source.cuts }

// Adopt returns the target as a segment that can take the source's place. All
// bytes must have been copied, under the log's lock.
func (c *Copy) Adopt() *Segment {
	from, to := c.Source, c.Target
	to.Size, to.aborts, to.abortsWritten = from.Size, from.aborts, from.abortsWritten
	to.tracked, to.unindexed = from.tracked, from.unindexed
	to.firstTimestamp, to.latest, to.latestIndexed = from.firstTimestamp, from.latest, from.latestIndexed
	to.offsets.adopt(&from.offsets)
	to.times.adopt(&from.times)
	return to
}

func (x *index) adopt(from *index) {
	from.mu.Lock()
	defer from.mu.Unlock()
	x.written, x.pending = from.written, slices.Clone(from.pending)
}

// Lengths returns how many bytes of each of Files are settled. A write that
// failed may have left more, which the next will replace.
func (v View) Lengths() (lengths [fileCount]int64, err error) {
	s := v.Segment
	lengths[DataAt], lengths[abortsAt] = v.Size, int64(v.abortsWritten*logfile.AbortSize)
	if lengths[offsetsAt], err = s.offsets.length(); err == nil {
		lengths[timesAt], err = s.times.length()
	}
	return lengths, err
}

// IndexSize returns the size of the larger index.
func (v View) IndexSize() (int64, error) {
	lengths, err := v.Lengths()
	return max(lengths[offsetsAt], lengths[timesAt]), err
}
