package logstore

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"

	"go.uber.org/zap"

	"klamm/internal/logfile"
	"klamm/kafka"
	"klamm/logstore/internal/epoch"
	"klamm/logstore/internal/producer"
	"klamm/logstore/internal/segment"
)

// TruncateTo removes the batches that reach an offset, so the log may end before
// it, and forgets the epochs that start from there. It may sync.
func (l *Log) TruncateTo(offset kafka.Offset) error {
	l.work.Lock()
	defer l.work.Unlock()
	l.mu.Lock()
	err, nothingToCut := l.writable(), offset >= l.end
	if err == nil && nothingToCut {
		l.epochs.DropFrom(l.end)
	}
	l.mu.Unlock()
	if err != nil || nothingToCut {
		return err
	}
	if err := l.checkRoomToShorten(); err != nil {
		return err
	}
	plan, err := l.planTruncation(max(offset, 0))
	if err != nil {
		return l.report(err)
	}
	return l.shorten(plan, l.discard)
}

// RestartAt empties the log, which then starts and ends at an offset. It syncs.
func (l *Log) RestartAt(offset kafka.Offset) error {
	l.work.Lock()
	defer l.work.Unlock()
	if err := cmp.Or(l.locked(l.writable), l.checkRoomToShorten()); err != nil {
		return err
	}
	return l.shorten(restartAt(max(offset, 0)), l.discard)
}

// checkRoomToShorten puts off a truncation that could run out of space halfway,
// which would take the directory offline. It may use most of the reserve.
func (l *Log) checkRoomToShorten() error {
	const enough = 1 << 20
	dir := l.directory()
	space, err := dir.disk.Space(dir.path)
	if err == nil && space.Usable <= min(enough, l.store.tuning().reserve(space.Total)) {
		err = fmt.Errorf("truncating %v: %w", l.partition, syscall.ENOSPC)
	}
	return dir.failed(err)
}

// shortening is the log that a truncation leaves.
type shortening struct {
	end       kafka.Offset
	keep      int             // How many segments stay.
	cut       *segment.Cut    // Where the last of them ends, unless it stays whole.
	producers *producer.State // Nil if they stay as they are.
	epochs    *epoch.History  // Nil unless they are replaced.
	forgets   bool            // What went before is no longer this log's history.
}

func restartAt(offset kafka.Offset) shortening {
	return shortening{end: offset, producers: new(producer.State), forgets: true}
}

// planTruncation does all of a truncation's reading, outside mu.
func (l *Log) planTruncation(offset kafka.Offset) (shortening, error) {
	l.mu.Lock()
	views, snapshots := viewsOf(l.segments[:l.segmentAt(offset)+1]), slices.Clone(l.snapshots)
	highWatermark, producers := l.highWatermark, l.producers
	l.mu.Unlock()

	last := views[len(views)-1]
	if offset < last.Base {
		return restartAt(offset), nil
	}
	cut, err := last.PlanCut(offset)
	if err != nil {
		return shortening{}, err
	}
	plan := shortening{end: cut.Offset, keep: len(views) - 1}
	if cut.Position > 0 {
		plan.keep, plan.cut = len(views), &cut
	}
	if producers.DependsOn(plan.end) {
		producers, _, err = l.producersAt(plan.end, highWatermark, views, snapshots)
		plan.producers = &producers
	}
	return plan, err
}

// shorten carries out a truncation. After a crash at any point the log is a
// prefix of what it was, and once shorten returns the removed batches stay away.
func (l *Log) shorten(plan shortening, dispose func(*segment.Segment) error) error {
	trusted := plan.end
	if plan.cut != nil {
		trusted-- // Until the cut is synced, recovery must read the end of that segment.
	}
	l.mu.Lock()
	oldEnd := l.end
	l.recoveryPoint = min(l.recoveryPoint, trusted)
	l.mu.Unlock()
	// Otherwise a torn append after the cut would pass for damage, or go unseen.
	if err := l.dir.saveIfAbove(l.partition, trusted, recoveryPoints); err != nil {
		return l.report(err)
	}
	l.mu.Lock()
	err := l.applyShortening(plan, dispose)
	if err != nil {
		err = l.dir.takeOffline(err) // The log in memory no longer matches the disk.
	}
	l.mu.Unlock()
	if err != nil {
		return err
	}
	l.logger().Info("Truncated the log", zap.Int64("from", int64(oldEnd)), zap.Int64("to", int64(plan.end)))
	if err = l.flush(wholeLog); err == nil {
		err = l.dir.saveIfAbove(l.partition, plan.end, startOffsets, highWatermarks, cleanerProgress)
	}
	if err != nil {
		return l.dir.takeOffline(err)
	}
	return nil
}

func (l *Log) applyShortening(plan shortening, dispose func(*segment.Segment) error) error {
	l.revision++
	if err := l.dropSnapshotsAbove(plan.end); err != nil {
		return err
	}
	for _, s := range slices.Backward(l.segments[plan.keep:]) {
		if err := dispose(s); err != nil {
			return err
		}
	}
	if plan.cut != nil {
		last := l.segments[plan.keep-1]
		if err := last.Apply(*plan.cut); err != nil {
			return err
		}
		if err := last.TrimData(); err != nil {
			return err
		}
	}
	// A socket may still refer to the pages of the bytes that were cut. Later
	// batches therefore go to a new file, and never into their place.
	next, err := segment.Create(l.folder, plan.end, logfile.Live)
	if err != nil {
		return err
	}
	l.segments = slices.Clone(l.segments[:plan.keep])
	l.activate(next, kafka.TimestampOf(l.store.now()))

	l.end, l.start = plan.end, min(l.start, plan.end)
	l.epochs.DropFrom(plan.end)
	if plan.keep == 0 {
		l.start = plan.end
	}
	if plan.epochs != nil {
		l.epochs = *plan.epochs
	} else if plan.keep == 0 && (plan.forgets || !l.tiered()) {
		l.epochs.DropFrom(0)
	}
	if plan.producers != nil {
		l.producers = *plan.producers
	}
	l.setHighWatermark(l.highWatermark)
	l.synced, l.durable, l.namesUnsynced = min(l.synced, plan.end), plan.end, true
	l.cleanedTo = min(l.cleanedTo, plan.end)
	if l.damage != nil && l.damage.Offset >= plan.end {
		l.damage = nil
	}
	return l.dropSnapshots(func(offset kafka.Offset) bool { return offset < l.segments[0].Base || plan.forgets })
}

// discard takes a segment's files out of the log. Readers that hold them go on,
// and they are removed after file.delete.delay.ms.
func (l *Log) discard(s *segment.Segment) error {
	s.Retire()
	if err := s.SetStage(logfile.Deleted); err != nil {
		return err
	}
	for _, f := range s.Files() {
		if f.Exists() {
			l.dir.removeLater(f.Path(), l.Settings().FileDeleteDelay)
		}
	}
	return nil
}
