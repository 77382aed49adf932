package sim

import (
	"container/heap"
	"context"
	"errors"
	"math"
	"slices"
	"time"
)

// started is when every run begins.
var started = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

// background is the context of every call, since nothing here waits.
var background = context.Background()

// moment is the time since the run began.
type moment = time.Duration

const (
	never moment = math.MaxInt64
	// maxStepsAtOnce catches a step function that never comes to rest.
	maxStepsAtOnce = 100_000
)

// scheduler stands in for goroutines and timers.
type scheduler struct {
	elapsed  moment
	now      time.Time
	events   agenda
	arrivals int
	tasks    []*task
	// stepped is called after each step of a broker that is still alive.
	stepped func(*process)
	failure error // The first, which ends the run.
}

type event struct {
	at      moment
	arrival int
	run     func()
}

// agenda is a heap of events: by time, and in order of arrival within one.
type agenda []*event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(*event)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].arrival < a[j].arrival
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

// A task is what a thin loop is in a real broker: it calls a step function
// whenever that is woken, or its time comes.
type task struct {
	owner *process
	wake  <-chan struct{}
	step  func() (again time.Time) // Zero for no deadline.
	again moment
	// blockedUntil is when a call that the loop is stuck in returns.
	blockedUntil moment
	ended        bool
}

func (s *scheduler) clock() time.Time { return s.now }

func (s *scheduler) must(err error) {
	if s.failure == nil {
		s.failure = err
	}
}

func (s *scheduler) after(delay time.Duration, run func()) { s.at(s.elapsed+delay, run) }

func (s *scheduler) at(when moment, run func()) {
	s.arrivals++
	heap.Push(&s.events, &event{when, s.arrivals, run})
}

// spawn adds a task, whose first step is due at once.
func (s *scheduler) spawn(owner *process, wake <-chan struct{}, step func() time.Time) *task {
	t := &task{owner: owner, wake: wake, step: step}
	s.tasks = append(s.tasks, t)
	return t
}

// runUntil runs to a deadline, or to the first failure.
func (s *scheduler) runUntil(deadline moment) {
	for s.failure == nil && s.elapsed < deadline {
		next := s.settle(deadline)
		if len(s.events) == 0 || s.events[0].at > next {
			s.elapsed, s.now = next, started.Add(next)
			continue
		}
		first := heap.Pop(&s.events).(*event)
		s.elapsed, s.now = first.at, started.Add(first.at)
		first.run()
	}
}

// settle steps the tasks until none has work, and returns when one next will.
func (s *scheduler) settle(latest moment) (next moment) {
	litter := false
	for steps, before := 0, -1; steps != before && s.failure == nil; {
		if before, next = steps, latest; steps > maxStepsAtOnce {
			s.must(errors.New("a step function keeps running without time passing"))
		}
		for i := 0; i < len(s.tasks); i++ { // A step may add tasks.
			t := s.tasks[i]
			if t.isOver() {
				litter = true
			} else if due := t.due(); due > s.elapsed {
				next = min(next, due)
			} else {
				steps++
				s.step(t)
			}
		}
	}
	if litter {
		s.tasks = slices.DeleteFunc(s.tasks, (*task).isOver)
	}
	return next
}

func (s *scheduler) step(t *task) {
	if len(t.wake) > 0 {
		<-t.wake
	}
	t.again = never
	if again := t.step(); !again.IsZero() {
		t.again = min(t.again, again.Sub(started))
	}
	if !t.owner.dead {
		s.stepped(t.owner)
	}
}

func (t *task) isOver() bool { return t.ended || t.owner.dead }

func (t *task) due() moment {
	free := max(t.blockedUntil, t.owner.pausedUntil)
	if len(t.wake) > 0 {
		return free
	}
	return max(free, t.again)
}

// poke makes a task due at once.
func (t *task) poke() { t.again = 0 }
