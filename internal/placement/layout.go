package placement

import (
	"math/rand/v2"
	"slices"

	"klamm/kafka"
)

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

	targets int // How many brokers may receive replicas.
	racks   int // Of the targets.
	ids     []kafka.BrokerID
	indexOf map[kafka.BrokerID]node
	rack    []int   // By node. Equal numbers mean the same rack.
	load    []int64 // By node: the weight of the replicas that it holds.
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
