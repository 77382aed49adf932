package logstore

import (
	"slices"
	"sync"
	"time"

	"klamm/config"
	"klamm/internal/logfile"
	"klamm/internal/wakeup"
	"klamm/kafka"
)

// retryDelay is the pause before work that lacked space or a descriptor is tried again.
const retryDelay = time.Second

// chores is a directory's background work.
type chores struct {
	wake chan struct{}

	// Only maintain touches these.
	retention, expiry, stale, space periodic
	checkpoints                     [len(logfile.Checkpoints)]periodic

	mu       sync.Mutex // No other lock is taken under it.
	flushes  []*Log     // Logs that have rolled.
	syncs    []scheduled[*Log]
	removals []scheduled[string]
}

type scheduled[T any] struct {
	subject T
	at      time.Time
}

// takeDue removes and returns what is due, and lowers next to the rest's turn.
func takeDue[T any](queue *[]scheduled[T], now time.Time, next *time.Time) (due []T) {
	*queue = slices.DeleteFunc(*queue, func(item scheduled[T]) bool {
		if item.at.After(now) {
			*next = wakeup.Earliest(*next, item.at)
			return false
		}
		due = append(due, item.subject)
		return true
	})
	return due
}

func (c *chores) add(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	wakeup.Signal(c.wake)
}

func (d *directory) requestFlush(l *Log) {
	d.chores.add(func() {
		if n := len(d.chores.flushes); n == 0 || d.chores.flushes[n-1] != l {
			d.chores.flushes = append(d.chores.flushes, l)
		}
	})
}

// requestSync needs the log's mu. A log has at most one request that counts.
func (d *directory) requestSync(l *Log, at time.Time) {
	if !l.syncRequested.IsZero() && !at.Before(l.syncRequested) {
		return
	}
	l.syncRequested = at
	d.chores.add(func() { d.chores.syncs = append(d.chores.syncs, scheduled[*Log]{l, at}) })
}

func (d *directory) removeLater(path string, delay time.Duration) {
	at := d.store.now().Add(min(delay, config.Forever/2))
	d.chores.add(func() { d.chores.removals = append(d.chores.removals, scheduled[string]{path, at}) })
}

// maintain is a directory's step. Errors need no handling here: each has taken
// the directory offline, comes from a log that was deleted, or is tried again.
func (d *directory) maintain(now time.Time) time.Time {
	next, tuning, c := now.Add(idleWait), d.store.tuning(), &d.chores
	if d.err() != nil {
		return next
	}
	d.syncLogs(now, &next)
	retentionInterval, spaceInterval := tuning.RetentionCheckInterval, spaceCheckInterval
	if d.full.Load() {
		retentionInterval, spaceInterval = min(retentionInterval, fullCheckInterval), fullCheckInterval
	}
	if c.retention.due(now, retentionInterval, &next) {
		for _, l := range d.allLogs() {
			_ = l.applyRetention(now)
		}
	}
	d.removeFiles(now, &next)
	if c.expiry.due(now, tuning.ProducerIDExpirationCheckInterval, &next) {
		for _, l := range d.allLogs() {
			l.expireProducers(kafka.TimestampOf(now) - kafka.Timestamp(tuning.ProducerIDExpiration.Milliseconds()))
		}
	}
	if c.space.due(now, spaceInterval, &next) {
		d.measure()
	}
	for _, which := range allCheckpoints {
		if c.checkpoints[which].due(now, tuning.checkpointInterval(which), &next) {
			_ = d.failed(d.save(which))
		}
	}
	return next
}

func (d *directory) syncLogs(now time.Time, next *time.Time) {
	c := &d.chores
	c.mu.Lock()
	flushes, syncs := c.flushes, takeDue(&c.syncs, now, next)
	c.flushes = nil
	c.mu.Unlock()
	for _, l := range syncs {
		l.mu.Lock()
		l.syncRequested = time.Time{}
		l.mu.Unlock()
		if kafka.CodeOf(l.Sync()) == kafka.StorageError && d.err() == nil {
			l.mu.Lock()
			l.dir.requestSync(l, now.Add(retryDelay))
			l.mu.Unlock()
		}
	}
	for _, l := range flushes {
		_ = l.lockAndFlush(rolledSegments)
	}
	if c.stale.due(now, staleAge/5, next) {
		for _, l := range d.allLogs() {
			if l.stale(now) {
				_ = l.lockAndFlush(wholeLog)
			}
		}
	}
}

func (d *directory) removeFiles(now time.Time, next *time.Time) {
	horizon := now
	if d.full.Load() { // Space matters more than the delay.
		horizon = now.Add(config.Forever)
	}
	d.chores.mu.Lock()
	paths := takeDue(&d.chores.removals, horizon, next)
	d.chores.mu.Unlock()
	for len(paths) > 0 && d.failed(d.disk.Remove(paths[0])) == nil {
		paths = paths[1:]
	}
	// These wake nobody: on a full disk they would be due again at once.
	d.chores.mu.Lock()
	defer d.chores.mu.Unlock()
	for _, path := range paths {
		d.chores.removals = append(d.chores.removals, scheduled[string]{path, now.Add(retryDelay)})
		*next = wakeup.Earliest(*next, now.Add(retryDelay))
	}
}

func (l *Log) stale(now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	behind := l.end-l.recoveryPoint >= staleRecords || l.recoveryPoint < l.active().Base
	return behind && now.Sub(l.unflushedSince) >= staleAge
}

func (l *Log) expireProducers(idleSince kafka.Timestamp) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.producers.Expire(idleSince)
}
