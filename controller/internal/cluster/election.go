package cluster

import (
	"go.uber.org/zap"

	"klamm/internal/interbroker"
	"klamm/kafka"
)

// Election is an operator's request for a change of leader.
type Election int8

// The kinds of election that can be asked for.
const (
	noElection Election = iota
	Preferred
	Unclean
)

// nextState returns the leader and ISR that a partition should have, given the
// replicas that it is about to have. The epochs are left as they are.
func (v *View) nextState(p *partition, replicas ids) kafka.PartitionState {
	next := p.state
	lead := func(leader kafka.BrokerID, isr ids) kafka.PartitionState {
		next.Leader, next.ISR = leader, isr
		return next
	}
	online := replicas.where(func(id kafka.BrokerID) bool { return v.online(p, id) })
	present := p.isr().where(online.has)
	trusted := present.where(func(id kafka.BrokerID) bool { return !v.doubted(p, id) })
	healthy := trusted.without(p.lost...)
	leader := p.state.Leader
	leaderHolds := replicas.has(leader) && v.running(p, leader) && !p.lost.has(leader)

	switch {
	case p.topic.deleting:
		// Falls through to no leader.
	case leaderHolds && len(healthy) == 0:
		return lead(leader, ids{leader}) // Nobody can relieve it.
	case leaderHolds && healthy.has(leader) && !v.shouldYield(p, replicas, healthy):
		return lead(leader, healthy)
	case len(healthy) > 0:
		return lead(v.pick(replicas, healthy), healthy)
	case len(trusted) > 0:
		return lead(v.pick(replicas, trusted), trusted) // All have been away, and kept their logs.
	case len(present) > 0:
		if winner := v.verdict(p, replicas, online); winner != kafka.NoBroker {
			return lead(winner, ids{winner})
		}
		return lead(kafka.NoBroker, p.isr()) // Any member that returns with its log may lead at once.
	case len(online) > 0 && len(p.isr()) == 0:
		return lead(v.pick(replicas, online), online) // A new partition.
	case len(online) > 0 && (p.election == Unclean || v.unclean[p.topic]):
		next.Recovering = v.policy.Protocol.Has(interbroker.LeaderRecovery)
		winner := v.pick(replicas, online)
		return lead(winner, ids{winner})
	}
	// The last leader has the longest log, so it is the one to wait for.
	if p.isr().has(leader) {
		return lead(kafka.NoBroker, ids{leader})
	}
	return lead(kafka.NoBroker, p.isr())
}

// pick chooses a leader. The order of the assignment decides, not that of the
// ISR, because operators place leaders by ordering the assignment.
func (v *View) pick(replicas, candidates ids) kafka.BrokerID {
	ordered := replicas.where(candidates.has)
	if willing := ordered.without(v.policy.Demoted...); len(willing) > 0 {
		return willing[0]
	}
	return ordered[0]
}

// preferred returns the replica that leads when all is well.
func (v *View) preferred(replicas ids) kafka.BrokerID {
	if len(replicas) == 0 {
		return kafka.NoBroker
	}
	return v.pick(replicas, replicas)
}

// shouldYield reports whether a sound leader should hand over all the same.
func (v *View) shouldYield(p *partition, replicas, healthy ids) bool {
	demoted := ids(v.policy.Demoted)
	if demoted.has(p.state.Leader) && !healthy.within(demoted) {
		return true
	}
	return p.election == Preferred && healthy.has(v.preferred(replicas))
}

func (v *View) reportElection(p *partition, next kafka.PartitionState) {
	elected := next.Leader != kafka.NoBroker && len(p.isr()) > 0 && !p.topic.deleting
	unclean := elected && !p.isr().has(next.Leader)
	compared := elected && v.inDoubt(p) && (unclean || v.doubted(p, next.Leader))
	if compared {
		unclean = len(p.awaited()) > 0
	}
	if elected && next.Leader != p.state.Leader && v.Elected != nil {
		v.Elected(unclean)
	}
	level, message := zap.DebugLevel, "Changed a partition's state"
	switch {
	case p.topic.deleting:
	case next.Leader == kafka.NoBroker && p.hasLeader() && v.hasDoubtedMember(p):
		level, message = zap.WarnLevel, "A partition is offline until its replicas have been compared, since its ISR may have lost records"
	case next.Leader == kafka.NoBroker && p.hasLeader():
		level, message = zap.WarnLevel, "A partition is offline until a member of its ISR returns"
	case compared && unclean:
		level, message = zap.WarnLevel, "Elected a leader without having compared every replica; records may be lost"
	case compared:
		level, message = zap.InfoLevel, "Elected the replica with the most records, since the ISR may have lost some"
	case unclean:
		level, message = zap.WarnLevel, "Elected a leader from outside the ISR; records may be lost"
	}
	if entry := v.log.Check(level, message); entry != nil {
		entry.Write(zap.Stringer("partition", p), zap.Int32("leader", int32(next.Leader)),
			zap.Int32s("isr", kafka.Int32s(next.ISR)), zap.Int32("leader_epoch", int32(next.LeaderEpoch)))
	}
}

// ElectionOutcome says what stands between a partition and the result of an
// election. It is ElectionNotNeeded once the result holds.
func (v *View) ElectionOutcome(tp kafka.TopicPartition, kind Election) error {
	p := v.partition(tp)
	switch {
	case p == nil:
		return kafka.Errorf(kafka.UnknownTopicOrPartition, "partition %s does not exist", tp)
	case p.topic.deleting:
		return kafka.Errorf(kafka.InvalidTopic, "topic %s is being deleted", tp.Topic)
	case kind == Unclean && !p.hasLeader():
		return kafka.Errorf(kafka.EligibleLeadersNotAvailable, "no replica of %s is online", tp)
	case kind == Preferred && (!p.hasLeader() || p.state.Leader != v.preferred(p.Replicas)):
		return kafka.Errorf(kafka.PreferredLeaderNotAvailable,
			"broker %d, the preferred leader of %s, is offline or not in sync", v.preferred(p.Replicas), tp)
	}
	return kafka.Errorf(kafka.ElectionNotNeeded, "partition %s needs no election", tp)
}

// Elect asks for an election. The request lapses if it cannot be met at once.
func (v *View) Elect(tp kafka.TopicPartition, kind Election) {
	if p := v.partition(tp); p != nil {
		p.election = kind
		v.dirty.add(p)
	}
}

// Partitions lists the partitions of all topics that are not being deleted.
func (v *View) Partitions() []kafka.TopicPartition {
	var names []kafka.TopicPartition
	for _, p := range v.allPartitions() {
		if !p.topic.deleting {
			names = append(names, p.TopicPartition)
		}
	}
	return names
}

// Rebalance gives their leaders back to the brokers that lack more than
// tolerance percent of them. Partitions on the move are left alone.
func (v *View) Rebalance(tolerance int) {
	for id := range v.brokers {
		preferring, elsewhere := 0, []*partition(nil)
		for p := range v.hosted[id] {
			if p.topic.deleting || p.moving() || v.preferred(p.Replicas) != id {
				continue
			}
			preferring++
			if p.state.Leader != id {
				elsewhere = append(elsewhere, p)
			}
		}
		if len(elsewhere)*100 > preferring*tolerance {
			for _, p := range elsewhere {
				v.Elect(p.TopicPartition, Preferred)
			}
		}
	}
}
