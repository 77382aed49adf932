package logstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"go.uber.org/zap"

	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/logstore/internal/epoch"
	"klamm/logstore/internal/segment"
)

// recovery opens a log that is on disk. There is one way, whether or not the
// broker crashed: trust what lies below the recovery point, and replay the rest
// as if it were being appended. After a clean stop there is no rest.
type recovery struct {
	*Log

	trusted   kafka.Offset       // The recovery point, as it was saved.
	remaining []*segment.Segment // Found on disk, and not yet part of the log.
	// gapsAreLosses is set if a gap between segments can only be lost writes.
	gapsAreLosses bool
	replayed      int64 // Bytes.
}

// load reads the log from its folder, given what the checkpoints say about it.
func (l *Log) load(ctx context.Context, marks logMarks) (replayed int64, err error) {
	r := recovery{Log: l, trusted: marks.recoveryPoint}
	l.highWatermark, l.cleanedTo = marks.highWatermark, marks.cleanedTo
	defer func() {
		for _, s := range slices.Concat(l.segments, r.remaining) {
			s.Rest()
		}
	}()
	if err := r.findFiles(marks); err != nil {
		return 0, err
	}
	epochsKnown, err := r.readMetadata()
	if err != nil {
		return 0, err
	}
	err = r.resume(epochsKnown)
	if err == nil {
		err = r.replay(ctx)
	}
	if found, ok := errors.AsType[*segment.Damage](err); ok {
		l.noteDamage(found)
		l.damage.blocks, l.damage.beyond, err = true, r.remaining, nil
	}
	if err != nil {
		return 0, err
	}
	return r.replayed, r.settle(marks.start)
}

// findFiles lists the segments and snapshots, once a crash's leftovers are tidied.
func (r *recovery) findFiles(marks logMarks) error {
	files, err := listFolder(r.folder)
	if err != nil {
		return err
	}
	if err := files.tidy(); err != nil {
		return err
	}
	for _, name := range files.of(logfile.Snapshot, logfile.Live) {
		r.snapshots = append(r.snapshots, name.Offset)
	}
	if r.remaining, err = files.openSegments(); err != nil {
		return err
	}
	if len(r.remaining) == 0 {
		first, err := segment.Create(r.folder, marks.start, logfile.Live)
		r.remaining, r.namesUnsynced = append(r.remaining, first), true
		return err
	}
	// Klamm rolls at the end of the log and compacts only below the saved recovery
	// point. Kafka keeps to neither, so its logs may have true gaps above it.
	if last := r.remaining[len(r.remaining)-1]; marks.checkpointed && last.Base > r.trusted {
		padded, err := last.IndexIsPadded(r.Settings())
		r.gapsAreLosses = !padded
		return err
	}
	return nil
}

