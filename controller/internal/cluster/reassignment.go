package cluster

import (
	"slices"

	"go.uber.org/zap"

	"klamm/kafka"
)

// A move changes the assignment twice: to the old and new replicas together,
// and to the new ones alone when they have caught up. Before each change the
// state is made to fit it, under an epoch that brokers hear of only afterwards.

// goal returns the assignment that a partition should have next.
func (v *View) goal(p *partition) Assignment {
	switch {
	case p.held || p.topic.held || p.topic.deleting:
		return p.Assignment
	case p.wanted != nil && !slices.Equal(p.wanted, p.target()) && v.keepsData(p, p.wanted):
		return p.moveTo(p.wanted)
	case p.moving() && v.caughtUp(p):
		return Assignment{Replicas: p.target()}
	}
	return p.Assignment
}

// before returns the replicas that the partition had when its move began.
func (p *partition) before() ids {
	before := p.replicas().without(p.Adding...)
	if p.moving() && len(p.origin) == len(before) && p.origin.within(before) {
		return p.origin
	}
	return before
}

func (p *partition) moveTo(target ids) Assignment {
	before := p.before()
	return Assignment{
		Replicas: target.with(before...),
		Adding:   target.without(before...),
		Removing: before.without(target...),
	}
}

// healthy lists the members of the ISR that could lead now.
func (v *View) healthy(p *partition) ids {
	return p.isr().where(func(id kafka.BrokerID) bool { return v.online(p, id) && !p.lost.has(id) && !v.doubted(p, id) })
}

// keepsData reports whether an in-sync replica survives a change of target.
// Cancelling or replacing a move drops the replicas that it was adding, and by
// then they may be the only ones with all the records. That holds outside the ISR
// too, for as long as its members are away and may come back with less.
func (v *View) keepsData(p *partition, target ids) bool {
	kept := p.moveTo(target).replicas()
	return p.replicas().within(kept) || len(p.isr()) == 0 || len(v.healthy(p).where(kept.has)) > 0
}

// caughtUp reports whether a move can end. It does not wait for a dead replica
// that it merely keeps, if the ISR ends up no smaller than it would have been
// without the move, and more than one copy remains.
func (v *View) caughtUp(p *partition) bool {
	healthy, target := v.healthy(p), p.target()
	remaining := target.where(healthy.has)
	switch {
	case len(remaining) == 0 || !ids(p.Adding).within(healthy):
		return false
	case len(remaining) == len(target):
		return true
	}
	return len(remaining) > 1 && len(remaining) >= len(healthy.without(p.Adding...))
}

// reviewWish lets go of an operator's request once it is met or has become unsafe.
func (v *View) reviewWish(p *partition) {
	switch {
	case p.wanted == nil:
		return
	case !slices.Equal(p.wanted, p.target()):
		if v.keepsData(p, p.wanted) {
			return
		}
		v.log.Error("Refused a reassignment that would drop every in-sync replica",
			zap.Stringer("partition", p), zap.Int32s("replicas", kafka.Int32s(p.wanted)))
	case p.moving():
		return
	}
	p.wanted = nil
	v.moves.settle(p.TopicPartition)
}

// Reassign starts or replaces a move. A nil target cancels one. It returns the
// replicas that the partition will end up with.
func (v *View) Reassign(tp kafka.TopicPartition, target []kafka.BrokerID) ([]kafka.BrokerID, error) {
	p, err := v.movable(tp)
	if err != nil {
		return nil, err
	}
	if target == nil {
		if !p.moving() {
			return nil, kafka.Errorf(kafka.NoReassignmentInProgress, "partition %s is not being reassigned", tp)
		}
		target = p.before()
	}
	if err := CheckReplicas(target); err != nil {
		return nil, err
	}
	for _, id := range ids(target).without(p.Replicas...) {
		if v.brokers[id] == nil {
			return nil, kafka.Errorf(kafka.InvalidReplicaAssignment, "broker %d is not running, so it cannot take a replica of %s", id, tp)
		}
	}
	if !v.keepsData(p, target) {
		return nil, p.whyNotTo(target)
	}
	v.moves.settle(tp)
	p.wanted = target
	v.dirty.add(p)
	return target, nil
}

func (p *partition) whyNotTo(target ids) error {
	if slices.ContainsFunc(p.isr(), p.moveTo(target).replicas().has) {
		return kafka.Errorf(kafka.InvalidReplicaAssignment,
			"this would delete replicas of %s that may have records which the others lack; wait until one of %v is running and in sync", p, p.before())
	}
	return kafka.Errorf(kafka.InvalidReplicaAssignment,
		"this would delete the only in-sync replicas of %s, on brokers %v; wait until one of %v is in sync", p, p.state.ISR, p.before())
}

func (v *View) movable(tp kafka.TopicPartition) (*partition, error) {
	p := v.partition(tp)
	if p == nil {
		return nil, kafka.Errorf(kafka.UnknownTopicOrPartition, "partition %s does not exist", tp)
	}
	if p.topic.deleting {
		return nil, kafka.Errorf(kafka.UnknownTopicOrPartition, "topic %s is being deleted", tp.Topic)
	}
	return p, nil
}

// HeadsFor reports whether ZooKeeper has a partition on target, or on its way there.
func (v *View) HeadsFor(tp kafka.TopicPartition, target []kafka.BrokerID) bool {
	p := v.partition(tp)
	return p != nil && slices.Equal(p.target(), ids(target))
}

// Moving lists the partitions that are being reassigned, in order.
func (v *View) Moving() []kafka.TopicPartition {
	var names []kafka.TopicPartition
	for _, p := range inOrder(v.moving) {
		names = append(names, p.TopicPartition)
	}
	return names
}

// Move returns the assignment of a partition that is being reassigned.
func (v *View) Move(tp kafka.TopicPartition) (Assignment, bool) {
	if p := v.partition(tp); p != nil && p.moving() && !p.topic.deleting {
		return p.Assignment, true
	}
	return Assignment{}, false
}

func (v *View) logMove(p *partition, next Assignment) {
	message := "Reassigned a partition"
	if next.moving() {
		message = "Started to move a partition"
	}
	v.log.Info(message, zap.Stringer("partition", p),
		zap.Int32s("from", kafka.Int32s(p.before())), zap.Int32s("to", kafka.Int32s(next.target())))
}

// Withdraw gives up the moves that were asked of a topic and have not started.
func (v *View) Withdraw(name string) {
	if t := v.topics[name]; t != nil {
		for _, p := range t.partitions {
			if p.wanted != nil && !slices.Equal(p.wanted, p.target()) {
				p.wanted = nil
				v.moves.settle(p.TopicPartition)
			}
		}
	}
}
