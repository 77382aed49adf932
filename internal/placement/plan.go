package placement

import (
	"cmp"
	"fmt"
	"math/rand/v2"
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

// node is a broker's index in a layout. Those that may receive replicas come first.
type node int32

// layout is a plan in the making.
type layout struct {
	partitions []Partition
	by         Measure
	// order is a fixed shuffle of the partitions. Taking them in the order of
	// their names would send all of one topic to the same broker.
	order    []int
	replicas [][]node

	targets int
	racks   int // Of the targets.
	ids     []kafka.BrokerID
	indexOf map[kafka.BrokerID]node
	rack    []int
	load    []int64
}

func newLayout(brokers []kafka.Broker, partitions []Partition, by Measure) (*layout, error) {
	if err := CheckRacks(brokers); err != nil {
		return nil, err
	}
	l := &layout{
		partitions: partitions, by: by, targets: len(brokers), indexOf: map[kafka.BrokerID]node{},
		order:    rand.New(rand.NewPCG(0, 0)).Perm(len(partitions)),
		replicas: make([][]node, len(partitions)),
	}
	racks := map[string]int{}
	add := func(id kafka.BrokerID, rack int) {
		l.indexOf[id] = node(len(l.ids))
		l.ids, l.rack, l.load = append(l.ids, id), append(l.rack, rack), append(l.load, 0)
	}
	ring, rackCount := alternateRacks(brokers)
	l.racks = rackCount
	for _, b := range ring {
		if _, known := racks[b.Rack]; !known {
			racks[b.Rack] = len(racks)
		}
		add(b.ID, racks[b.Rack])
	}
	for p, partition := range partitions {
		l.replicas[p] = make([]node, len(partition.Replicas))
		for slot, id := range partition.Replicas {
			if _, known := l.indexOf[id]; !known {
				add(id, len(l.ids)) // Its rack is unknown, so it shares none.
			}
			l.replicas[p][slot] = l.indexOf[id]
			l.load[l.indexOf[id]] += l.weight(p)
		}
	}
	return l, nil
}

func (l *layout) isTarget(b node) bool { return int(b) < l.targets }

// weight is never zero, so that empty partitions are dealt out too.
func (l *layout) weight(p int) int64 {
	if l.by == ByBytes {
		return l.partitions[p].Bytes + 1
	}
	return 1
}

// hasMoved reports whether the plan so far has put a partition on a broker.
func (l *layout) hasMoved(p int, b node) bool {
	return !slices.Contains(l.partitions[p].Replicas, l.ids[b])
}

// touched reports whether the plan so far moves any replica of a partition.
func (l *layout) touched(p int) bool {
	return slices.ContainsFunc(l.replicas[p], func(b node) bool { return l.hasMoved(p, b) })
}

// sharesRack reports whether b is in the rack of one of p's replicas other than except.
func (l *layout) sharesRack(p int, b, except node) bool {
	return slices.ContainsFunc(l.replicas[p], func(other node) bool { return other != except && l.rack[other] == l.rack[b] })
}

// canMove reports whether p's replica can go from one broker to another
// without the partition losing a rack.
func (l *layout) canMove(p int, from, to node) bool {
	return slices.Contains(l.replicas[p], from) && !slices.Contains(l.replicas[p], to) &&
		(!l.sharesRack(p, to, from) || l.sharesRack(p, from, from))
}

func (l *layout) move(p int, from, to node) {
	l.replicas[p][slices.Index(l.replicas[p], from)] = to
	l.load[from] -= l.weight(p)
	l.load[to] += l.weight(p)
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

func (l *layout) result() [][]kafka.BrokerID {
	result := make([][]kafka.BrokerID, len(l.replicas))
	for p, replicas := range l.replicas {
		result[p] = make([]kafka.BrokerID, len(replicas))
		for slot, b := range replicas {
			result[p][slot] = l.ids[b]
		}
	}
	return result
}