// readMetadata reads the topic id and the leader epochs. The batches can give the
// epochs again, but not the id.
func (r *recovery) readMetadata() (epochsKnown bool, err error) {
	path := r.folder.Path(logfile.PartitionMetadata)
	text, err := vfs.ReadFile(r.folder, path)
	if err == nil {
		if r.id, err = logfile.DecodeTopicID(text); err != nil {
			if r.trusted > 0 && len(text) > 0 {
				return false, fmt.Errorf("%s is malformed: %w", path, err)
			}
			err = r.folder.Remove(path) // It was torn before the log's first sync.
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}

	path = r.folder.Path(logfile.LeaderEpochs)
	if text, err = vfs.ReadFile(r.folder, path); err == nil {
		if r.epochs, err = epoch.Decode(text); err == nil {
			return true, nil
		}
		r.logger().Warn("Rebuilding the leader epochs", zap.String("file", path), zap.Error(err))
	} else if !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	r.epochs = epoch.History{Unsaved: true}
	return false, nil
}

// resume makes the log what it was at the recovery point, or at the first
// segment that lacks its indexes.
func (r *recovery) resume(epochsKnown bool) error {
	from := r.trusted
	for len(r.remaining) > 1 && r.remaining[1].Base <= from && r.remaining[0].Indexed() {
		r.segments, r.remaining = append(r.segments, r.remaining[0]), r.remaining[1:]
	}
	if !r.remaining[0].Indexed() {
		from = r.remaining[0].Base
	}
	if err := r.takeNext(from); err != nil {
		return err
	}
	views := viewsOf(r.segments)
	if err := r.dropSnapshotsAbove(max(r.end, r.trusted)); err != nil {
		return err
	}
	r.syncedSnapshot = kafka.NoOffset
	producers, unreadable, err := r.producersAt(r.end, r.highWatermark, views, r.snapshots)
	if r.producers = producers; err != nil {
		return err
	}
	if err := r.dropSnapshots(func(offset kafka.Offset) bool { return slices.Contains(unreadable, offset) }); err != nil {
		return err
	}
	for _, offset := range r.snapshots {
		if offset <= r.trusted {
			r.syncedSnapshot = offset
		}
	}
	if epochsKnown {
		return nil
	}
	return walkHeaders(views, views[0].Base, r.end, func(s *record.Scanner) { r.epochs.Observe(s.Epoch, s.First, s.Last) })
}

// takeNext makes the next segment the active one, as far as it lies below from.
func (r *recovery) takeNext(from kafka.Offset) error {
	s := r.remaining[0]
	r.remaining = r.remaining[1:]
	r.activate(s, kafka.TimestampOf(r.store.now()))
	r.end = s.Base
	cut, err := s.View().PlanCut(from)
	if found, ok := errors.AsType[*segment.Damage](err); ok {
		s.Size, r.end = found.Position, found.Offset // The indexes stay as they are.
	}
	if err == nil && from <= s.Base && s.Base < r.trusted && s.Size > 0 {
		r.logger().Warn("Rebuilding indexes", zap.String("segment", s.Data.Path()))
		err = s.DropIndex()
	}
	if err == nil {
		r.end, err = cut.Offset, s.Apply(cut)
	}
	r.tail.reset(r.end, s.Size)
	return err
}

// replay takes in the batches after the recovery point, segment by segment, up to
// the first that a crash tore.
func (r *recovery) replay(ctx context.Context) error {
	for {
		if err := r.replayActive(ctx); err != nil || len(r.remaining) == 0 {
			return err
		}
		next := r.remaining[0].Base
		// One file can lose its last writes at a batch's end while the next keeps its own.
		if r.gapsAreLosses && r.end < next && r.end >= r.trusted && next > r.cleanedTo && next-r.end < math.MaxInt32/2 {
			return r.cutTail(fmt.Sprintf("the offsets from %d to %d are missing", r.end, next-1))
		}
		if err := r.finishSegment(r.active(), next); err != nil && !vfs.OutOfSpace(err) {
			return err
		}
		r.active().Rest()
		if err := r.takeNext(next); err != nil {
			return err
		}
	}
}

// replayActive reads the rest of the active segment's file.
func (r *recovery) replayActive(ctx context.Context) (err error) {
	s, settings := r.active(), r.Settings()
	view, from := s.View(), segment.Place{Position: s.Size, Offset: r.end}
	if view.Size, err = s.Data.Size(); err != nil {
		return err
	}
	limit := kafka.Offset(math.MaxInt64)
	if len(r.remaining) > 0 {
		limit = r.remaining[0].Base
	}
	_, err = view.Walk(from, record.Bulk, func(scan *record.Scanner) bool {
		if scan.Last >= limit {
			scan.Reject(fmt.Errorf("the batch ends at offset %d, within the next segment", scan.Last))
			return false
		}
		batch := scan.Batch()
		if batch == nil {
			return false
		}
		r.track(&scan.Header, batch, settings)
		r.producers.Settle(r.highWatermark)
		return ctx.Err() == nil
	})
	if s.Size > from.Position {
		r.replayed += s.Size - from.Position
		s.Data.MarkUnsynced()
	}
	if found, ok := errors.AsType[*segment.Damage](err); ok && r.end >= r.trusted {
		err = r.cutTail(found.Reason)
	}
	if err = errors.Join(err, ctx.Err()); err != nil || from.Offset >= r.trusted || s.Size == from.Position {
		return err
	}
	// These batches were trusted, so the next start will trust their indexes.
	if err := s.WriteIndexes(); err != nil {
		return err
	}
	if err := s.Sync(); err != nil {
		return err
	}
	return s.SetStage(logfile.Live)
}

// cutTail drops what a crash tore, and all that follows it.
func (r *recovery) cutTail(reason string) error {
	s := r.active()
	r.logger().Warn("Cutting a torn tail", zap.String("file", s.Data.Path()), zap.Int64("position", s.Size),
		zap.Int64("offset", int64(r.end)), zap.Int("laterSegments", len(r.remaining)), zap.String("reason", reason))
	for _, later := range slices.Backward(r.remaining) {
		if err := later.Remove(); err != nil {
			return err
		}
	}
	r.remaining = nil
	if err := r.folder.Sync(); err != nil {
		return err
	}
	if err := s.TrimData(); err != nil {
		return err
	}
	return s.Data.Sync()
}

// settle sets the log's marks, now that its end is known.
func (r *recovery) settle(start kafka.Offset) error {
	now := r.store.now()
	r.start = max(start, r.segments[0].Base)
	if r.blocked() {
		r.end, r.recoveryPoint = max(r.end, r.start), r.trusted
		r.tail.reset(r.end, r.active().Size)
		r.synced, r.durable = r.end, r.end
		r.setHighWatermark(r.highWatermark)
		return nil
	}
	if r.end < r.trusted && r.trusted != logfile.Everything {
		r.logger().Warn("The log ends before its recovery point, so files were removed or cut",
			zap.Int64("end", int64(r.end)), zap.Int64("recoveryPoint", int64(r.trusted)))
	}
	r.recoveryPoint = min(r.trusted, r.end)
	r.synced, r.durable, r.cleanedTo = r.recoveryPoint, r.end, min(r.cleanedTo, r.end)
	if n := len(r.snapshots); n > 0 && r.snapshots[n-1] > r.end {
		if err := r.dropSnapshotsAbove(r.end); err != nil {
			return err
		}
	}
	slices.Sort(r.snapshots)
	r.epochs.DropFrom(r.end + 1)
	r.trimEpochs()
	r.setHighWatermark(r.highWatermark)
	r.folderUnsynced = r.trusted == 0 && !r.dir.stoppedCleanly
	if r.recoveryPoint < r.end {
		r.namesUnsynced, r.unflushedSince = true, now
		r.dir.requestFlush(r.Log)
	} else if r.end > 0 && !slices.Contains(r.snapshots, r.end) {
		r.namesUnsynced = true // So that a clean stop leaves the snapshot that Kafka relies on.
	}
	if r.start > r.end { // The records that were lost had all been deleted.
		return r.shorten(restartAt(r.start), r.discard)
	}
	return nil
}
