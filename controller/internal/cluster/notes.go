package cluster

import (
	"maps"
	"slices"

	"klamm/kafka"
	"klamm/zkstore"
)

// Notes are what a topic's moves must remember that Kafka's znodes have no room
// for: the order of the replicas before a move, for a cancel to restore, and the
// brokers that have yet to delete a log that has moved away. They are only hints.
// The assignment overrules them, so it does no harm that a Java controller leaves
// them stale.

// SetNotes records a topic's notes, as read or written.
func (v *View) SetNotes(notes zkstore.MoveNotes) {
	t := v.topics[notes.Topic]
	if t == nil {
		return
	}
	t.notes = notes
	v.dirtyTopics.add(t)
	if notes.ID != t.id {
		return // They are about an earlier topic of this name, and will be replaced.
	}
	for number, p := range t.partitions {
		p.origin = notes.Origin[number]
		if retired := notes.Retired[number]; !slices.Equal(retired, p.retired) {
			p.retired = retired
			v.reindex(p)
			v.tell(p, 0)
		}
	}
}

// notesFor returns the notes that must be stored before the topic's partitions
// are given the assignments in goals.
func (t *topic) notesFor(goals map[kafka.PartitionID]zkstore.Assignment) zkstore.MoveNotes {
	notes := zkstore.MoveNotes{
		Topic: t.name, ID: t.id,
		Origin:  map[kafka.PartitionID][]kafka.BrokerID{},
		Retired: map[kafka.PartitionID][]kafka.BrokerID{},
	}
	for number, p := range t.partitions {
		goal := Assignment(goals[number])
		if goal.moving() {
			notes.Origin[number] = p.before()
		}
		if retired := p.retired.with(p.Replicas...).without(goal.Replicas...); len(retired) > 0 {
			notes.Retired[number] = retired
		}
	}
	return notes
}

func sameNotes(a, b zkstore.MoveNotes) bool {
	return maps.EqualFunc(a.Origin, b.Origin, slices.Equal) && maps.EqualFunc(a.Retired, b.Retired, slices.Equal)
}
