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
//     it is damage, and is kept.
//   - Bytes in a segment are never overwritten.
//   - An I/O error takes its directory offline, and a failed sync is never retried.
//
// Start with Lock, and then Dirs.Open. A leader calls Log.Check and Log.Append, a
// follower Log.AppendReplicated, and readers Log.Read. Batches are bytes in the
// form that they have both on the wire and on disk. Remote, Sealed, Earlier and
// State serve an owner that keeps a log's older part somewhere else.
//
// Errors carry the kafka.ErrorCode that a client should see. docs/storage.md
// describes the files.
package logstore

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"klamm/config"
	"klamm/internal/wakeup"
	"klamm/kafka"
	"klamm/logstore/internal/disk"
)

// Store is all the logs of one broker.
type Store struct {
	options Options
	logger  *zap.Logger
	now     func() time.Time
	config  atomic.Pointer[config.Broker]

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

func (s *Store) tuning() tuning { return tuning{s.config.Load()} }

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

// Retune replaces Options.Config.
func (s *Store) Retune(settings *config.Broker) {
	s.config.Store(settings)
	for _, dir := range s.dirs {
		wakeup.Signal(dir.chores.wake)
	}
	wakeup.Signal(s.cleaner.wake)
	wakeup.Signal(s.mover.wake)
}
