package group

import "klamm/kafka"

// Position is the next offset that a group will read in a partition.
type Position struct {
	Group     ID
	Partition kafka.TopicPartition
	Offset    kafka.Offset
}

// AppendPositions adds every committed offset to a list, in no order.
func (p *Partition) AppendPositions(all []Position) []Position {
	for id, g := range p.groups {
		for tp, stored := range g.offsets {
			all = append(all, Position{id, tp, stored.Offset})
		}
	}
	return all
}
