package controller

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"klamm/kafka"
)

// markKind is a kind of thing to look at again. A term takes them in this
// order, so that whatever a znode refers to has been read before it.
type markKind int

const (
	controllerZnode markKind = iota
	newTermZnodes
	brokerZnodes
	topicList
	topicZnode
	moveNotes
	deleteMarkers
	moveZnode
	electionZnode
	isrNotices
	stateZnode
	diskNotices
	topicSettings
	refusals
	markKinds
)

// mark says "look at this again". Equal marks merge, so there are never more
// than there are znodes, and no change is lost.
type mark struct {
	kind      markKind
	topic     string
	partition kafka.PartitionID
	broker    kafka.BrokerID
}

func stateMark(tp kafka.TopicPartition) mark {
	return mark{kind: stateZnode, topic: tp.Topic, partition: tp.Partition}
}

// marks is the only state that watch callbacks touch.
type marks struct {
	wake func()

	mu     sync.Mutex
	byKind [markKinds]map[mark]struct{}
}

func (m *marks) put(added ...mark) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, each := range added {
		if m.byKind[each.kind] == nil {
			m.byKind[each.kind] = map[mark]struct{}{}
		}
		m.byKind[each.kind][each] = struct{}{}
	}
}

// watcher returns the callback for a watch.
func (m *marks) watcher(each mark) func() {
	return func() {
		m.put(each)
		m.wake()
	}
}

// take removes the marks of one kind, and returns them in order.
func (m *marks) take(kind markKind) []mark {
	m.mu.Lock()
	taken := m.byKind[kind]
	m.byKind[kind] = nil
	m.mu.Unlock()
	return slices.SortedFunc(maps.Keys(taken), func(a, b mark) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.partition, b.partition), cmp.Compare(a.broker, b.broker))
	})
}
