package logstore

import (
	"runtime"

	"klamm/internal/logfile"
	"klamm/internal/vfs"
)

// flushTogether flushes whole logs with two syncs of the file system, where one
// by one they take eight each.
func (d *directory) flushTogether(logs []*Log) error {
	plans := make(map[*Log]*syncPlan, len(logs))
	for _, l := range logs {
		l.work.Lock()
		defer l.work.Unlock()
		plans[l] = new(syncPlan)
	}
	err := d.syncTogether(logs, plans)
	for _, l := range logs {
		if plans[l].flushes {
			_ = l.finishSync(*plans[l], err)
		}
	}
	return err
}

// syncTogether writes for all logs, syncs once, renames for all, and syncs again.
func (d *directory) syncTogether(logs []*Log, plans map[*Log]*syncPlan) error {
	if err := d.store.forEach(logs, runtime.GOMAXPROCS(0), func(l *Log) error { return l.stageFlush(plans[l]) }); err != nil {
		return err
	}
	if err := d.save(startOffsets); err != nil { // The new epochs reach back no further.
		return err
	}
	if err := d.disk.SyncAll(d.path); err != nil {
		return err
	}
	if err := d.store.forEach(logs, parallelSyncs, func(l *Log) error { return l.commitFlush(plans[l]) }); err != nil {
		return err
	}
	return d.disk.SyncAll(d.path)
}

// stageFlush writes all that a flush would, without syncing or replacing anything.
func (l *Log) stageFlush(plan *syncPlan) (err error) {
	if *plan, err = l.planFlush(wholeLog); err != nil || plan.epochs == nil {
		return err
	}
	return vfs.WriteFile(l.folder, l.folder.Path(logfile.LeaderEpochs+vfs.Temporary), plan.epochs)
}

func (l *Log) commitFlush(plan *syncPlan) error {
	// These have nothing left to write, but before Linux 5.8 only a file's own
	// sync reports that its pages were lost.
	for _, s := range plan.segments {
		if err := s.Data.Sync(); err != nil {
			return err
		}
	}
	if plan.epochs == nil {
		return nil
	}
	path := l.folder.Path(logfile.LeaderEpochs)
	return l.folder.Rename(path+vfs.Temporary, path)
}
