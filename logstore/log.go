package logstore

import (
	"errors"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"klamm/config"
	"klamm/kafka"
	"klamm/logstore/internal/disk"
	"klamm/logstore/internal/epoch"
	"klamm/logstore/internal/producer"
	"klamm/logstore/internal/segment"
)

// Log is one replica of a partition. Any goroutine may call it, but its owner
// must not append while it truncates or restarts it.
//
// Its offsets keep the order start <= last stable <= high watermark <= end.
type Log struct {
	store     *Store
	partition kafka.TopicPartition
	settings  atomic.Pointer[config.Topic]

	// work serialises everything that syncs, and everything that removes or
	// replaces segments. It is taken before mu, and reads and appends never take it.
	work sync.Mutex

	// mu guards the rest, and is never held across a sync.
	mu sync.Mutex
	// Changing these needs work as well, so either lock is enough to read them.
	dir    *directory
	folder *disk.Folder
	closed bool
	move   *move // The copy in another directory that is to replace the log, if any.

	id       kafka.TopicID
	segments []*segment.Segment // By base offset. Never empty; the last takes appends.
	// revision rises when bytes leave the log or move, so that a reader that let
	// go of mu can tell that it must start again.
	revision int

	start, highWatermark, end kafka.Offset // start is that of the local part.
	remote                    *Remote      // Nil until SetRemote.

	tail      tail
	epochs    epoch.History
	producers producer.State
	snapshots []kafka.Offset // Of the snapshot files, rising.

	activeSince kafka.Timestamp // When the active segment was made or loaded.
	jitter      float64         // The share of segment.jitter.ms by which it rolls early.
	unmeasured  int             // Bytes appended since the disk's free space was measured.

	cleanerState
	syncState
	damage *damage
}

// Partition returns the partition that the log is a replica of.
func (l *Log) Partition() kafka.TopicPartition { return l.partition }

// Settings returns the topic's settings that are in force.
func (l *Log) Settings() *config.Topic { return l.settings.Load() }

// TopicID returns the topic's id, or zero if the log predates ids.
func (l *Log) TopicID() kafka.TopicID {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.id
}

// Dir returns the log directory that holds the log.
func (l *Log) Dir() string { return l.directory().path }

func (l *Log) directory() *directory {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.dir
}

// lockAndSize returns the bytes of all batches, for a caller that does not hold mu.
func (l *Log) lockAndSize() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.size()
}

func (l *Log) size() (total int64) {
	for _, s := range l.segments {
		total += s.Size
	}
	return total
}

func (l *Log) active() *segment.Segment { return l.segments[len(l.segments)-1] }

// segmentAt returns the index of the last segment that starts at or below an
// offset, or 0.
func (l *Log) segmentAt(offset kafka.Offset) int {
	return max(0, sort.Search(len(l.segments), func(i int) bool { return l.segments[i].Base > offset })-1)
}

func viewsOf(segments []*segment.Segment) []segment.View {
	views := make([]segment.View, len(segments))
	for i, s := range segments {
		views[i] = s.View()
	}
	return views
}

func (l *Log) usable() error {
	if err := l.dir.err(); err != nil {
		return err
	}
	if l.closed {
		return kafka.Errorf(kafka.NotLeaderOrFollower, "the log of %v is closed", l.partition)
	}
	return nil
}

func (l *Log) writable() error {
	if err := l.usable(); err != nil {
		return err
	}
	if l.blocked() {
		return kafka.Errorf(kafka.StorageError, "%v takes no writes, since %w", l.partition, &l.damage.Damage)
	}
	return nil
}

// failed turns an error from the disk into one for clients, and draws the
// consequences. It needs mu.
func (l *Log) failed(err error) error {
	if found, ok := errors.AsType[*segment.Damage](err); ok {
		l.noteDamage(found)
		return kafka.Errorf(kafka.CorruptMessage, "%w", err)
	}
	return l.dir.failed(err)
}

// locked runs do under mu, if the log is usable.
func (l *Log) locked(do func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.usable(); err != nil {
		return err
	}
	return l.failed(do())
}

// report is failed for a caller that does not hold mu.
func (l *Log) report(err error) error {
	if err == nil {
		return nil
	}
	return l.locked(func() error { return err })
}

// inspect runs read on a view of the segments without the lock, again if the
// log was cut meanwhile.
func (l *Log) inspect(read func(views []segment.View, start, end kafka.Offset) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		if err := l.usable(); err != nil {
			return err
		}
		views, start, end, revision := viewsOf(l.segments), l.start, l.end, l.revision
		l.mu.Unlock()
		err := read(views, start, end)
		if l.mu.Lock(); revision == l.revision {
			return l.failed(err)
		}
	}
}

// close ends the log's use. It needs both locks.
func (l *Log) close() {
	l.closed = true
	l.revision++
	for _, s := range l.segments {
		s.Retire()
	}
}

func (l *Log) logger() *zap.Logger {
	return l.store.logger.With(zap.Stringer("partition", l.partition))
}

// olderThan reports whether more than age lies between two times.
func olderThan(age time.Duration, then, now kafka.Timestamp) bool {
	return age != config.Forever && int64(now-then) > age.Milliseconds()
}
