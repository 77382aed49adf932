package cluster

import (
	"cmp"
	"maps"
	"slices"

	"klamm/kafka"
	"klamm/zkstore"
)

// StateWrite creates or replaces a state znode.
type StateWrite struct {
	kafka.TopicPartition
	// State is what the znode will hold. Its PartitionEpoch is the version that
	// the write will give it: one more than the version that it must find, or
	// zero if the write creates it.
	State kafka.PartitionState
}

// Plan is one round of work in ZooKeeper. Its items do not depend on each
// other. Each must be answered with the event named here, or else held; an item
// that is not is planned again.
type Plan struct {
	Settings  []string                  // Topics whose settings are needed: SetUnclean.
	Moves     *zkstore.ReassignmentPlan // What should remain of the znode: MovesWritten.
	States    []StateWrite              // StateWritten.
	Notes     []zkstore.MoveNotes       // SetNotes.
	Topics    []zkstore.Topic           // TopicWritten.
	Deletions []string                  // Topics whose znodes can go: TopicDeleted.
	Markers   []string                  // Deletion markers to remove: MarkerRemoved.
}

// Empty reports whether ZooKeeper already holds what it should.
func (p Plan) Empty() bool {
	return p.Moves == nil &&
		len(p.Settings)+len(p.States)+len(p.Notes)+len(p.Topics)+len(p.Deletions)+len(p.Markers) == 0
}

// Plan decides the next writes. Its cost follows what has been marked since
// the last call, not the size of the cluster.
func (v *View) Plan() Plan {
	// A withdrawn entry must leave the znode before whatever replaces it
	// starts, or the next controller would bring it back.
	if remaining := v.moves.trimmed(); remaining != nil {
		return Plan{Moves: remaining}
	}
	var plan Plan
	partitions := inOrder(v.dirty)
	v.dirty = set[*partition]{}
	for _, p := range partitions {
		if !p.held && v.planPartition(p, &plan) {
			v.dirty.add(p)
		}
	}
	plan.Settings = slices.Compact(plan.Settings)
	if !plan.Empty() {
		return plan // Assignments follow once the states fit them.
	}

	topics := slices.SortedFunc(maps.Keys(v.dirtyTopics), func(a, b *topic) int { return cmp.Compare(a.name, b.name) })
	v.dirtyTopics = set[*topic]{}
	for _, t := range topics {
		if !t.held && v.planTopic(t, &plan) {
			v.dirtyTopics.add(t)
		}
	}
	plan.Markers = v.idleMarkers()
	if plan.Empty() {
		plan.Moves = v.moves.trimmed()
	}
	return plan
}

// planPartition reports whether the partition needed anything.
func (v *View) planPartition(p *partition, plan *Plan) bool {
	v.reviewWish(p)
	v.reviewInquiry(p)
	goal := v.goal(p)
	next := v.nextState(p, goal.Replicas)
	if _, known := v.unclean[p.topic]; !known && v.uncleanWouldHelp(p, next) {
		plan.Settings = append(plan.Settings, p.Topic)
		return true
	}

	reassigned := !goal.equal(p.Assignment)
	if p.needsWrite(next) || reassigned && !p.epochUnsent && len(next.ISR) > 0 {
		next.LeaderEpoch = p.topLeaderEpoch + 1
		plan.States = append(plan.States, v.stateWrite(p, next))
		return true
	}
	p.election = noElection
	if reassigned {
		v.dirtyTopics.add(p.topic)
	}
	return false
}

func (v *View) uncleanWouldHelp(p *partition, next kafka.PartitionState) bool {
	return next.Leader == kafka.NoBroker && !p.topic.deleting &&
		slices.ContainsFunc(p.Replicas, func(id kafka.BrokerID) bool { return v.online(p, id) })
}

// needsWrite reports whether the partition needs a new leader epoch.
func (p *partition) needsWrite(next kafka.PartitionState) bool {
	switch {
	case len(next.ISR) == 0 || !p.stored && p.topic.deleting:
		return false
	case next.Leader != p.state.Leader || !slices.Equal(next.ISR, p.state.ISR):
		return true
	case !p.stored || p.state.LeaderEpoch < p.topLeaderEpoch || p.state.PartitionEpoch < p.topPartitionEpoch:
		return true // Brokers would take the state for an old one.
	}
	// A new epoch also voids any request, still on its way, to take a lost
	// replica into the ISR on the strength of the log that it used to have.
	return p.hasLeader() && (p.needsEpoch || len(p.lost) > 0)
}

func (v *View) stateWrite(p *partition, next kafka.PartitionState) StateWrite {
	next.ControllerEpoch = v.epoch
	next.PartitionEpoch = 0
	if p.stored {
		next.PartitionEpoch = p.state.PartitionEpoch + 1
	}
	return StateWrite{TopicPartition: p.TopicPartition, State: next}
}

// planTopic reports whether the topic needed anything.
func (v *View) planTopic(t *topic, plan *Plan) bool {
	if t.deleting {
		done := v.deletable(t)
		if done {
			plan.Deletions = append(plan.Deletions, t.name)
		}
		return done
	}
	goals := make(map[kafka.PartitionID]zkstore.Assignment, len(t.partitions))
	changed := !t.idStored
	for number, p := range t.partitions {
		goal := v.goal(p)
		goals[number], changed = zkstore.Assignment(goal), changed || !p.equal(goal)
	}
	// The notes go first, so that no crash makes the controller forget a log.
	if notes := t.notesFor(goals); !sameNotes(notes, t.notes) {
		plan.Notes = append(plan.Notes, notes)
		return true
	}
	if changed {
		plan.Topics = append(plan.Topics, zkstore.Topic{Name: t.name, ID: t.id, Partitions: goals, Version: t.version, Created: t.created})
	}
	return changed
}
