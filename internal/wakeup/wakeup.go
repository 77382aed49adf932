// Package wakeup is how the thin loop around a step function sleeps. The loop
// is woken through a channel of capacity one, or at a time that the step
// returned, where the zero time means never.
package wakeup

import (
	"context"
	"time"
)

// Signal wakes a loop and never blocks. Signals that it has yet to see merge.
func Signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// Earliest returns the first of the times that are not zero.
func Earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if first.IsZero() || (!t.IsZero() && t.Before(first)) {
			first = t
		}
	}
	return first
}

// Wait returns at a signal on wake, at the end of ctx, or at a deadline that is
// not zero.
func Wait(ctx context.Context, wake <-chan struct{}, deadline time.Time) {
	new(Alarm).Wait(ctx, wake, deadline)
}

// Alarm is Wait for a busy loop: it keeps its timer while the deadline stays.
type Alarm struct {
	deadline time.Time
	due      <-chan time.Time
}

// Wait is like the function of that name.
func (a *Alarm) Wait(ctx context.Context, wake <-chan struct{}, deadline time.Time) {
	if !deadline.Equal(a.deadline) {
		if *a = (Alarm{deadline: deadline}); !deadline.IsZero() {
			a.due = time.After(time.Until(deadline))
		}
	}
	select {
	case <-wake:
	case <-a.due:
		*a = Alarm{}
	case <-ctx.Done():
	}
}
