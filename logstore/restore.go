package logstore

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/logstore/internal/disk"
	"klamm/logstore/internal/epoch"
	"klamm/logstore/internal/producer"
	"klamm/logstore/internal/segment"
)

// This file builds a log from what was kept elsewhere.

// ResumeFrom is RestartAt for a log whose earlier batches are elsewhere. A crash
// leaves a prefix of the old log, an empty one at offset 0, or the new one whole.
func (l *Log) ResumeFrom(state State) error {
	epochs, epochsErr := epoch.Decode(state.Epochs)
	entries, producersErr := logfile.DecodeSnapshot(state.Producers)
	if err := errors.Join(epochsErr, producersErr); err != nil {
		return kafka.Errorf(kafka.CorruptMessage, "the state of %v at offset %d is malformed: %w", l.partition, state.Offset, err)
	}
	l.work.Lock()
	defer l.work.Unlock()
	if err := cmp.Or(l.locked(l.writable), l.checkRoomToShorten()); err != nil {
		return err
	}
	if err := l.shorten(restartAt(0), l.discard); err != nil {
		return err
	}
	err := errors.Join(
		vfs.Replace(l.folder, l.snapshotPath(state.Offset), state.Producers),
		vfs.Replace(l.folder, l.folder.Path(logfile.LeaderEpochs), state.Epochs))
	l.mu.Lock()
	empty := l.active()
	l.snapshots, l.epochs.Unsaved = []kafka.Offset{state.Offset}, true
	l.mu.Unlock()
	if err != nil {
		return l.locked(func() error { return errors.Join(err, l.dropSnapshotsAbove(0)) })
	}
	// Side by side with the new segment, the empty one would hide a gap.
	if err := errors.Join(empty.Remove(), l.folder.Sync()); err != nil {
		return l.dir.takeOffline(err)
	}
	producers := producer.Restore(entries, state.Offset)
	plan := shortening{end: state.Offset, producers: &producers, epochs: &epochs}
	return l.shorten(plan, func(*segment.Segment) error { return nil })
}

// Earlier is a stretch of the Remote that reaches the first local segment.
type Earlier struct {
	Base kafka.Offset // Its first offset.
	// Batches yields runs of whole batches. Those that the log has are passed over.
	Batches iter.Seq2[[]byte, error]
	Aborts  []byte // As in Sealed.
	After   State
}

// prepending is a segment that grows under a name which a start removes.
type prepending struct {
	*Log
	folder  *disk.Folder
	next    *segment.Segment // The log's first.
	segment *segment.Segment
}

// Prepend puts a segment before the log's first, durably.
func (l *Log) Prepend(earlier Earlier) (err error) {
	l.mu.Lock()
	p := prepending{Log: l, folder: l.folder, next: l.segments[0]}
	l.mu.Unlock()
	if earlier.Base >= p.next.Base || earlier.After.Offset < p.next.Base {
		return fmt.Errorf("the offsets from %d to %d do not lead up to %d", earlier.Base, earlier.After.Offset, p.next.Base)
	}
	err = p.step(func() (err error) {
		p.segment, err = segment.Create(p.folder, earlier.Base, logfile.Cleaned)
		return err
	})
	if err != nil {
		return err
	}
	defer func() {
		if err != nil && p.segment != nil {
			_ = p.segment.Remove() // Or else the next start does.
		}
	}()
	for batches, err := range earlier.Batches {
		if err == nil {
			err = p.step(func() error { return p.add(batches) })
		}
		if err != nil {
			return err
		}
	}
	if err := p.step(func() error { return p.finish(earlier) }); err != nil {
		return err
	}
	return p.step(p.install)
}

// step runs do unless the log has changed in a way that leaves no place for the segment.
func (p *prepending) step(do func() error) error {
	p.work.Lock()
	defer p.work.Unlock()
	p.mu.Lock()
	err, same := errors.Join(p.writable(), p.dir.admitsWrites()), p.Log.folder == p.folder && p.segments[0] == p.next
	p.mu.Unlock()
	if err != nil {
		return err
	}
	if !same {
		return fmt.Errorf("the front of %v has changed meanwhile", p.partition)
	}
	return p.report(do())
}

func (p *prepending) add(batches []byte) error {
	var headers []record.Header
	size := 0
	for size < len(batches) {
		h := record.Batch(batches[size:]).Header()
		if h.Last >= p.next.Base {
			break
		}
		headers, size = append(headers, h), size+h.Size
	}
	p.dir.measure()
	if err := p.segment.Write(batches[:size]); err != nil {
		return err
	}
	for i := range headers {
		p.segment.Track(&headers[i], p.Settings())
	}
	return nil
}

func (p *prepending) finish(earlier Earlier) error {
	for _, abort := range logfile.DecodeAborts(earlier.Aborts) {
		if abort.Marker < p.next.Base {
			p.segment.TrackAbort(abort)
		}
	}
	if err := errors.Join(p.segment.WriteIndexes(), p.segment.Sync()); err != nil {
		return err
	}
	p.mu.Lock()
	at, found := slices.BinarySearch(p.snapshots, p.next.Base)
	p.mu.Unlock()
	if !found && earlier.After.Offset == p.next.Base {
		if err := vfs.Replace(p.folder, p.snapshotPath(p.next.Base), earlier.After.Producers); err != nil {
			return err
		}
		p.mu.Lock()
		p.snapshots = slices.Insert(p.snapshots, at, p.next.Base)
		p.mu.Unlock()
	}
	// Recovery must not replay from the new segment, before which there is no snapshot.
	if err := p.flush(wholeLog); err != nil {
		return err
	}
	return p.dir.save(recoveryPoints)
}

// install names the batches last: without its .txnindex they would show aborted records.
func (p *prepending) install() error {
	files := p.segment.Files()
	for _, group := range [][]*disk.File{files[1:], files[:1]} {
		for _, f := range group {
			if err := f.SetStage(logfile.Live); err != nil {
				return err
			}
		}
		if err := p.folder.Sync(); err != nil {
			return err
		}
	}
	p.segment.Rest()
	p.mu.Lock()
	p.start = max(p.first(), p.segment.Base)
	p.segments, p.segment = slices.Insert(slices.Clone(p.segments), 0, p.segment), nil
	p.revision++
	p.mu.Unlock()
	return p.dir.save(startOffsets)
}
