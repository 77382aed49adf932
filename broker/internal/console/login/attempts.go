package login

import (
	"maps"
	"net/netip"
	"sync"
	"time"
)

// A network may fail this often at once, and then once for each penalty.
const (
	freeFailures = 10
	penalty      = 30 * time.Second
	// maxNetworks is how many are told apart. Those beyond share one allowance.
	maxNetworks = 4096
)

// attempts limits failed logins. It counts by address and not by user, since
// otherwise anyone could lock a user out.
type attempts struct {
	mu sync.Mutex
	// forgiven is when each network's failures will all have been forgotten.
	forgiven map[netip.Prefix]time.Time
}

// begin counts an attempt as failed in advance, so that many at once gain
// nothing. If there is none to spare, it returns how long to wait.
func (a *attempts) begin(now time.Time, host netip.Addr) (wait time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.forgiven == nil {
		a.forgiven = map[netip.Prefix]time.Time{}
	}
	if len(a.forgiven) >= maxNetworks {
		maps.DeleteFunc(a.forgiven, func(_ netip.Prefix, at time.Time) bool { return !at.After(now) })
	}
	network := a.networkOf(host)
	owed := max(a.forgiven[network].Sub(now), 0) + penalty
	if wait = owed - freeFailures*penalty; wait > 0 {
		return wait
	}
	a.forgiven[network] = now.Add(owed)
	return 0
}

// succeed takes back one attempt, and no earlier failure.
func (a *attempts) succeed(host netip.Addr) {
	a.mu.Lock()
	defer a.mu.Unlock()
	network := a.networkOf(host)
	a.forgiven[network] = a.forgiven[network].Add(-penalty)
}

// networkOf is one IPv4 address, or the /64 that one IPv6 machine can have to itself.
func (a *attempts) networkOf(host netip.Addr) netip.Prefix {
	network, _ := host.Prefix(min(host.BitLen(), 64))
	if _, known := a.forgiven[network]; !known && len(a.forgiven) >= maxNetworks {
		return netip.Prefix{}
	}
	return network
}
