package placement

import (
	"cmp"
	"fmt"
	"slices"

	"klamm/kafka"
)

// Partition is what the planner needs to know of one partition.
type Partition struct {
	kafka.TopicPartition
	Replicas []kafka.BrokerID // The first is the preferred leader.
	Bytes    int64            // Of one replica.
}

// Measure is what a plan evens out.
type Measure int

// Leaders are evened out by count under either measure.
const (
	ByCount Measure = iota
	ByBytes
)

// Rebalance returns the replicas that each partition should have, in the order
// given. All end up on brokers, over as many racks as their number allows, and
// as evenly as that leaves possible. A replica moves only for one of those reasons.
func Rebalance(brokers []kafka.Broker, partitions []Partition, by Measure) ([][]kafka.BrokerID, error) {
	l, err := newLayout(brokers, partitions, by)
	if err != nil {
		return nil, err
	}
	if err := l.rehome(func(p, slot int) bool { return !l.isTarget(l.replicas[p][slot]) }); err != nil {
		return nil, err
	}
	l.spreadOverRacks()
	if by == ByBytes {
		l.evenBytes()
	} else {
		l.evenReplicas(false)
		l.evenReplicas(true)
	}
	l.evenLeaders(func(int) bool { return true })
	for by == ByCount && l.tradeLeaders() {
		l.evenLeaders(func(int) bool { return true })
	}
	return l.result(), nil
}

// Drain is like Rebalance, but moves the replicas of the leaving brokers and no
// others. brokers are those that may receive them.
func Drain(brokers []kafka.Broker, partitions []Partition, leaving []kafka.BrokerID, by Measure) ([][]kafka.BrokerID, error) {
	l, err := newLayout(brokers, partitions, by)
	if err != nil {
		return nil, err
	}
	if err := l.rehome(func(p, slot int) bool { return slices.Contains(leaving, l.ids[l.replicas[p][slot]]) }); err != nil {
		return nil, err
	}
	if by == ByCount {
		l.evenReplicas(false)
	}
	l.evenLeaders(l.touched)
	return l.result(), nil
}

// bestHome finds the place for the replica of p that leaves from: a rack that p
// lacks if there is one, and there the broker with the least load.
func (l *layout) bestHome(p int, from node) (best node, newRack, found bool) {
	for b := range node(l.targets) {
		if found && newRack && l.load[b] >= l.load[best] || slices.Contains(l.replicas[p], b) {
			continue
		}
		fresh := !l.sharesRack(p, b, from)
		if !found || fresh && !newRack || fresh == newRack && l.load[b] < l.load[best] {
			best, newRack, found = b, fresh, true
		}
	}
	return best, newRack, found
}

// rehome moves the replicas that must go, the heaviest first.
func (l *layout) rehome(mustGo func(p, slot int) bool) error {
	order := slices.Clone(l.order)
	if l.by == ByBytes {
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(l.weight(b), l.weight(a)) })
	}
	for _, p := range order {
		for slot, from := range l.replicas[p] {
			if !mustGo(p, slot) {
				continue
			}
			to, _, found := l.bestHome(p, from)
			if !found {
				return fmt.Errorf("partition %s has %d replicas, and only %d brokers are there to hold them",
					l.partitions[p].TopicPartition, len(l.replicas[p]), l.targets)
			}
			l.move(p, from, to)
		}
	}
	return nil
}

// spreadOverRacks moves replicas that share a rack to racks that have none.
func (l *layout) spreadOverRacks() {
	if l.racks < 2 {
		return
	}
	for _, p := range l.order {
		busiestFirst := slices.Clone(l.replicas[p])
		slices.SortStableFunc(busiestFirst, func(a, b node) int { return cmp.Compare(l.load[b], l.load[a]) })
		for _, from := range busiestFirst {
			if !l.sharesRack(p, from, from) {
				continue
			}
			if to, newRack, _ := l.bestHome(p, from); newRack {
				l.move(p, from, to)
			}
		}
	}
}
