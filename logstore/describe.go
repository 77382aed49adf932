package logstore

import (
	"slices"

	"klamm/kafka"
)

// DirUsage describes one log directory.
type DirUsage struct {
	Path                    string
	Err                     error // StorageError if it is offline; the rest is then unknown.
	TotalBytes, UsableBytes int64 // Of its disk, or -1.
	Replicas                []ReplicaUsage
}

// ReplicaUsage describes a log, or the copy that a move is making of one.
type ReplicaUsage struct {
	Partition kafka.TopicPartition
	Size      int64
	Future    bool  // It is such a copy.
	Lag       int64 // About how many offsets a copy has still to take.
}

// Describe returns the directories in the order of log.dirs, each with its
// replicas in order of partition.
func (s *Store) Describe() []DirUsage {
	usage := make([]DirUsage, len(s.dirs))
	for i, dir := range s.dirs {
		usage[i] = DirUsage{Path: dir.path, TotalBytes: -1, UsableBytes: -1, Err: dir.err()}
		if usage[i].Err != nil {
			continue
		}
		space, err := dir.disk.Space(dir.path)
		if usage[i].Err = dir.failed(err); err == nil {
			usage[i].TotalBytes, usage[i].UsableBytes = space.Total, space.Usable
		}
	}
	add := func(dir *directory, replica ReplicaUsage) {
		if u := &usage[slices.Index(s.dirs, dir)]; u.Err == nil {
			u.Replicas = append(u.Replicas, replica)
		}
	}
	for _, l := range s.Logs() {
		l.mu.Lock()
		add(l.dir, ReplicaUsage{Partition: l.partition, Size: l.size()})
		if m := l.move; m != nil && m.dir != l.dir {
			add(m.dir, ReplicaUsage{Partition: l.partition, Size: m.size, Future: true, Lag: max(0, int64(l.end-m.reached))})
		}
		l.mu.Unlock()
	}
	return usage
}
