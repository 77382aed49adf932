package replica

import "time"

// backoff spaces out retries. It starts short, since most failures here are a
// broker that hears the controller's news a moment after its peer.
type backoff struct {
	delay time.Duration
	until time.Time
}

const firstBackoff = 5 * time.Millisecond

// fail lengthens the delay. It reports true once, when the delay first reaches
// longest: a failure that lasts so long is worth a log line.
func (b *backoff) fail(now time.Time, longest time.Duration) (lasting bool) {
	longest = max(longest, firstBackoff)
	wasShorter := b.delay < longest
	b.delay = min(max(2*b.delay, firstBackoff), longest)
	b.until = now.Add(b.delay)
	return wasShorter && b.delay == longest
}
