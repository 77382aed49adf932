package cluster

import (
	"maps"
	"slices"

	"go.uber.org/zap"

	"klamm/kafka"
)

// A topic is being deleted for as long as its marker exists. Its partitions
// first lose their leaders, under a new epoch, so that the topic can come back
// soundly if someone removes the marker. Then every replica deletes its log,
// and only then do the znodes go: a Java broker that still had an old log would
// refuse a new topic of the same name.

// SetMarkers records the children of /admin/delete_topics.
func (v *View) SetMarkers(names []string) {
	old := v.markers
	v.markers = set[string]{}
	for _, name := range names {
		v.markers.add(name)
		v.markerChanged(name)
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if !v.markers.has(name) {
			v.markerChanged(name)
		}
	}
}

// MarkerRemoved records that a marker of Plan.Markers is gone.
func (v *View) MarkerRemoved(name string) { delete(v.markers, name) }

// TopicDeleted records that the znodes of a topic of Plan.Deletions are gone.
func (v *View) TopicDeleted(name string) {
	v.log.Info("Deleted a topic", zap.String("topic", name))
	delete(v.markers, name)
	v.TopicVanished(name)
}

func (v *View) markerChanged(name string) {
	t := v.topics[name]
	deleting := t != nil && v.markers.has(name) && v.policy.DeleteTopics
	if v.markers.has(name) && !deleting {
		v.dirtyMarkers.add(name)
	}
	if t == nil || t.deleting == deleting {
		return
	}
	if !deleting {
		v.log.Warn("A pending deletion was withdrawn; the topic returns without the records already deleted",
			zap.String("topic", name))
	}
	t.deleting = deleting
	v.dirtyTopics.add(t)
	for _, p := range t.partitions {
		p.deletionAsked, p.deletionDone, p.wanted = nil, nil, nil
		v.moves.settle(p.TopicPartition)
		v.availabilityChanged(p)
	}
}

// idleMarkers lists the markers that ask for nothing that can be done.
func (v *View) idleMarkers() []string {
	var idle []string
	for _, name := range slices.Sorted(maps.Keys(v.dirtyMarkers)) {
		if t := v.topics[name]; v.markers.has(name) && (t == nil || !t.deleting) {
			idle = append(idle, name)
		}
	}
	v.dirtyMarkers = set[string]{}
	return idle
}

// keepers lists the brokers that may still have a log of the topic.
func (t *topic) keepers() []kafka.BrokerID {
	keepers := set[kafka.BrokerID]{}
	for _, p := range t.partitions {
		for _, id := range p.replicas().without(p.deletionDone...) {
			keepers.add(id)
		}
	}
	return slices.Sorted(maps.Keys(keepers))
}

// deletable reports whether a topic's znodes can go. A dead broker that a move
// has retired is not waited for: it has probably been retired for good.
func (v *View) deletable(t *topic) bool {
	for _, p := range t.partitions {
		retired := p.retired.where(func(id kafka.BrokerID) bool { return v.brokers[id] != nil })
		if !p.replicas().with(retired...).within(p.deletionDone) {
			return false
		}
	}
	return true
}

// mustDelete reports whether a broker's log of the partition is unwanted.
func (p *partition) mustDelete(id kafka.BrokerID) bool {
	if p.topic.deleting {
		return !p.deletionDone.has(id)
	}
	// While nobody leads, a retired replica may be the best copy there is.
	return p.retired.has(id) && !p.replicas().has(id) && p.hasLeader()
}

func (v *View) logDeleted(p *partition, id kafka.BrokerID) {
	if p.topic.deleting {
		p.deletionDone = p.deletionDone.with(id)
	}
	p.retired = p.retired.without(id)
	v.reindex(p)
	v.dirtyTopics.add(p.topic)
}

// Retry asks again for the deletions and the answers that a broker has refused.
func (v *View) Retry(id kafka.BrokerID) {
	for p := range v.hosted[id] {
		if p.mustDelete(id) || p.inquiry != nil {
			v.tell(p, 0)
		}
	}
}
