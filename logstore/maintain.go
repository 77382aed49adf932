package logstore

import (
	"context"
	"slices"
	"sync"
	"time"

	"klamm/config"
	"klamm/internal/wakeup"
	"klamm/kafka"
)

const (
	// idleWait is how long a step asks to be left alone when it has no plans.
	idleWait = time.Hour
	// spaceCheckInterval is how often a directory measures its free space, besides
	// after every few megabytes of a log. A full one looks more often.
	spaceCheckInterval = 5 * time.Second
	fullCheckInterval  = time.Second
	// sweepInterval is how long a file stays open unused, at least.
	sweepInterval = time.Minute

	// A log is flushed when its oldest unflushed append is this old and it has more
	// than a few. The kernel has written nearly all of it by then, so that is cheap,
	// and recovery reads minutes of traffic instead of whole active segments.
	staleAge     = 5 * time.Minute
	staleRecords = 1000
)

// step does some work that is due, and returns when it next has any.
type step func(now time.Time) (next time.Time)

// Maintain does the background work that is due, on the caller's goroutine, and
// returns when to call it next. An append may make work due sooner. Use either
// Maintain or Run.
func (s *Store) Maintain(now time.Time) (next time.Time) {
	next = now.Add(idleWait)
	for _, dir := range s.dirs {
		next = wakeup.Earliest(next, dir.maintain(now))
	}
	return wakeup.Earliest(next, s.clean(now), s.moveLogs(now), s.tell(now))
}

// Run does the background work until ctx ends. Each directory has a goroutine of
// its own, so that a slow disk holds up no other.
func (s *Store) Run(ctx context.Context) {
	var loops sync.WaitGroup
	for _, dir := range s.dirs {
		loops.Go(func() { s.loop(ctx, dir.chores.wake, dir.maintain) })
	}
	loops.Go(func() { s.loop(ctx, s.cleaner.wake, s.clean) })
	loops.Go(func() { s.loop(ctx, s.mover.wake, s.moveLogs) })
	s.loop(ctx, s.news.wake, s.tell)
	loops.Wait()
}

func (s *Store) loop(ctx context.Context, wake <-chan struct{}, work step) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-timer.C:
		}
		timer.Reset(work(s.now()).Sub(s.now()))
	}
}

// periodic is a chore that comes round. It counts from its first look.
type periodic struct{ last time.Time }

// due reports whether the chore is to be done now, and lowers next to its next turn.
func (p *periodic) due(now time.Time, interval time.Duration, next *time.Time) bool {
	due := !p.last.IsZero() && now.Sub(p.last) >= interval
	if due || p.last.IsZero() {
		p.last = now
	}
	*next = wakeup.Earliest(*next, p.last.Add(min(interval, idleWait+now.Sub(p.last))))
	return due
}

// news holds callbacks until no lock is held.
type news struct {
	wake  chan struct{}
	sweep periodic

	mu      sync.Mutex
	pending []func(*Options)
}

func (s *Store) announce(call func(*Options)) {
	s.news.mu.Lock()
	defer s.news.mu.Unlock()
	s.news.pending = append(s.news.pending, call)
	wakeup.Signal(s.news.wake)
}

// tell makes the callbacks, and closes idle files.
func (s *Store) tell(now time.Time) time.Time {
	s.news.mu.Lock()
	pending := s.news.pending
	s.news.pending = nil
	s.news.mu.Unlock()
	for _, call := range pending {
		call(&s.options)
	}
	next := now.Add(idleWait)
	if s.news.sweep.due(now, sweepInterval, &next) {
		s.pool.Sweep()
	}
	return next
}

// chores is a directory's background work.
type chores struct {
	wake chan struct{}

	// Only maintain touches these.
	retention, expiry, stale, space periodic
	checkpoints                     [len(checkpointFiles)]periodic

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
// the directory offline or marked it full, or comes from a log that was deleted.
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
	if c.expiry.due(now, tuning.ProducerExpiryInterval, &next) {
		for _, l := range d.allLogs() {
			l.expireProducers(kafka.TimestampOf(now) - kafka.Timestamp(tuning.ProducerExpiry.Milliseconds()))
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
		_ = l.Sync()
	}
	for _, l := range flushes {
		_ = l.lockedFlush(rolledSegments)
	}
	if c.stale.due(now, staleAge/5, next) {
		for _, l := range d.allLogs() {
			if l.stale(now) {
				_ = l.lockedFlush(wholeLog)
			}
		}
	}
}

func (d *directory) removeFiles(now time.Time, next *time.Time) {
	if d.full.Load() { // Space matters more than the delay.
		now = now.Add(config.Forever)
	}
	d.chores.mu.Lock()
	paths := takeDue(&d.chores.removals, now, next)
	d.chores.mu.Unlock()
	for _, path := range paths {
		if d.failed(d.disk.Remove(path)) != nil {
			return
		}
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
