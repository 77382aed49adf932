package placement

import "slices"

func (l *layout) rackClass(b node) classes { return classOf(l.rack[b]) }

// takers returns the racks to which p's replica on from may be able to go.
func (l *layout) takers(p int, from node) classes {
	all := ^classes(0)
	if l.racks > 64 || l.sharesRack(p, from, from) {
		return all
	}
	for _, other := range l.replicas[p] {
		if other != from && l.isTarget(other) {
			all &^= l.rackClass(other)
		}
	}
	return all
}

// evenReplicas levels the replica counts. Unless mayCopy is set, it only
// redirects the moves that the plan has already.
func (l *layout) evenReplicas(mayCopy bool) {
	free := newOffers(l.targets, l.rackClass, func(p int, from, to node) bool {
		return l.canMove(p, from, to) && (l.hasMoved(p, from) || !l.hasMoved(p, to))
	})
	v := &leveler{load: l.load[:l.targets], offers: free}
	if mayCopy {
		v.offers, v.free = newOffers(l.targets, l.rackClass, l.canMove), free
	}
	offer := func(p int) {
		var homes classes // The racks of the brokers that p has left.
		for _, id := range l.partitions[p].Replicas {
			if b := l.indexOf[id]; l.isTarget(b) && !slices.Contains(l.replicas[p], b) {
				homes |= l.rackClass(b)
			}
		}
		for _, b := range l.replicas[p] {
			takers := l.takers(p, b)
			if l.hasMoved(p, b) {
				free.add(p, b, takers)
			} else if homes&takers != 0 {
				free.add(p, b, homes&takers)
			}
			if mayCopy {
				v.offers.add(p, b, takers)
			}
		}
	}
	v.move = func(p int, from, to node) {
		l.move(p, from, to)
		offer(p)
	}
	for _, p := range l.order {
		offer(p)
	}
	v.run()
}

func (l *layout) leaderCounts() []int64 {
	leaders := make([]int64, len(l.ids))
	for _, replicas := range l.replicas {
		leaders[replicas[0]]++
	}
	return leaders[:l.targets]
}

// evenLeaders levels the preferred leaders by reordering replicas, which copies nothing.
func (l *layout) evenLeaders(mayReorder func(p int) bool) {
	class := func(b node) classes { return classOf(int(b)) }
	v := &leveler{load: l.leaderCounts(), offers: newOffers(l.targets, class, func(p int, from, to node) bool {
		return l.replicas[p][0] == from && slices.Contains(l.replicas[p], to)
	})}
	offer := func(p int) {
		var followers classes
		for _, b := range l.replicas[p][1:] {
			followers |= class(b)
		}
		v.offers.add(p, l.replicas[p][0], followers)
	}
	v.move = func(p int, from, to node) {
		replicas := l.replicas[p]
		replicas[slices.Index(replicas, to)], replicas[0] = from, to
		v.load[from]--
		v.load[to]++
		offer(p)
	}
	for _, p := range l.order {
		if mayReorder(p) {
			offer(p)
		}
	}
	v.run()
}

// tradeLeaders helps where reordering cannot, as when one broker has all the
// partitions with a single replica. It exchanges a leader for a follower, which
// leaves the replica counts as even as they are. It reports whether it made any trade.
func (l *layout) tradeLeaders() (traded bool) {
	v := &leveler{load: l.leaderCounts()}
	if len(v.load) == 0 || slices.Max(v.load)-slices.Min(v.load) < 2 {
		return false
	}
	followers := newOffers(l.targets, l.rackClass, func(p int, from, to node) bool {
		return l.replicas[p][0] != from && l.canMove(p, from, to)
	})
	v.offers = newOffers(l.targets, l.rackClass, func(p int, from, to node) bool {
		_, paid := followers.find(to, from)
		return (paid || l.load[from] > l.load[to]) && l.replicas[p][0] == from && l.canMove(p, from, to)
	})
	for _, p := range l.order {
		v.offers.add(p, l.replicas[p][0], l.takers(p, l.replicas[p][0]))
		for _, b := range l.replicas[p][1:] {
			followers.add(p, b, l.takers(p, b))
		}
	}
	v.move = func(p int, from, to node) {
		if payment, paid := followers.find(to, from); paid && l.load[from] <= l.load[to] {
			l.move(payment, to, from)
		}
		l.move(p, from, to)
		v.load[from]--
		v.load[to]++
	}
	// Only direct trades: each one is progress, whatever it does to the others.
	emptiestFirst := nodes(l.targets)
	for from := range node(l.targets) {
		for sortByLoad(emptiestFirst, v.load); v.passDirectly(from, emptiestFirst); sortByLoad(emptiestFirst, v.load) {
			traded = true
		}
	}
	return traded
}
