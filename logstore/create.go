package logstore

import (
	"errors"
	"path/filepath"
	"slices"

	"klamm/internal/logfile"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/logstore/internal/segment"
)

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
