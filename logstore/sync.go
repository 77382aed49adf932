package logstore

import (
	"slices"
	"time"

	"klamm/config"
	"klamm/internal/logfile"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/logstore/internal/segment"
)

// syncState says how much of a log would survive a power cut.
type syncState struct {
	// recoveryPoint is the offset below which batches, indexes, epochs and
	// producers are all synced, so that a start after a crash need not read them.
	recoveryPoint kafka.Offset
	// synced is the offset below which the batches are synced. Recovery rebuilds
	// the rest from them.
	synced  kafka.Offset
	durable kafka.Offset
	// syncedSnapshot is the offset up to which the snapshot files are synced.
	syncedSnapshot kafka.Offset

	unsyncedSince  time.Time // Of the first append above synced.
	unflushedSince time.Time // Of the first append above the recovery point.
	syncRequested  time.Time // When flush.ms will have the log synced, if that is planned.

	folderUnsynced bool // The folder's own name, and partition.metadata.
	namesUnsynced  bool // The names in the folder.
	mayResurface   bool // A crash could bring back segments that retention has deleted.
}

// Durable returns the offset up to which this replica may count as having the
// log. That is its end, unless flush.messages calls for a Sync first.
func (l *Log) Durable() kafka.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.syncDue(l.Settings()) {
		return l.end
	}
	return l.durable
}

// SyncDue reports whether flush.messages calls for a Sync.
func (l *Log) SyncDue() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.syncDue(l.Settings())
}

func (l *Log) syncDue(settings *config.Topic) bool {
	return l.end > l.synced && int64(l.end-l.synced) >= settings.FlushMessages
}

func (l *Log) noteAppend(settings *config.Topic, now time.Time) {
	if !l.syncDue(settings) {
		l.durable = l.end
	}
	if l.unflushedSince.IsZero() {
		l.unflushedSince = now
	}
	if l.unsyncedSince.IsZero() {
		l.unsyncedSince = now
		l.scheduleSync(settings)
	}
}

// scheduleSync has flush.ms kept.
func (l *Log) scheduleSync(settings *config.Topic) {
	if settings.FlushInterval != config.Forever && !l.unsyncedSince.IsZero() {
		l.dir.requestSync(l, l.unsyncedSince.Add(settings.FlushInterval))
	}
}

func (l *Log) noteSynced(offset kafka.Offset) {
	l.synced = max(l.synced, offset)
	l.durable = max(l.durable, l.synced)
	if !l.syncDue(l.Settings()) {
		l.durable = l.end
	}
}

// Sync puts every batch so far on disk. Callers that wait together share a sync.
func (l *Log) Sync() error {
	wanted := l.Offsets().End
	l.work.Lock()
	defer l.work.Unlock()
	var plan syncPlan
	err := l.locked(func() error {
		if l.synced < wanted {
			plan = l.planSync(l.end, l.synced)
			l.unsyncedSince = time.Time{}
		}
		return nil
	})
	if err != nil || plan.segments == nil {
		return err
	}
	for _, s := range plan.segments {
		if err := s.Data.Sync(); err != nil {
			return l.report(err)
		}
	}
	return l.finishSync(plan, l.syncNames(plan))
}

// syncPlan is what to sync, noted under mu and carried out without it.
type syncPlan struct {
	upTo          kafka.Offset
	segments      []*segment.Segment
	snapshots     []kafka.Offset
	epochs        []byte       // Nil if they are saved.
	start         kafka.Offset // If it lies within a segment.
	folder, names bool
	hasID         bool
	flushes       bool // The recovery point may rise to upTo.
}

func (l *Log) planSync(upTo, from kafka.Offset) syncPlan {
	plan := syncPlan{
		upTo: upTo, segments: slices.Clone(l.segments[l.segmentAt(from):]),
		folder: l.folderUnsynced, names: l.namesUnsynced, hasID: !l.id.IsZero(),
	}
	l.folderUnsynced, l.namesUnsynced = false, false
	return plan
}

