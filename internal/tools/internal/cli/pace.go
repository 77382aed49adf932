package cli

import (
	"context"
	"time"

	"klamm/internal/wakeup"
)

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
		due := p.Start.Add(time.Duration(float64(sent) / p.PerSecond * float64(time.Second)))
		if time.Now().Before(due) {
			wakeup.Wait(ctx, nil, due)
		}
	}
	return ctx.Err() == nil
}
