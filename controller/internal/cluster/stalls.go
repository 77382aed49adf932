package cluster

import (
	"maps"
	"slices"

	"go.uber.org/zap"

	"klamm/kafka"
)

// maxStallsListed keeps a log line readable when thousands wait for one broker.
const maxStallsListed = 10

// ReportStalls logs, for each broker that is down, the moves, deletions and
// elections that cannot end without it.
func (v *View) ReportStalls() {
	v.reportInquiries()
	stalls := map[kafka.BrokerID][]string{}
	for _, p := range inOrder(v.moving) {
		for _, id := range p.target().without(p.isr()...) {
			if !p.topic.deleting && !v.running(p, id) {
				stalls[id] = append(stalls[id], "move of "+p.String())
			}
		}
	}
	for name := range v.markers {
		if t := v.topics[name]; t != nil && t.deleting {
			for _, id := range t.keepers() {
				if v.brokers[id] == nil {
					stalls[id] = append(stalls[id], "deletion of "+name)
				}
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(stalls)) {
		work := stalls[id]
		slices.Sort(work)
		v.log.Warn("Waiting for a broker that is down", zap.Int32("broker", int32(id)),
			zap.Int("waiting", len(work)), zap.Strings("work", work[:min(len(work), maxStallsListed)]))
	}
}

func (v *View) reportInquiries() {
	waiting := map[kafka.BrokerID][]string{}
	for _, p := range inOrder(v.inquiries) {
		for _, id := range p.awaited() {
			waiting[id] = append(waiting[id], p.String())
		}
	}
	for _, id := range slices.Sorted(maps.Keys(waiting)) {
		names := waiting[id]
		v.log.Warn("Partitions have no leader until a broker says what it has of them; an unclean election goes on without it",
			zap.Int32("broker", int32(id)), zap.Int("waiting", len(names)), zap.Strings("partitions", names[:min(len(names), maxStallsListed)]))
	}
}

// Busy reports whether any move, deletion or inquiry is under way.
func (v *View) Busy() bool { return len(v.moving)+len(v.markers)+len(v.inquiries) > 0 }
