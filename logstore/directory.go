package logstore

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"klamm/internal/vfs"
	"klamm/internal/wakeup"
	"klamm/kafka"
	"klamm/logstore/internal/disk"
)

// directory is one of log.dirs, usually a disk of its own. It fails alone.
type directory struct {
	store *Store
	path  string
	disk  *disk.Disk

	stoppedCleanly bool
	doubt          error                 // Why its logs may hold less than they did. See custody.
	failure        atomic.Pointer[error] // Set for good once the directory is offline.
	full           atomic.Bool           // Its free space is below the reserve.

	deletionsUnsynced atomic.Bool

	checkpoints checkpoints
	chores      chores

	mu   sync.Mutex // Guards logs; no other lock is taken under it.
	logs map[kafka.TopicPartition]*Log
	list []*Log // The same in order, or nil until needed. Never changed in place.
}

func (d *directory) add(l *Log) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.logs[l.partition], d.list = l, nil
}

func (d *directory) remove(l *Log) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.logs, l.partition)
	d.list = nil
}

func (d *directory) count() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.logs)
}

func (d *directory) allLogs() []*Log {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.list == nil {
		d.list = sortedLogs(d.logs)
	}
	return d.list
}

func sortedLogs(logs map[kafka.TopicPartition]*Log) []*Log {
	list := make([]*Log, 0, len(logs))
	for _, l := range logs {
		list = append(list, l)
	}
	slices.SortFunc(list, func(a, b *Log) int { return a.partition.Compare(b.partition) })
	return list
}

func (d *directory) partitions() (partitions []kafka.TopicPartition) {
	for _, l := range d.allLogs() {
		if l.directory() == d { // A log is in two lists while it switches over.
			partitions = append(partitions, l.partition)
		}
	}
	return partitions
}

// err returns the StorageError of a directory that is offline.
func (d *directory) err() error {
	if failure := d.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// failed turns an error from the disk into one for clients. Want of space or of
// descriptors passes; anything else takes the directory offline.
func (d *directory) failed(err error) error {
	if err == nil || kafka.CodeOf(err) != kafka.UnknownServerError {
		return err
	}
	switch {
	case vfs.OutOfSpace(err):
		d.setFull(true)
	case vfs.OutOfDescriptors(err):
		d.store.logger.Error("Out of file descriptors; raise the limit (ulimit -n)", zap.Error(err))
	default:
		return d.takeOffline(err)
	}
	return kafka.Errorf(kafka.StorageError, "%w", err)
}

func (d *directory) takeOffline(cause error) error {
	failure := kafka.Errorf(kafka.StorageError, "log directory %s is offline: %w", d.path, cause)
	if d.failure.CompareAndSwap(nil, &failure) {
		d.disk.Fail()
		d.store.logger.Error("Taking a log directory offline until the broker restarts",
			zap.String("dir", d.path), zap.Error(cause))
		d.store.announce(func(options *Options) {
			if options.OnOffline != nil {
				options.OnOffline(d.path, d.partitions())
			}
		})
	}
	return d.err()
}

// measure compares the free space with the reserve. Writes resume only a little
// above it, so that they do not stop and start with every segment.
func (d *directory) measure() {
	space, err := d.disk.Space(d.path)
	if err != nil {
		_ = d.failed(err)
		return
	}
	reserve := d.store.tuning().reserve(space.Total)
	if d.full.Load() {
		reserve += reserve / 4
	}
	d.setFull(space.Usable <= reserve)
}

func (d *directory) setFull(full bool) {
	if d.full.Swap(full) == full {
		return
	}
	if full {
		d.store.logger.Error("A log directory is nearly full, and takes no records until space is freed", zap.String("dir", d.path))
	} else {
		d.store.logger.Info("A log directory has space again", zap.String("dir", d.path))
	}
	wakeup.Signal(d.chores.wake)
	d.store.announce(func(options *Options) {
		if options.OnFull != nil {
			options.OnFull(d.path, d.partitions(), full)
		}
	})
}

func (d *directory) admitsWrites() error {
	if d.full.Load() {
		return kafka.Errorf(kafka.StorageError, "log directory %s is nearly full", d.path)
	}
	return d.err()
}

// about names the directory in an error.
func (d *directory) about(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("log directory %s: %w", d.path, err)
}
