package tier

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"klamm/internal/wakeup"
)

// meter counts bytes of records, and holds them to a rate.
type meter struct {
	rate    func() int64
	bytes   atomic.Uint64
	mu      sync.Mutex // Keeps a limiter's settings together with the reservation.
	limiter rate.Limiter
}

// pass waits until so many bytes may move.
func (m *meter) pass(ctx context.Context, size int) error {
	if limit := m.rate(); limit < math.MaxInt64 {
		m.mu.Lock()
		m.limiter.SetLimit(rate.Limit(limit))
		m.limiter.SetBurst(max(size, int(limit/10)))
		now := time.Now()
		turn := now.Add(m.limiter.ReserveN(now, size).DelayFrom(now))
		m.mu.Unlock()
		wakeup.Wait(ctx, nil, turn)
	}
	m.bytes.Add(uint64(size))
	return ctx.Err()
}
