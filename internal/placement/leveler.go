package placement

import (
	"cmp"
	"slices"
)

// leveler evens out a count, of replicas or of leaders, between brokers.
//
// It passes one unit at a time from the fullest broker to one that has at least
// two fewer, by way of others if no partition can go directly. When no such
// chain is left, no arrangement is more even: this is the augmenting-path
// argument of network flows.
type leveler struct {
	load   []int64 // By node, for the targets. move must keep it up to date.
	move   func(p int, from, to node)
	offers *offers
	free   *offers // Those of offers that add no copying to the plan, or nil.
}

func (v *leveler) run() {
	open := nodes(len(v.load))
	for thrifty := true; len(open) > 1; {
		sortByLoad(open, v.load)
		fullest := open[len(open)-1]
		switch {
		case v.load[fullest]-v.load[open[0]] < 2:
			return
		case v.passFromTheTop(open):
			continue
		case v.free != nil && thrifty:
			// A chain that is not the shortest can break halfway. The shortest
			// cannot, so that one is next if this one has not helped.
			before := v.load[fullest]
			v.passAlongChain(fullest, open, v.free)
			thrifty = v.load[fullest] < before
			continue
		}
		// Brokers that cannot pass anything to an emptier one never will.
		stuck := v.passAlongChain(fullest, open, v.offers)
		open, thrifty = slices.DeleteFunc(open, func(b node) bool { return slices.Contains(stuck, b) }), true
	}
}

// pass moves one unit, for free if it can.
func (v *leveler) pass(from, to node) bool {
	p, found := v.free.find(from, to)
	if !found {
		p, found = v.offers.find(from, to)
	}
	if found {
		v.move(p, from, to)
	}
	return found
}

// passFromTheTop tries all that tie for fullest. Not all of them may have to
// give, and a chain costs more than a direct move.
func (v *leveler) passFromTheTop(emptiestFirst []node) bool {
	top := v.load[emptiestFirst[len(emptiestFirst)-1]]
	for _, from := range slices.Backward(emptiestFirst) {
		if v.load[from] < top {
			break
		}
		if v.passDirectly(from, emptiestFirst) {
			return true
		}
	}
	return false
}

func (v *leveler) passDirectly(from node, emptiestFirst []node) bool {
	for _, to := range emptiestFirst {
		if v.load[from]-v.load[to] < 2 {
			break
		}
		if v.pass(from, to) {
			return true
		}
	}
	return false
}

// passAlongChain uses the shortest chain whose steps, but for the last, are
// among via. If there is none, it returns the brokers that it could reach.
func (v *leveler) passAlongChain(start node, emptiestFirst []node, via *offers) (stuck []node) {
	giver := map[node]node{start: start}
	reached := []node{start}
	for i := 0; i < len(reached); i++ {
		from := reached[i]
		for _, to := range emptiestFirst {
			if v.load[start]-v.load[to] >= 2 && v.pass(from, to) {
				for from != start && v.pass(giver[from], from) {
					from = giver[from]
				}
				return nil
			}
			if _, found := via.find(from, to); found {
				if _, known := giver[to]; !known {
					giver[to], reached = from, append(reached, to)
				}
			}
		}
	}
	return reached
}

func nodes(count int) []node {
	all := make([]node, count)
	for b := range all {
		all[b] = node(b)
	}
	return all
}

func sortByLoad(brokers []node, load []int64) {
	slices.SortStableFunc(brokers, func(a, b node) int { return cmp.Compare(load[a], load[b]) })
}
