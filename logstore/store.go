// Package logstore keeps a broker's partitions on disk, in Kafka's files.
//
// A Store holds one or more log directories, and each of those holds Logs. A Log
// is a row of segments; the last takes appends, and the others are synced,
// compacted and deleted in the background. The package knows nothing of brokers,
// ZooKeeper or the network, and reaches the disk only through package vfs.
//
// These rules keep data safe:
//
//   - The recovery point rises only when all below it is synced, and is lowered
//     durably before a truncation.
//   - A bad batch above the recovery point is a torn tail, and is cut. Below it,
//     it is Damage, and is kept.
//   - Bytes in a segment are never overwritten.
//   - An I/O error takes its directory offline, and a failed sync is never retried.
//
// Errors carry the kafka.ErrorCode that a client should see. docs/storage.md
// describes the files.
package logstore

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"klamm/internal/logfile"
	"klamm/internal/vfs"
	"klamm/internal/wakeup"
	"klamm/kafka"
	"klamm/logstore/internal/disk"
	"klamm/logstore/internal/segment"
)

// Store is all the logs of one broker.
type Store struct {
	options       Options
	logger        *zap.Logger
	now           func() time.Time
	currentTuning atomic.Pointer[Tuning]

	locks   *Dirs
	dirs    []*directory
	pool    *disk.Pool
	news    news
	cleaner cleaner
	mover   mover
	folders atomic.Int64 // Makes folder names unique.

	// changing serialises creating, deleting and reconfiguring logs. It is taken
	// before any other lock.
	changing sync.Mutex
	closed   bool

	mu   sync.RWMutex // Guards logs; no other lock is taken under it.
	logs map[kafka.TopicPartition]*Log
}

func (s *Store) tuning() *Tuning { return s.currentTuning.Load() }

func (s *Store) online() []*directory {
	return slices.DeleteFunc(slices.Clone(s.dirs), func(d *directory) bool { return d.err() != nil })
}

// Log returns a partition's log, or nil if there is none. One in a directory
// that has gone offline gives StorageError.
func (s *Store) Log(tp kafka.TopicPartition) (*Log, error) {
	s.mu.RLock()
	l := s.logs[tp]
	s.mu.RUnlock()
	if l == nil {
		return nil, nil
	}
	if err := l.directory().err(); err != nil {
		return nil, err
	}
	return l, nil
}

// Logs returns all logs in order of partition, including those that are offline.
func (s *Store) Logs() []*Log {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return sortedLogs(s.logs)
}

// Create returns a partition's log, and makes it if there is none. An existing
// log with no topic id takes the given one, and one with another gives
// InconsistentTopicID. While a directory is offline a missing log may be lying
// there, so only one that the controller calls new is made.
func (s *Store) Create(tp kafka.TopicPartition, id kafka.TopicID, isNew bool) (*Log, error) {
	if err := kafka.CheckTopicName(tp.Topic); err != nil {
		return nil, err
	}
	if tp.Partition < 0 {
		return nil, kafka.Errorf(kafka.InvalidPartitions, "a partition cannot have the number %d", tp.Partition)
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	l, err := s.Log(tp)
	switch {
	case err != nil:
		return nil, err
	case s.closed:
		return nil, kafka.Errorf(kafka.StorageError, "the log store is closed")
	case l != nil:
		if err := l.adoptID(id); err != nil {
			return nil, err
		}
		return l, nil
	}
	candidates := s.placesFor(tp)
	if len(candidates) == 0 || len(candidates) < len(s.dirs) && !isNew {
		return nil, kafka.Errorf(kafka.StorageError, "%v cannot be created, since it may be in a log directory that is offline", tp)
	}
	for _, dir := range candidates {
		if l, err = dir.createLog(tp, id); err == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.logs[tp] = l
			return l, nil
		}
		err = dir.failed(err)
	}
	return nil, err
}

// placesFor returns the online directories, the best for a new log first: the one
// that Move named, and then the one with the fewest logs that has space.
func (s *Store) placesFor(tp kafka.TopicPartition) []*directory {
	preferred := s.mover.takePreference(tp)
	rank := func(d *directory) int {
		if d == preferred {
			return -1
		}
		if d.full.Load() {
			return 1<<30 + d.count()
		}
		return d.count()
	}
	dirs := s.online()
	slices.SortStableFunc(dirs, func(a, b *directory) int { return rank(a) - rank(b) })
	return dirs
}

// createLog syncs nothing as a rule. The log's first flush does.
func (d *directory) createLog(tp kafka.TopicPartition, id kafka.TopicID) (*Log, error) {
	// The entries of an earlier log of this name must not be taken for this one's.
	if err := d.saveIfAbove(tp, 0, allCheckpoints...); err != nil {
		return nil, err
	}
	path := filepath.Join(d.path, tp.String())
	l := d.newLog(tp, path)
	l.id, l.folderUnsynced, l.epochs.Unsaved = id, true, true
	if err := d.disk.MkdirAll(path); err != nil {
		return nil, err
	}
	first, err := segment.Create(l.folder, 0, logfile.Live)
	if err == nil && !id.IsZero() {
		err = vfs.WriteFile(d.disk, l.folder.Path(logfile.PartitionMetadata), logfile.EncodeTopicID(id))
	}
	if err != nil {
		return nil, errors.Join(err, d.disk.Remove(path))
	}
	l.activate(first, kafka.TimestampOf(d.store.now()))
	d.add(l)
	return l, nil
}

func (l *Log) adoptID(id kafka.TopicID) error {
	switch known := l.TopicID(); {
	case id.IsZero() || id == known:
		return nil
	case !known.IsZero():
		return kafka.Errorf(kafka.InconsistentTopicID, "the log of %v belongs to topic id %v, not %v", l.partition, known, id)
	}
	l.work.Lock()
	defer l.work.Unlock()
	err := vfs.ReplaceDurably(l.folder, l.folder.Path(logfile.PartitionMetadata), logfile.EncodeTopicID(id))
	return l.locked(func() error {
		if err == nil {
			l.id = id
		}
		return err
	})
}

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
		if dir.deletionsUnsynced.Swap(false) {
			err = errors.Join(err, dir.failed(dir.disk.SyncDir(dir.path)))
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

// Reconfigure asks Options.Settings again for a topic, or for all topics if the
// name is empty.
func (s *Store) Reconfigure(topic string) {
	s.changing.Lock()
	defer s.changing.Unlock()
	for _, dir := range s.dirs {
		for _, l := range dir.allLogs() {
			if topic == "" || topic == l.partition.Topic {
				settings := s.options.Settings(l.partition.Topic)
				l.settings.Store(settings)
				l.mu.Lock()
				l.scheduleSync(settings)
				l.mu.Unlock()
			}
		}
	}
}

// Retune changes the broker-wide settings.
func (s *Store) Retune(tuning Tuning) {
	s.currentTuning.Store(tuning.withDefaults())
	for _, dir := range s.dirs {
		wakeup.Signal(dir.chores.wake)
	}
	wakeup.Signal(s.cleaner.wake)
	wakeup.Signal(s.mover.wake)
}
