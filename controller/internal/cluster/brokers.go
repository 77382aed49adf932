package cluster

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/kafka"
)

// Registration is a broker's ephemeral znode.
type Registration struct {
	kafka.Broker
	Epoch   kafka.BrokerEpoch
	Contact kafka.Endpoint // Where the controller reaches it.
}

type broker struct {
	Registration
	stopping bool // It has asked for a controlled shutdown.

	unanswered int  // Messages that it has not replied to.
	uninformed bool // It must be told everything.
	suspect    bool // One of its disks changed state, so ask it about every replica.
	// gone lists the partitions that have ceased to exist since it was last told.
	gone []farewell
	// questions has what each unanswered ListOffsets request asks.
	questions map[kmsg.Request][]question
}

// SetBrokers records who is registered. A new epoch under a known id is a
// failure followed by a start.
func (v *View) SetBrokers(registered []Registration) {
	epochs := map[kafka.BrokerID]kafka.BrokerEpoch{}
	for _, r := range registered {
		epochs[r.ID] = r.Epoch
	}
	for _, b := range v.sortedBrokers() {
		if epoch, ok := epochs[b.ID]; !ok || epoch != b.Epoch {
			v.brokerLeft(b)
		}
	}
	for _, r := range registered {
		if b := v.brokers[r.ID]; b != nil {
			v.brokerEdited(b, r)
		} else {
			v.brokerJoined(r)
		}
	}
}

func (v *View) brokerLeft(b *broker) {
	v.log.Info("Broker left", zap.Int32("broker", int32(b.ID)))
	delete(v.brokers, b.ID)
	v.brokersChanged = true
	for p := range v.hosted[b.ID] {
		// A broker that stopped in good order has left its ISRs already, and
		// a second new epoch would only disturb clients.
		if p.replicas().has(b.ID) && (!b.stopping || p.isr().has(b.ID)) {
			p.lost = p.lost.with(b.ID)
		}
		p.failed = p.failed.without(b.ID)
		p.inquiry.forget(b.ID)
		p.deletionAsked = p.deletionAsked.without(b.ID)
		v.availabilityChanged(p)
		if p.topic.deleting {
			v.dirtyTopics.add(p.topic)
		}
	}
}

func (v *View) brokerJoined(r Registration) {
	v.log.Info("Broker joined", zap.Int32("broker", int32(r.ID)), zap.Stringer("endpoint", r.Contact))
	v.brokers[r.ID] = &broker{Registration: r, uninformed: true, questions: map[kmsg.Request][]question{}}
	v.brokersChanged, v.brokerArrived = true, true
	for p := range v.hosted[r.ID] {
		// Its place is from before it left. A new controller, which never saw it
		// leave, may have read the state and not yet acted on its absence.
		if p.hasLeader() && p.isr().has(r.ID) {
			p.lost = p.lost.with(r.ID)
		}
		v.availabilityChanged(p)
	}
}

// brokerEdited takes in a change of listeners within one registration.
func (v *View) brokerEdited(b *broker, r Registration) {
	if b.Rack != r.Rack || !slices.Equal(b.Endpoints, r.Endpoints) {
		v.brokersChanged = true
	}
	if b.Contact != r.Contact {
		// Messages to the old address are abandoned.
		b.unanswered, b.uninformed = 0, true
	}
	b.Registration = r
}

func (v *View) availabilityChanged(p *partition) {
	v.dirty.add(p)
	v.tell(p, tellMetadata) // It lists the offline replicas.
}

func (v *View) sortedBrokers() []*broker {
	sorted := make([]*broker, 0, len(v.brokers))
	for _, id := range slices.Sorted(maps.Keys(v.brokers)) {
		sorted = append(sorted, v.brokers[id])
	}
	return sorted
}

// running reports whether a replica is able to serve, if only until its broker
// has shut down.
func (v *View) running(p *partition, id kafka.BrokerID) bool {
	return v.brokers[id] != nil && !p.failed.has(id)
}

// online reports whether a replica may be given a place in the ISR, or the lead.
func (v *View) online(p *partition, id kafka.BrokerID) bool {
	return v.running(p, id) && !v.brokers[id].stopping
}

// BrokerEpoch returns the epoch of a registered broker.
func (v *View) BrokerEpoch(id kafka.BrokerID) (kafka.BrokerEpoch, bool) {
	if b := v.brokers[id]; b != nil {
		return b.Epoch, true
	}
	return kafka.NoBrokerEpoch, false
}

// DiskChanged records a broker's notice that a log directory has failed. The
// notice names no partitions: the reply to LeaderAndIsr will.
func (v *View) DiskChanged(id kafka.BrokerID) {
	if b := v.brokers[id]; b != nil {
		b.suspect = true
	}
}

// BeginShutdown starts to move a broker out of every lead and every ISR.
func (v *View) BeginShutdown(id kafka.BrokerID, epoch kafka.BrokerEpoch) error {
	b := v.brokers[id]
	if b == nil {
		return kafka.BrokerNotAvailable
	}
	if epoch != kafka.NoBrokerEpoch && epoch < b.Epoch {
		return kafka.StaleBrokerEpoch
	}
	if !b.stopping {
		v.log.Info("Broker is shutting down", zap.Int32("broker", int32(id)))
	}
	first := !b.stopping
	b.stopping = true
	for p := range v.hosted[id] {
		// Leaving an ISR brings a new epoch. A replica outside it needs one too, to
		// void a Java leader's request to take it in, which names no broker epoch.
		if first && p.hasLeader() && p.replicas().has(id) && !p.isr().has(id) {
			p.needsEpoch = true
		}
		v.dirty.add(p)
		v.tell(p, 0)
	}
	return nil
}

// LedBy lists the partitions that a broker leads although they have other
// replicas. Those are what a controlled shutdown waits for.
func (v *View) LedBy(id kafka.BrokerID) []kafka.TopicPartition {
	var led []kafka.TopicPartition
	for p := range v.hosted[id] {
		if p.state.Leader == id && len(p.Replicas) > 1 && !p.topic.deleting {
			led = append(led, p.TopicPartition)
		}
	}
	slices.SortFunc(led, kafka.TopicPartition.Compare)
	return led
}
