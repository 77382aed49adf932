package logstore

import (
	"sync"
	"time"

	"klamm/internal/wakeup"
)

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

// deliverNews makes the callbacks, and closes idle files.
func (s *Store) deliverNews(now time.Time) time.Time {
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