func (l *Log) syncNames(plan syncPlan) error {
	if plan.folder && plan.hasID {
		if err := vfs.SyncFile(l.folder, l.folder.Path(logfile.PartitionMetadata)); err != nil {
			return err
		}
	}
	if plan.folder || plan.names {
		if err := l.folder.Sync(); err != nil {
			return err
		}
	}
	if plan.folder {
		return l.folder.SyncDir(l.dir.path)
	}
	return nil
}

func (l *Log) finishSync(plan syncPlan, err error) error {
	return l.locked(func() error {
		if err != nil { // If it was only for want of space, the next try must do it all.
			l.folderUnsynced = l.folderUnsynced || plan.folder
			l.namesUnsynced = true
			l.epochs.Unsaved = l.epochs.Unsaved || plan.epochs != nil
			return err
		}
		l.noteSynced(plan.upTo)
		if !plan.flushes {
			return nil
		}
		l.recoveryPoint = max(l.recoveryPoint, plan.upTo)
		if n := len(plan.snapshots); n > 0 {
			l.syncedSnapshot = plan.snapshots[n-1]
		}
		return l.pruneSnapshots()
	})
}

// flushScope is how far a flush raises the recovery point.
type flushScope bool

const (
	rolledSegments flushScope = false
	wholeLog       flushScope = true
)

// flush syncs batches and all that follows from them, and then raises the
// recovery point. It costs nothing if nothing changed. It needs work.
func (l *Log) flush(scope flushScope) error {
	plan, err := l.planFlush(scope)
	if err != nil || !plan.flushes {
		return err
	}
	return l.finishSync(plan, l.carryOut(plan))
}

func (l *Log) planFlush(scope flushScope) (plan syncPlan, err error) {
	err = l.locked(func() error {
		upTo, segments := l.end, l.segments[l.segmentAt(l.recoveryPoint):]
		if scope == rolledSegments {
			upTo, segments = l.active().Base, segments[:len(segments)-1]
		}
		changed := upTo > l.recoveryPoint || scope == wholeLog && (l.epochs.Unsaved || l.folderUnsynced || l.namesUnsynced)
		if !changed || l.blocked() {
			return nil
		}
		for _, s := range segments {
			if err := s.WriteIndexes(); err != nil {
				return err
			}
		}
		if scope == wholeLog {
			if err := l.writeSnapshot(l.end); err != nil {
				return err
			}
			l.unsyncedSince, l.unflushedSince = time.Time{}, time.Time{}
		}
		plan = l.planSync(upTo, l.recoveryPoint)
		plan.segments, plan.flushes, plan.names = plan.segments[:len(segments)], true, true
		for _, offset := range l.snapshots {
			if l.syncedSnapshot < offset && offset <= upTo {
				plan.snapshots = append(plan.snapshots, offset)
			}
		}
		if l.epochs.Unsaved {
			plan.epochs, l.epochs.Unsaved = l.epochs.Encode(), false
			if l.start > l.segments[0].Base {
				plan.start = l.start
			}
		}
		return nil
	})
	return plan, err
}

func (l *Log) carryOut(plan syncPlan) error {
	for _, s := range plan.segments {
		if err := s.Sync(); err != nil {
			return err
		}
		s.Rest()
	}
	for _, offset := range plan.snapshots {
		if err := vfs.SyncFile(l.folder, l.snapshotPath(offset)); err != nil {
			return err
		}
	}
	if plan.epochs != nil {
		// The epochs reach back only to the start, so no crash may lower that again.
		if err := l.dir.saveIf(startOffsets, l.partition, func(saved kafka.Offset) bool { return saved < plan.start }); err != nil {
			return err
		}
		if err := vfs.Replace(l.folder, l.folder.Path(logfile.LeaderEpochs), plan.epochs); err != nil {
			return err
		}
	}
	return l.syncNames(plan)
}

// lockedFlush is flush for a caller that holds no lock.
func (l *Log) lockedFlush(scope flushScope) error {
	l.work.Lock()
	defer l.work.Unlock()
	return l.flush(scope)
}
