package quota

import (
	"math"
	"time"
)

// longestDelay is the most that a response's throttle time can say.
const longestDelay = math.MaxInt32 * time.Millisecond

// Limit is a rate, and how much of it may be saved up for a burst.
type Limit struct {
	PerSecond float64
	Burst     time.Duration
}

// Bucket is the account of one quota. Use is charged after the fact, so the
// balance can fall below zero, and its owner then waits for the rate to pay the
// debt off. The zero Bucket has a whole burst saved up.
type Bucket struct {
	spent float64 // What is missing from a whole burst, as of at.
	at    time.Time
}

// Charge books an amount, which may be zero or negative, and returns how long
// the bucket is in debt.
func (b *Bucket) Charge(now time.Time, limit Limit, amount float64) time.Duration {
	if now.After(b.at) {
		b.spent, b.at = max(0, b.spent-now.Sub(b.at).Seconds()*limit.PerSecond), now
	}
	b.spent += amount
	debt := b.spent - limit.Burst.Seconds()*limit.PerSecond
	if debt <= 0 {
		return 0
	}
	return time.Duration(min(debt/limit.PerSecond*float64(time.Second), float64(longestDelay)))
}

// chargeUpTo is Charge with the debt beyond longest forgiven.
func (b *Bucket) chargeUpTo(now time.Time, limit Limit, amount float64, longest time.Duration) time.Duration {
	delay := b.Charge(now, limit, amount)
	if delay > longest {
		b.spent = (limit.Burst + longest).Seconds() * limit.PerSecond
	}
	return min(delay, longest)
}

// Full reports whether the bucket is as good as new.
func (b *Bucket) Full(now time.Time, limit Limit) bool {
	b.Charge(now, limit, 0)
	return b.spent == 0
}
