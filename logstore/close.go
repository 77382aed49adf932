package logstore

import (
	"errors"
	"path/filepath"

	"klamm/internal/logfile"
	"klamm/internal/vfs"
)

const (
	// parallelSyncs is high because a journal commits syncs that wait together as one.
	parallelSyncs = 32
	// From manyLogs on, it pays to sync the whole file system, other programs' files included.
	manyLogs = 200
)

// cleanShutdownMarker is what Kafka writes in ZooKeeper mode.
const cleanShutdownMarker = `{"version":0,"brokerEpoch":-1}`

// Close flushes every log and marks the directories as stopped cleanly, so that
// neither Klamm nor Kafka recovers them. Run must have returned.
func (s *Store) Close() error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.cleaner.abandon()
	var errs []error
	for _, dir := range s.online() {
		if logs := dir.allLogs(); len(logs) >= manyLogs {
			// After a want of space, each log has another try below.
			_ = dir.failed(dir.flushTogether(logs))
		}
		unfinished := s.forEach(dir.allLogs(), parallelSyncs, (*Log).shutDown)
		dir.indexDoomed()
		err := dir.save(allCheckpoints...)
		if err == nil && unfinished == nil {
			err = vfs.ReplaceDurably(dir.disk, filepath.Join(dir.path, logfile.CleanShutdown), []byte(cleanShutdownMarker))
			if err == nil && dir.doubt == nil {
				_ = dir.writeCustody() // Without it, a start after a reboot has its doubts.
			}
		}
		errs = append(errs, dir.about(err))
	}
	s.forfeitCustody()
	return errors.Join(append(errs, s.release())...)
}

// indexDoomed gives an index file to each segment that waits for deletion. Kafka
// loads such logs before it removes them, and after a clean stop it logs an error
// for a missing index. That is all that a failure here can cost.
func (d *directory) indexDoomed() {
	entries, _ := d.disk.List(d.path)
	for _, entry := range entries {
		if _, role, ok := logfile.ParseFolder(entry.Name); !ok || role != logfile.Doomed {
			continue
		}
		found, _ := listFolder(d.disk.Folder(filepath.Join(d.path, entry.Name)))
		for _, name := range found.of(logfile.Log, logfile.Live) {
			if name.Kind = logfile.OffsetIndex; !found.files[name] {
				_ = vfs.WriteFile(found.folder, found.folder.Path(name.String()), nil)
			}
		}
	}
}

var errNeedsRecovery = errors.New("the log must be recovered at the next start")

// shutDown closes the log, and fails unless all of it is flushed and sound.
func (l *Log) shutDown() error {
	l.work.Lock()
	defer l.work.Unlock()
	// Only the folder of an unfinished move stays, so that it starts again.
	if m := l.move; m != nil {
		for _, c := range m.copies {
			_ = m.dir.failed(c.Target.Remove())
		}
	}
	err := l.flush(wholeLog)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.close()
	if err == nil && (l.recoveryPoint != l.end || l.blocked()) {
		return errNeedsRecovery
	}
	return err
}

// release closes all files and gives up the locks, without writing.
func (s *Store) release() error {
	for _, l := range s.Logs() {
		l.work.Lock()
		l.mu.Lock()
		l.close()
		l.mu.Unlock()
		l.work.Unlock()
	}
	for _, dir := range s.online() {
		_ = dir.disk.Remove(filepath.Join(dir.path, logfile.Lock)) // A leftover is harmless.
	}
	return s.locks.Unlock()
}
