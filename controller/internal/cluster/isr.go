package cluster

import (
	"slices"

	"klamm/kafka"
)

// Proposal is a leader's request to change its ISR.
type Proposal struct {
	kafka.TopicPartition
	// State has the sender as its leader, and the epochs that the sender knows.
	State kafka.PartitionState
	// MemberEpochs has the broker epochs that the leader saw in its followers'
	// fetches (KIP-903). Java leaders send none.
	MemberEpochs map[kafka.BrokerID]kafka.BrokerEpoch
}

// TopicName resolves a topic id.
func (v *View) TopicName(id kafka.TopicID) (string, bool) {
	if t := v.byID[id]; t != nil {
		return t.name, true
	}
	return "", false
}

// Judge decides on a proposal. It returns the state to answer with, and
// whether that has to be written first. The checks are in Kafka's order.
func (v *View) Judge(proposal Proposal) (answer StateWrite, write bool, code kafka.ErrorCode) {
	p, asked := v.partition(proposal.TopicPartition), proposal.State
	if p == nil {
		return StateWrite{}, false, kafka.UnknownTopicOrPartition
	}
	current := p.state
	switch {
	case p.held || asked.LeaderEpoch > current.LeaderEpoch || asked.PartitionEpoch > current.PartitionEpoch:
		code = kafka.NotController // The leader will try again.
	case asked.LeaderEpoch < current.LeaderEpoch:
		code = kafka.FencedLeaderEpoch
	case asked.Leader == current.Leader && asked.Recovering == current.Recovering && slices.Equal(asked.ISR, current.ISR):
		// A retry, after a reply was lost.
		return StateWrite{p.TopicPartition, current}, false, kafka.NoError
	case asked.PartitionEpoch < current.PartitionEpoch:
		// A Java leader proposes nothing more until it has a new epoch.
		p.needsEpoch = true
		v.dirty.add(p)
		code = kafka.InvalidUpdateVersion
	case !p.wellFormed(asked):
		code = kafka.InvalidRequest
	case !v.eligible(p, proposal):
		code = kafka.IneligibleReplica
	default:
		return v.stateWrite(p, asked), true, kafka.NoError
	}
	return StateWrite{}, false, code
}

func (p *partition) wellFormed(asked kafka.PartitionState) bool {
	if asked.Recovering && (len(asked.ISR) > 1 || !p.state.Recovering) {
		return false
	}
	return asked.Leader == p.state.Leader && ids(asked.ISR).has(asked.Leader) && CheckReplicas(asked.ISR) == nil
}

// eligible checks the members that a proposal adds. Those already in the ISR
// are not its business: a leader that is shutting down may still take in the
// follower that will relieve it.
func (v *View) eligible(p *partition, proposal Proposal) bool {
	for _, id := range ids(proposal.State.ISR).without(p.isr()...) {
		if !p.replicas().has(id) || !v.online(p, id) {
			return false
		}
		if epoch, sent := proposal.MemberEpochs[id]; sent && epoch != v.brokers[id].Epoch {
			return false
		}
	}
	return true
}
