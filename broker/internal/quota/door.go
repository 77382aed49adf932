package quota

import (
	"maps"
	"math"
	"net/netip"
	"time"

	"klamm/config"
	"klamm/kafka"
)

// Unlimited is the rate of connections that is not counted at all.
const Unlimited = math.MaxInt32

// ConnectionRates are the rates that one new connection falls under.
type ConnectionRates struct{ Broker, Listener, Address int32 }

// Door keeps new connections to their rates. It is for one goroutine at a time.
type Door struct {
	settings  config.Quotas
	broker    Bucket
	listeners map[kafka.ListenerName]Bucket
	addresses map[netip.Addr]Bucket
	sweepAt   time.Time
}

// NewDoor returns a door that nobody has come through.
func NewDoor(settings config.Quotas) *Door {
	return &Door{settings: settings, listeners: map[kafka.ListenerName]Bucket{}, addresses: map[netip.Addr]Bucket{}}
}

// Admit refuses a connection if its address is over its rate. Such a one counts
// for nothing, so that it cannot slow others. Any other must wait for the delay.
func (d *Door) Admit(now time.Time, listener kafka.ListenerName, from netip.Addr, rates ConnectionRates) (delay time.Duration, ok bool) {
	charge := func(bucket *Bucket, rate int32) time.Duration {
		if rate == Unlimited {
			return 0
		}
		return bucket.chargeUpTo(now, Limit{float64(rate), d.settings.Burst}, 1, d.settings.Window)
	}
	if !now.Before(d.sweepAt) {
		// An address is never in debt, so a burst's time refills its bucket.
		maps.DeleteFunc(d.addresses, func(_ netip.Addr, b Bucket) bool { return now.Sub(b.at) > d.settings.Burst })
		d.sweepAt = now.Add(d.settings.Burst)
	}
	ofAddress, ofListener := d.addresses[from], d.listeners[listener]
	if charge(&ofAddress, rates.Address) > 0 {
		return 0, false
	} else if rates.Address != Unlimited {
		d.addresses[from] = ofAddress
	}
	delay = max(charge(&d.broker, rates.Broker), charge(&ofListener, rates.Listener))
	d.listeners[listener] = ofListener
	return delay, true
}
