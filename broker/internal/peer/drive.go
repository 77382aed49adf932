package peer

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Caller is a step function that talks to one broker. It decides what to send
// and never waits; Drive, or the simulation, does the sending.
type Caller interface {
	// Next returns a request to send. With none, it returns when to ask again,
	// or the zero time if only a signal on Wake can bring work.
	Next(now time.Time) (request kmsg.Request, again time.Time)
	// Done takes the outcome of the request that Next returned last.
	Done(now time.Time, response kmsg.Response, err error)
	// Wake is signalled when Next may have something new to say.
	Wake() <-chan struct{}
}

// Drive carries a caller's requests over conn until ctx ends, then hangs up.
func Drive(ctx context.Context, caller Caller, conn *Conn) {
	defer func() { _ = conn.Close() }()
	for ctx.Err() == nil {
		request, again := caller.Next(time.Now())
		if request == nil {
			Wait(ctx, caller.Wake(), again)
			continue
		}
		if response, err := conn.Do(ctx, request); ctx.Err() == nil {
			caller.Done(time.Now(), response, err)
		}
	}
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
