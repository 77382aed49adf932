package cluster

import (
	"cmp"
	"maps"
	"slices"

	"klamm/internal/logfile"
	"klamm/kafka"
)

// A place in the ISR says that a replica has every committed record. After a
// power cut or on a new disk that is no longer so, and the broker declares a loss
// before it registers. If other members are left, it just leaves the ISR. If not,
// it must not simply lead, for the other replicas would cut their logs to match
// (KIP-966). The partition then has no leader until every replica has said where
// its log ends, and the one with the most is elected.
//
// The broker's notice is all that is stored. It stays until no partition needs
// it, so a new controller comes to the same inquiry, and asks again.

// SetLosses records the notices that stand, and the transaction that wrote each.
// They must be read after the registrations that were last given to SetBrokers.
func (v *View) SetLosses(declared map[kafka.BrokerID]kafka.BrokerEpoch) {
	for id, hosted := range v.hosted {
		if declared[id] != v.losses[id] {
			maps.Copy(v.dirty, hosted)
		}
	}
	v.losses = declared
}

// doubted reports whether a member of the ISR may lack committed records.
func (v *View) doubted(p *partition, id kafka.BrokerID) bool {
	_, declared := v.losses[id]
	return declared && len(p.Replicas) > 1 && p.isr().has(id) && (!p.hasLeader() || p.lost.has(id))
}

// LossSettled reports whether a broker's notice has served its purpose: the
// broker has registered since, and no partition's next leader depends on it.
func (v *View) LossSettled(id kafka.BrokerID) bool {
	if b := v.brokers[id]; b == nil || b.Epoch < v.losses[id] {
		return false
	}
	for p := range v.hosted[id] {
		if p.held || !p.topic.deleting && v.doubted(p, id) {
			return false
		}
	}
	return true
}

// logEnd is a replica's answer to an inquiry.
type logEnd struct {
	end    kafka.Offset
	epoch  kafka.LeaderEpoch    // Of its last record, if that is known.
	epochs []logfile.EpochStart // A Java broker does not tell them.
}

func (l logEnd) epochAt(offset kafka.Offset) kafka.LeaderEpoch {
	for _, begun := range slices.Backward(l.epochs) {
		if begun.Start <= offset {
			return begun.Epoch
		}
	}
	return kafka.NoLeaderEpoch
}

// extends reports whether l has all of base, and more.
func (l logEnd) extends(base logEnd) bool {
	switch shared := l.epochAt(base.end - 1); {
	case l.end <= base.end:
		return false
	case base.epoch == kafka.NoLeaderEpoch:
		return true
	case shared != kafka.NoLeaderEpoch:
		return shared == base.epoch
	}
	return l.epoch >= base.epoch
}

func compareLogs(a, b logEnd) int {
	return cmp.Or(cmp.Compare(a.epoch, b.epoch), cmp.Compare(a.end, b.end))
}

// verdict returns the leader for a partition whose online members are all
// doubted, or NoBroker while it has to wait. Allowing an unclean election ends
// the wait for replicas that are away, and asking for one ends any wait.
func (v *View) verdict(p *partition, replicas, online ids) kafka.BrokerID {
	answered := online.where(p.inquiry.answered)
	switch {
	case p.election == Unclean && len(answered) == 0:
		return v.pick(replicas, online.where(p.isr().has))
	case p.election == Unclean, replicas.within(answered), v.unclean[p.topic] && online.within(answered):
		return v.pick(replicas, p.fullest(answered))
	}
	return kafka.NoBroker
}

// fullest returns those of the replicas that have most of the committed log.
// What a member of the ISR has left is the partition's true history. So another
// replica counts only if it continues that: one that differs is a former leader
// with records that were never committed, however many.
func (p *partition) fullest(answered ids) ids {
	logs := p.inquiry.logs
	latest := func(among ids) ids {
		return among.where(func(id kafka.BrokerID) bool {
			return !slices.ContainsFunc(among, func(other kafka.BrokerID) bool { return compareLogs(logs[other], logs[id]) > 0 })
		})
	}
	members := latest(answered.where(p.isr().has))
	if len(members) == 0 {
		return latest(answered)
	}
	if longer := answered.where(func(id kafka.BrokerID) bool { return logs[id].extends(logs[members[0]]) }); len(longer) > 0 {
		return latest(longer)
	}
	return members
}

// inDoubt reports whether only the replicas' logs can say who should lead.
func (v *View) inDoubt(p *partition) bool {
	return !p.hasLeader() && !p.topic.deleting && v.hasDoubtedMember(p)
}

func (v *View) hasDoubtedMember(p *partition) bool {
	return slices.ContainsFunc(p.isr(), func(id kafka.BrokerID) bool { return v.online(p, id) && v.doubted(p, id) })
}
