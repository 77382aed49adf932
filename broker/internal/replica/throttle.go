package replica

import (
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"klamm/internal/wakeup"
	"klamm/kafka"
)

// throttleCredit is how much unused time a throttle saves up. It makes up for
// the gaps between one fetch and the next.
const throttleCredit = 500 * time.Millisecond

// forgottenThrottleInterval spaces out the warnings about one throttle.
const forgottenThrottleInterval = 10 * time.Minute

// A throttle holds replication to a rate. Bytes are charged after they have
// moved, and the throttle then stays shut until the rate has paid for them.
type throttle struct {
	mu       sync.Mutex
	paidAt   time.Time
	rate     int64 // The rate that paidAt was worked out by.
	warnedAt time.Time
}

// shutUntil returns the zero time if the throttle is open.
func (t *throttle) shutUntil(now time.Time, bytesPerSecond int64) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	// An operator who changes the rate should not wait out the old one's debt.
	if t.rate != bytesPerSecond || !t.paidAt.After(now) {
		return time.Time{}
	}
	return t.paidAt
}

func (t *throttle) charge(now time.Time, bytesPerSecond int64, bytes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rate != bytesPerSecond {
		t.rate, t.paidAt = bytesPerSecond, now
	}
	if oldest := now.Add(-throttleCredit); t.paidAt.Before(oldest) {
		t.paidAt = oldest
	}
	t.paidAt = t.paidAt.Add(time.Duration(bytes) * time.Second / time.Duration(max(bytesPerSecond, 1)))
}

// warnIfForgotten is called when the throttle holds back a replica. If that is
// not one that a reassignment is adding, the throttle may have been left behind.
func (t *throttle) warnIfForgotten(now time.Time, p *Partition, replica kafka.BrokerID) {
	p.mu.Lock()
	moving := slices.Contains(p.adding, replica)
	p.mu.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !moving && now.Sub(t.warnedAt) >= forgottenThrottleInterval {
		t.warnedAt = now
		p.manager.options.Logger.Warn("A throttle is slowing a replica that no reassignment is moving. "+
			"If it is left from an earlier move, kafka-reassign-partitions.sh --verify with that move's plan clears it",
			zap.Stringer("partition", p.id), zap.Int32("replica", int32(replica)))
	}
}

// throttledFetchBytes keeps one fetch to a quarter of a second's worth, so that
// the rate holds over short spans too.
func throttledFetchBytes(bytesPerSecond int64, limit int) int {
	return int(min(int64(limit), bytesPerSecond/4+1))
}

func (f *Fetcher) isThrottled(one *followed) bool {
	return one.partition.Settings().FollowerThrottledReplicas.Includes(one.partition.id.Partition, f.manager.options.Self)
}

// throttledUntil returns the zero time if the partition may be fetched now.
func (f *Fetcher) throttledUntil(now time.Time, one *followed) time.Time {
	if !one.behind || !f.isThrottled(one) {
		return time.Time{}
	}
	settings := f.manager.options.Config()
	shut := f.manager.followerThrottle.shutUntil(now, settings.FollowerThrottledRate)
	if shut.IsZero() {
		return shut
	}
	f.manager.followerThrottle.warnIfForgotten(now, one.partition, f.manager.options.Self)
	return wakeup.Earliest(shut, now.Add(time.Second)) // The throttle may be lifted meanwhile.
}
