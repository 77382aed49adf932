package config

import (
	"math"
	"time"

	"klamm/kafka"
)

// Quotas holds how clients' quotas are measured. The rates are in ZooKeeper.
type Quotas struct {
	Window time.Duration
	// The bursts are how much of an unused quota is saved up.
	Burst, MutationBurst time.Duration
	// ConnectionRate is the new connections that the broker takes in a second.
	ConnectionRate int32
}

var quotaSettings = section{title: "Quotas", settings: []setting{
	{name: "quota.window.size.seconds", kind: intKind, initial: "1", valid: atLeast(1),
		help: "A fetch takes at most this much of its client's quota, and request_percentage delays a request for no longer."},
	{name: "quota.window.num", kind: intKind, initial: "11", valid: atLeast(1),
		help: "How many windows of an unused quota a client can save up."},
	{name: "controller.quota.window.size.seconds", kind: intKind, initial: "1", valid: atLeast(1),
		help: "The window of controller_mutation_rate."},
	{name: "controller.quota.window.num", kind: intKind, initial: "11", valid: atLeast(1),
		help: "How many such windows a client can save up."},
	{name: "max.connection.creation.rate", kind: intKind, initial: maxInt, valid: atLeast(0), live: true, perListener: true,
		help: "The new connections that this broker takes in a second. More must wait. A listener's own limit holds besides."},
}}

func (b *Broker) readQuotas() []problem {
	get := b.values.get
	burst := func(prefix string) time.Duration {
		return integerValue(get(prefix+"num").integer * get(prefix+"size.seconds").integer).duration(time.Second)
	}
	b.Quotas = Quotas{
		Window:         get("quota.window.size.seconds").duration(time.Second),
		Burst:          burst("quota.window."),
		MutationBurst:  burst("controller.quota.window."),
		ConnectionRate: get("max.connection.creation.rate").int32(),
	}
	return nil
}

// ConnectionLimitsOf returns how many connections a listener may have, and take
// in a second. They hold besides the broker's; the largest int32 is no limit.
func (b *Broker) ConnectionLimitsOf(listener kafka.ListenerName) (open, rate int32) {
	own := func(name string) int32 {
		if v, set := b.values[prefixOf(listener)+name]; set {
			return v.int32()
		}
		return math.MaxInt32
	}
	return own("max.connections"), own("max.connection.creation.rate")
}
