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

// syncState says how much of a log would survive a power cut. A sync puts the
// batches on disk, and so keeps the records. A flush adds all that follows from
// them, and so also spares the next start from reading them.
type syncState struct {
	// recoveryPoint is the offset below which batches, indexes, epochs and
	// producers are all synced, so that a start after a crash need not read them.
	recoveryPoint kafka.Offset
	// synced is the offset below which the batches are synced. Recovery rebuilds
	// the rest from them.
	synced kafka.Offset
	// durable is where the log ended when flush.messages last called for no sync.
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

// scheduleSync plans the sync that flush.ms calls for, if there is one.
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
			return l.finishSync(plan, err)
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

// syncNames syncs directories. A power cut can take away a synced file whose name
// is not synced too.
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

// finishSync notes how a plan went. Every plan must end here, since planSync has
// taken its duties off the log.
func (l *Log) finishSync(plan syncPlan, err error) error {
	return l.locked(func() error {
		if err != nil { // If it was only for want of space or descriptors, the next try must do it all.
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
