package placement

// offers finds a partition that one broker can give to another. Each broker's
// list only grows, and tried says how much of it is of no use to each receiver.
// That makes all searches together linear in the lists.
type offers struct {
	can   func(p int, from, to node) bool
	class func(receiver node) classes
	lists [][]offer
	tried [][]int
}

// classes is a set of kinds of receiver. It lets a search pass over most of a
// list without the cache miss of looking at each partition.
type classes uint64

func classOf(number int) classes { return 1 << (number % 64) }

type offer struct {
	partition int
	takers    classes // No receiver of another class can take it.
}

func newOffers(brokers int, class func(node) classes, can func(p int, from, to node) bool) *offers {
	o := &offers{can: can, class: class, lists: make([][]offer, brokers), tried: make([][]int, brokers)}
	for from := range o.tried {
		o.tried[from] = make([]int, brokers)
	}
	return o
}

// add must be called again whenever a change may let p go somewhere new.
func (o *offers) add(p int, from node, takers classes) {
	if int(from) < len(o.lists) {
		o.lists[from] = append(o.lists[from], offer{p, takers})
	}
}

func (o *offers) find(from, to node) (p int, found bool) {
	if o == nil {
		return 0, false
	}
	list, class := o.lists[from], o.class(to)
	for i := o.tried[from][to]; i < len(list); i++ {
		if list[i].takers&class != 0 && o.can(list[i].partition, from, to) {
			o.tried[from][to] = i
			return list[i].partition, true
		}
	}
	o.tried[from][to] = len(list)
	return 0, false
}
