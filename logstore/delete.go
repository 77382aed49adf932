package logstore

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"klamm/internal/logfile"
	"klamm/kafka"
	"klamm/logstore/internal/disk"
)

// Delete takes a partition's log away, and leaves its files to be removed after
// file.delete.delay.ms. A missing log is no error.
func (s *Store) Delete(tp kafka.TopicPartition) error {
	return s.takeAway(tp, func(l *Log) error { return l.dir.doom(tp, l.folder, l.Settings().FileDeleteDelay) })
}

// SetAside is like Delete, but keeps the files, in a folder that ends in -stray.
func (s *Store) SetAside(tp kafka.TopicPartition) error {
	return s.takeAway(tp, func(l *Log) error { return l.folder.MoveTo(l.dir.folderPath(tp, logfile.Stray)) })
}

func (s *Store) takeAway(tp kafka.TopicPartition, rename func(*Log) error) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	l, err := s.Log(tp)
	if l == nil {
		return err
	}
	l.work.Lock()
	defer l.work.Unlock()
	_ = l.cancelMove() // A failure there takes only the copy's directory offline.
	err = l.locked(func() error {
		if err := rename(l); err != nil {
			return err
		}
		l.close()
		return nil
	})
	if err != nil {
		return err
	}
	l.dir.remove(l)
	l.dir.deletionsUnsynced.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.logs, tp)
	return nil
}

// SyncDeletions keeps a power cut from bringing back the logs that have been deleted.
func (s *Store) SyncDeletions() (err error) {
	for _, dir := range s.online() {
		if !dir.deletionsUnsynced.Swap(false) {
			continue
		}
		if failure := dir.failed(dir.disk.SyncDir(dir.path)); failure != nil {
			dir.deletionsUnsynced.Store(true) // If it was for want of a descriptor, the next call tries again.
			err = errors.Join(err, failure)
		}
	}
	return err
}

// doom renames a folder so that it is removed, after a delay or at the next start.
func (d *directory) doom(tp kafka.TopicPartition, folder *disk.Folder, delay time.Duration) error {
	path := d.folderPath(tp, logfile.Doomed)
	if err := folder.MoveTo(path); err != nil {
		return err
	}
	d.removeLater(path, delay)
	return nil
}

// folderPath returns an unused name for a folder. It draws no lots, so that a
// simulation repeats itself.
func (d *directory) folderPath(tp kafka.TopicPartition, role logfile.Role) string {
	for {
		unique := sha256.Sum256(fmt.Appendf(nil, "%v %d %d", tp, d.store.now().UnixNano(), d.store.folders.Add(1)))
		path := filepath.Join(d.path, logfile.FolderName(tp, role, [16]byte(unique[:16])))
		if _, err := d.disk.Stat(path); err != nil {
			return path
		}
	}
}
