package replica

import (
	"slices"

	"klamm/kafka"
)

// nearest returns the follower that a consumer in a rack should read from, or
// NoBroker if the leader is as near as any (KIP-392). The caller holds mu.
func (p *Partition) nearest(rack string, offset kafka.Offset) kafka.BrokerID {
	options := &p.manager.options
	if rack == "" || p.role != leading || !options.Config().RackAwareFetch || rack == options.Config().Rack {
		return kafka.NoBroker
	}
	best := follower{registration: registration{id: kafka.NoBroker}, end: kafka.NoOffset}
	for _, f := range p.lead.followers {
		// One that lacks the offset would only send the consumer back.
		usable := slices.Contains(p.lead.isr, f.id) && f.start <= offset && offset <= f.end
		if broker, _ := options.Cluster.Current().Broker(f.id); usable && broker.Rack == rack && f.end > best.end {
			best = f
		}
	}
	return best.id
}
