package txn

import (
	"sync/atomic"
	"time"

	"klamm/internal/tally"
)

// Outcomes counts the transactions that a coordinator has ended, and times each
// from its first partition to its last marker.
type Outcomes struct {
	Committed, Aborted tally.Durations
	TimedOut           atomic.Uint64 // These are among the aborted.
}

func (o *Outcomes) ended(now time.Time, t *transaction) {
	switch {
	case t.Started < 0:
	case t.State == completeCommit:
		o.Committed.Observe(since(now, t.Started))
	case t.State == completeAbort:
		o.Aborted.Observe(since(now, t.Started))
	}
}

// Open returns how many transactions have begun and not ended, and the age of the oldest.
func (m *Machine) Open(now time.Time) (count int, oldest time.Duration) {
	for _, t := range m.ids {
		if t.unfinished() {
			count, oldest = count+1, max(oldest, since(now, t.Started))
		}
	}
	return count, oldest
}
