package cluster

import (
	"slices"

	"klamm/kafka"
	"klamm/zkstore"
)

// Assignment is a partition's entry in its topic's znode. During a move,
// Replicas is the target followed by the replicas that are being removed.
type Assignment zkstore.Assignment

func (a Assignment) replicas() ids { return a.Replicas }
func (a Assignment) target() ids   { return a.replicas().without(a.Removing...) }
func (a Assignment) moving() bool  { return len(a.Adding)+len(a.Removing) > 0 }

func (a Assignment) equal(b Assignment) bool {
	return slices.Equal(a.Replicas, b.Replicas) &&
		slices.Equal(a.Adding, b.Adding) && slices.Equal(a.Removing, b.Removing)
}

// noState stands for the state of a partition that has never had a leader.
var noState = kafka.PartitionState{Leader: kafka.NoBroker, LeaderEpoch: kafka.NoLeaderEpoch, PartitionEpoch: -1}

type partition struct {
	kafka.TopicPartition
	topic *topic
	Assignment

	state  kafka.PartitionState
	stored bool // The state znode exists.
	held   bool // The state znode must be read before anything is decided.
	// The highest epochs that brokers may have seen. They exceed the state's
	// only after someone has replaced or deleted the znode.
	topLeaderEpoch    kafka.LeaderEpoch
	topPartitionEpoch kafka.PartitionEpoch

	// lost lists the replicas that have been away since the state was written.
	// Even if they are back, they may have less of the log than they had.
	lost   ids
	failed ids // Replicas on a failed disk.
	// inquiry lasts from a doubt about the ISR until there is a leader again.
	inquiry *inquiry

	needsEpoch  bool // Replicas must act on something that changes no state.
	epochUnsent bool // No broker has heard of the leader epoch yet.
	isNew       bool // No broker has heard of the partition yet.
	election    Election

	wanted  ids // The replicas that an operator has asked for.
	origin  ids // The replicas before the move, in their order.
	retired ids // Brokers that a move has left with a log to delete.

	deletionAsked, deletionDone ids

	indexed ids // The brokers under which View.hosted has it.
	news    news
}

func (p *partition) isr() ids { return p.state.ISR }

func (p *partition) hasLeader() bool { return p.state.Leader != kafka.NoBroker }

// reindex must follow each change of the assignment or the retired replicas.
func (v *View) reindex(p *partition) {
	brokers := p.replicas().with(p.retired...)
	for _, id := range p.indexed.without(brokers...) {
		delete(v.hosted[id], p)
	}
	for _, id := range brokers.without(p.indexed...) {
		if v.hosted[id] == nil {
			v.hosted[id] = set[*partition]{}
		}
		v.hosted[id].add(p)
	}
	p.indexed = brokers
	if p.moving() {
		v.moving.add(p)
	} else {
		delete(v.moving, p)
	}
}

// Hold suspends decisions on a partition until its state has been read again.
// It follows a write that failed, or whose outcome is unknown.
func (v *View) Hold(tp kafka.TopicPartition) {
	if p := v.partition(tp); p != nil {
		p.held = true
	}
}

// SetState records a state znode that was read. written is the transaction
// that last changed it; broker epochs are transactions too, so it shows who has
// registered since, even if no controller was watching at the time.
func (v *View) SetState(tp kafka.TopicPartition, state kafka.PartitionState, written kafka.BrokerEpoch) {
	p := v.partition(tp)
	if p == nil {
		return
	}
	old := p.state
	if p.held || state.LeaderEpoch != old.LeaderEpoch {
		v.tell(p, tellRoles)
	}
	if state.PartitionEpoch != old.PartitionEpoch || state.LeaderEpoch != old.LeaderEpoch {
		p.lost = p.lost.with(p.replicas().where(func(id kafka.BrokerID) bool {
			return v.brokers[id] != nil && v.brokers[id].Epoch > written
		})...)
	}
	// Someone has edited the znode by hand.
	if state.LeaderEpoch == old.LeaderEpoch && state.Leader != old.Leader {
		p.needsEpoch = true
	}
	// A Java controller writes a move before its epoch, and may have died between.
	if old.LeaderEpoch == kafka.NoLeaderEpoch && p.moving() {
		p.needsEpoch = true
	}
	v.adopt(p, state)
}

// SetNoState records that a partition has no state znode. If it had one, what
// is remembered of it still says who has the data.
func (v *View) SetNoState(tp kafka.TopicPartition) {
	if p := v.partition(tp); p != nil {
		p.stored, p.held = false, false
		v.availabilityChanged(p)
	}
}

// StateWritten records that ZooKeeper has accepted a write.
func (v *View) StateWritten(w StateWrite) {
	p := v.partition(w.TopicPartition)
	if w.State.LeaderEpoch != p.state.LeaderEpoch {
		v.reportElection(p, w.State)
		p.isNew = p.isNew || p.state.LeaderEpoch == kafka.NoLeaderEpoch
		p.lost, p.needsEpoch, p.epochUnsent = nil, false, true
		v.tell(p, tellRoles)
	}
	v.adopt(p, w.State)
}

func (v *View) adopt(p *partition, state kafka.PartitionState) {
	// Answers describe the logs during one epoch without a leader.
	if state.Leader != kafka.NoBroker || state.LeaderEpoch != p.state.LeaderEpoch {
		v.closeInquiry(p)
	}
	p.state, p.stored, p.held = state, true, false
	p.topLeaderEpoch = max(p.topLeaderEpoch, state.LeaderEpoch)
	p.topPartitionEpoch = max(p.topPartitionEpoch, state.PartitionEpoch)
	v.dirty.add(p)
	v.tell(p, tellMetadata)
}
