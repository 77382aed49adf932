// Package placement decides which brokers hold a partition: for new
// partitions, and in plans that even out a running cluster. It is pure: the
// same input always gives the same placement.
package placement

import (
	"cmp"
	"maps"
	"slices"

	"klamm/kafka"
)

// Spread places count new partitions, numbered from first, each on factor
// brokers. Leaders go round the brokers, alternating between racks. Followers
// sit at a distance from their leader that changes with every lap, so that a
// failed broker's load falls on all the others. A partition uses every rack
// before it uses one twice.
//
// start picks the first leader and the first distance. It should be random, or
// the first broker would lead partition 0 of every topic.
func Spread(brokers []kafka.Broker, first kafka.PartitionID, count, factor int, start uint32) ([][]kafka.BrokerID, error) {
	if factor < 1 {
		return nil, kafka.Errorf(kafka.InvalidReplicationFactor, "the replication factor must be at least 1, not %d", factor)
	}
	if factor > len(brokers) {
		return nil, kafka.Errorf(kafka.InvalidReplicationFactor,
			"Replication factor: %d larger than available brokers: %d.", factor, len(brokers))
	}
	if err := CheckRacks(brokers); err != nil {
		return nil, err
	}
	ring, racks := alternateRacks(brokers)
	n := len(ring)
	offset, distance := int(start%uint32(n)), int(start/uint32(n)%uint32(n))
	assignment := make([][]kafka.BrokerID, count)
	for i := range assignment {
		partition := int(first) + i
		assignment[i] = replicasFrom(ring, racks, (partition+offset)%n, (distance+partition/n)*racks, factor)
	}
	return assignment, nil
}

// StartOf returns the start at which Spread makes leader, or the next broker
// after it, lead partition 0. Added partitions then carry on a topic's round.
func StartOf(brokers []kafka.Broker, leader kafka.BrokerID) uint32 {
	ring, _ := alternateRacks(brokers)
	index := slices.IndexFunc(ring, func(b kafka.Broker) bool { return b.ID == leader })
	if index < 0 {
		index = max(0, slices.IndexFunc(ring, func(b kafka.Broker) bool { return b.ID > leader }))
	}
	return uint32(index + index*len(ring))
}

// CheckRacks refuses a mix of brokers with and without racks, in which no
// placement is known to survive the loss of a rack.
func CheckRacks(brokers []kafka.Broker) error {
	var without []kafka.BrokerID
	for _, b := range brokers {
		if b.Rack == "" {
			without = append(without, b.ID)
		}
	}
	if len(without) == 0 || len(without) == len(brokers) {
		return nil
	}
	slices.Sort(without)
	return kafka.Errorf(kafka.UnknownServerError,
		"brokers %v have no broker.rack while the others do; give every broker a rack, or none", without)
}

// alternateRacks orders brokers by taking one from each rack in turn.
func alternateRacks(brokers []kafka.Broker) (ring []kafka.Broker, racks int) {
	byRack := map[string][]kafka.Broker{}
	for _, b := range slices.SortedFunc(slices.Values(brokers), func(a, b kafka.Broker) int { return cmp.Compare(a.ID, b.ID) }) {
		byRack[b.Rack] = append(byRack[b.Rack], b)
	}
	names := slices.Sorted(maps.Keys(byRack))
	for turn := 0; len(ring) < len(brokers); turn++ {
		for _, name := range names {
			if turn < len(byRack[name]) {
				ring = append(ring, byRack[name][turn])
			}
		}
	}
	return ring, len(names)
}

func replicasFrom(ring []kafka.Broker, racks, leader, distance, factor int) []kafka.BrokerID {
	replicas := []kafka.BrokerID{ring[leader].ID}
	used := map[string]bool{ring[leader].Rack: true}
	for step := distance; len(replicas) < factor; step++ {
		b := ring[(leader+1+step%(len(ring)-1))%len(ring)]
		if !slices.Contains(replicas, b.ID) && (!used[b.Rack] || len(used) == racks) {
			replicas = append(replicas, b.ID)
			used[b.Rack] = true
		}
	}
	return replicas
}
