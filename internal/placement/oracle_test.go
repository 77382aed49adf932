package placement

import (
	"fmt"
	"slices"

	"klamm/kafka"
)

// fewestCopies solves the planner's problem exactly and slowly, as a flow of
// least cost: racks weigh most, then evenness, then copies.
func fewestCopies(brokers []kafka.Broker, partitions []Partition) (copies int64) {
	const unevenCost, sharedRackCost = 1 << 16, 1 << 40
	type edge struct {
		from, to string
		cost     int64
		used     bool
	}
	var edges []*edge
	link := func(from, to string, cost int64) { edges = append(edges, &edge{from: from, to: to, cost: cost}) }
	racks := map[string]bool{}
	for _, b := range brokers {
		racks[b.Rack] = true
		for held := range int64(len(partitions)) {
			link(fmt.Sprint(b.ID), "sink", (held+1)*unevenCost)
		}
	}
	for _, p := range partitions {
		for nth := range p.Replicas {
			link("source", p.String(), 0)
			for rack := range racks {
				link(p.String(), p.String()+rack, int64(min(nth, 1))*sharedRackCost)
			}
		}
		for _, b := range brokers {
			if link(p.String()+b.Rack, fmt.Sprint(b.ID), 1); slices.Contains(p.Replicas, b.ID) {
				edges[len(edges)-1].cost = 0
			}
		}
	}
	for {
		distance, via := map[string]int64{"source": 0}, map[string]*edge{}
		for changed := true; changed; {
			changed = false
			for _, e := range edges {
				from, reached := distance[e.from]
				if to, known := distance[e.to]; reached && (!known || from+e.cost < to) {
					distance[e.to], via[e.to], changed = from+e.cost, e, true
				}
			}
		}
		if via["sink"] == nil {
			break
		}
		for at := "sink"; at != "source"; {
			e := via[at]
			at, *e = e.from, edge{e.to, e.from, -e.cost, !e.used}
		}
	}
	for _, e := range edges {
		if e.used && e.cost == -1 {
			copies++
		}
	}
	return copies
}
