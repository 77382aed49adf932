package peer

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wakeup"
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
			wakeup.Wait(ctx, caller.Wake(), again)
			continue
		}
		if response, err := conn.Do(ctx, request); ctx.Err() == nil {
			caller.Done(time.Now(), response, err)
		}
	}
}
