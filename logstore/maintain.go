package logstore

import (
	"context"
	"sync"
	"time"

	"klamm/internal/wakeup"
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
	return wakeup.Earliest(next, s.clean(now), s.moveLogs(now), s.deliverNews(now))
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
	s.loop(ctx, s.news.wake, s.deliverNews)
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
