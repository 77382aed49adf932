package logstore

import (
	"time"

	"klamm/internal/logfile"
	"klamm/internal/vfs"
	"klamm/kafka"
)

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

// lockAndFlush is flush for a caller that holds no lock.
func (l *Log) lockAndFlush(scope flushScope) error {
	l.work.Lock()
	defer l.work.Unlock()
	return l.flush(scope)
}
