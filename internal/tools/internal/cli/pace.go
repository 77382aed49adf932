package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// UntilSignal returns a context that Ctrl-C or SIGTERM ends. A second signal
// ends the process, so that a tool which cannot finish can still be stopped.
func UntilSignal(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, restore := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore)
	return ctx, restore
}

// Pace is --throughput. It holds the average since Start, so a sender that was
// held up catches up. A negative rate is no limit, and at 0 only the first
// record is due.
type Pace struct {
	Start     time.Time
	PerSecond float64
}

// Wait returns when a record is due after sent others, or false once ctx has ended.
func (p Pace) Wait(ctx context.Context, sent int64) bool {
	switch {
	case p.PerSecond < 0 || sent == 0:
	case p.PerSecond == 0:
		<-ctx.Done()
	default:
		due := time.Duration(float64(sent) / p.PerSecond * float64(time.Second))
		if early := due - time.Since(p.Start); early > 0 {
			select {
			case <-ctx.Done():
			case <-time.After(early):
			}
		}
	}
	return ctx.Err() == nil
}
