package placement

import (
	"cmp"
	"slices"
)

// byteTolerance is by how many percent of the mean two brokers' bytes may be
// left to differ. Logs grow, and a plan that chased every byte would never end.
const byteTolerance = 3

// byteLeveler moves replicas from the fullest broker to the emptiest that can
// take one, for as long as a move brings the two clearly closer.
type byteLeveler struct {
	*layout
	mean int64
	held [][]sized // Each broker's partitions, the lightest first.
}

type sized struct {
	offer
	weight int64
}

func (l *layout) evenBytes() {
	for l.targets > 0 && l.newByteLeveler().round() {
	}
}

func (l *layout) newByteLeveler() *byteLeveler {
	v := &byteLeveler{layout: l, held: make([][]sized, l.targets)}
	for _, p := range l.order {
		for _, b := range l.replicas[p] {
			v.mean += l.weight(p)
			if l.partitions[p].Bytes > 0 {
				v.held[b] = append(v.held[b], sized{offer{p, l.takers(p, b)}, l.weight(p)})
			}
		}
	}
	v.mean /= int64(l.targets)
	for _, list := range v.held {
		slices.SortFunc(list, func(a, b sized) int {
			return cmp.Or(cmp.Compare(a.weight, b.weight), cmp.Compare(a.partition, b.partition))
		})
	}
	return v
}

// round reports whether it moved anything. It gives up on a pair of brokers
// after one failure, so only a round that moves nothing shows the work done.
func (v *byteLeveler) round() (moved bool) {
	givenUp := make([]bool, v.targets*v.targets)
	for open := nodes(v.targets); len(open) > 1; {
		sortByLoad(open, v.load)
		from, shed := open[len(open)-1], false
		for _, to := range open {
			if (v.load[from]-v.load[to])*100 <= v.mean*byteTolerance {
				break
			}
			if pair := &givenUp[int(from)*v.targets+int(to)]; !*pair {
				if shed = v.shed(from, to); shed {
					break
				}
				*pair = true
			}
		}
		if moved = moved || shed; !shed {
			open = open[:len(open)-1]
		}
	}
	return moved
}

// upTo counts a broker's partitions that weigh no more than weight.
func (v *byteLeveler) upTo(b node, weight int64) int {
	count, _ := slices.BinarySearchFunc(v.held[b], weight+1, func(s sized, weight int64) int { return cmp.Compare(s.weight, weight) })
	return count
}

func (v *byteLeveler) shed(from, to node) bool {
	// The ideal brings one of the two to the mean and takes neither past it.
	// Failing that, anything up to two thirds of the gap is worth its copying.
	gap := v.load[from] - v.load[to]
	ideal := min(v.load[from]-v.mean, v.mean-v.load[to])
	if ideal <= 0 {
		ideal = gap / 2
	}
	fitting, class := v.upTo(from, ideal), v.rackClass(to)
	for n := range v.upTo(from, gap*2/3) {
		i := n
		if n < fitting {
			i = fitting - 1 - n // From the ideal down, and then up.
		}
		if s := v.held[from][i]; s.takers&class != 0 && v.canMove(s.partition, from, to) {
			v.move(s.partition, from, to)
			v.held[from] = slices.Delete(v.held[from], i, i+1)
			v.held[to] = slices.Insert(v.held[to], v.upTo(to, s.weight), s)
			return true
		}
	}
	return false
}
