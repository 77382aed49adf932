package sim

import (
	"context"
	"errors"
	"slices"
	"time"
)

// started is when every run begins.
var started = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

// background is the context of every call, since nothing here waits.
var background = context.Background()

// maxStepsAtOnce catches a step function that never comes to rest.
const maxStepsAtOnce = 100_000

// scheduler stands in for goroutines and timers.
type scheduler struct {
	now     time.Time
	events  []event // By time, and in order of arrival within one.
	tasks   []*task
	failure error // The first, which ends the run.
}

type event struct {
	at  time.Time
	run func()
}

// A task is what a thin loop is in a real broker: it calls a step function
// whenever that is woken, or its time comes.
type task struct {
	owner *process // Nil for a client's.
	wake  <-chan struct{}
	step  func() (again time.Time)
	again time.Time // Zero for no deadline.
	ended bool
}

func newScheduler() *scheduler { return &scheduler{now: started} }

func (s *scheduler) clock() time.Time { return s.now }

func (s *scheduler) must(err error) {
	if s.failure == nil {
		s.failure = err
	}
}

func (s *scheduler) after(delay time.Duration, run func()) { s.at(s.now.Add(delay), run) }

func (s *scheduler) at(when time.Time, run func()) {
	place, _ := slices.BinarySearchFunc(s.events, when, func(e event, when time.Time) int {
		if e.at.After(when) {
			return 1
		}
		return -1
	})
	s.events = slices.Insert(s.events, place, event{when, run})
}

// spawn adds a task, whose first step is due at once.
func (s *scheduler) spawn(owner *process, wake <-chan struct{}, step func() time.Time) *task {
	t := &task{owner: owner, wake: wake, step: step, again: s.now}
	s.tasks = append(s.tasks, t)
	return t
}

// runUntil runs to a deadline or, if done is not nil, until it holds.
func (s *scheduler) runUntil(deadline time.Time, done func() bool) {
	for s.failure == nil && s.now.Before(deadline) {
		next := s.settle(deadline)
		if done != nil && done() {
			return
		}
		if len(s.events) == 0 || s.events[0].at.After(next) {
			s.now = next
			continue
		}
		first := s.events[0]
		s.events, s.now = s.events[1:], first.at
		first.run()
	}
}

// settle steps the tasks until none has work, and returns when one next will.
func (s *scheduler) settle(latest time.Time) (next time.Time) {
	for steps, before := 0, -1; steps != before; {
		if before, next = steps, latest; steps > maxStepsAtOnce {
			s.must(errors.New("a step function keeps running without time passing"))
			break
		}
		s.tasks = slices.DeleteFunc(s.tasks, func(t *task) bool { return t.ended || (t.owner != nil && t.owner.dead) })
		for i := 0; i < len(s.tasks); i++ { // A step may add tasks.
			t := s.tasks[i]
			if t.ended || (t.owner != nil && (t.owner.paused || t.owner.dead)) {
				continue
			}
			if t.isDue(s.now) {
				steps++
				t.again = t.step()
			}
			if !t.again.IsZero() && t.again.Before(next) {
				next = t.again
			}
		}
	}
	return next
}

func (t *task) isDue(now time.Time) bool {
	if len(t.wake) > 0 {
		<-t.wake
		return true
	}
	return !t.again.IsZero() && !t.again.After(now)
}

// poke makes a task due at once.
func (s *scheduler) poke(t *task) { t.again = s.now }
