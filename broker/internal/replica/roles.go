package replica

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"klamm/kafka"
)

// This file is a change of leader as one replica sees it. The controller's order
// has passed the checks of control.go, and the caller holds Manager.control.

type role uint8

const (
	idle      role = iota // Hosted, but with nobody to follow.
	leading               // It takes writes.
	following             // A fetcher copies the leader's log.
	removed               // Deleted, or its disk failed. The replica never leaves this role.
)

// term counts a replica's changes of role. While it stays the same on a leader,
// no record in the log can have been replaced. Unlike the leader epoch it is this
// broker's own, and does not rise when the same leader is given a new epoch.
type term uint64

// Assignment is the controller's word on a partition.
type Assignment struct {
	kafka.PartitionState
	Replicas []kafka.BrokerID
	// Adding are those of the Replicas that a reassignment is still adding.
	Adding []kafka.BrokerID
	// IsNew says that the controller has only just created this replica.
	IsNew bool
}

// assume gives a replica its role in a new leader epoch.
func (m *Manager) assume(now time.Time, p *Partition, a Assignment) error {
	if line := m.options.Logger.Check(zap.DebugLevel, "New leader epoch"); line != nil {
		line.Write(zap.Stringer("partition", p.id), zap.Int32("leader", int32(a.Leader)),
			zap.Int32("epoch", int32(a.LeaderEpoch)), zap.Int32s("isr", kafka.Int32s(a.ISR)))
	}
	p.stopFetching()
	switch {
	case a.Leader < 0:
		p.yield(a, idle)
	case a.Leader != m.options.Self:
		p.yield(a, following)
		p.fetcher = m.fetcherFrom(a.Leader)
		p.fetcher.follow(p, a.LeaderEpoch, slices.Contains(a.ISR, m.options.Self))
	case !p.awaitArchive(a):
		return p.becomeLeader(now, a)
	}
	return nil
}

// fetcherFrom returns the one fetcher that copies from a leader.
func (m *Manager) fetcherFrom(leader kafka.BrokerID) *Fetcher {
	if m.fetchers[leader] == nil {
		m.fetchers[leader] = newFetcher(m, leader)
		m.options.DriveFetcher(leader, m.fetchers[leader])
	}
	return m.fetchers[leader]
}

// becomeLeader starts a leader epoch. Writes that are waiting for replicas go
// on waiting if this broker led the epoch before.
func (p *Partition) becomeLeader(now time.Time, a Assignment) error {
	defer p.lockBoth()()
	if err := p.log.BeginEpoch(a.LeaderEpoch); err != nil {
		p.setRole(idle)
		return err
	}
	p.adopt(a)
	p.lead = newLeadership(p.manager.lagClock.read(now), a.Leader, a.Replicas, a.ISR, p.log.Offsets().End)
	p.setRole(leading)
	p.advanceWatermark(p.moment(now))
	return nil
}

// yield starts an epoch in which another replica leads, or none does. It fails
// the waiting writes, and so must come before a fetcher can truncate them.
func (p *Partition) yield(a Assignment, to role) {
	defer p.lockBoth()()
	p.adopt(a)
	p.setRole(to)
}

// stop ends leading or following, and keeps the epoch.
func (p *Partition) stop(to role) {
	p.stopFetching()
	defer p.lockBoth()()
	p.setRole(to)
}

func (p *Partition) stopFetching() {
	if p.fetcher != nil {
		p.fetcher.drop(p)
		p.fetcher = nil
	}
}

func (p *Partition) adopt(a Assignment) {
	p.leaderEpoch, p.partitionEpoch = a.LeaderEpoch, a.PartitionEpoch
	p.replicaCount, p.adding = len(a.Replicas), a.Adding
}

// setRole wakes every request that waits on the partition, so that each sees the new role.
func (p *Partition) setRole(to role) {
	if to != leading {
		p.lead = nil
	}
	if to != leading || p.role != leading {
		p.term++
		p.transactions = transactions{}
		p.tiering = tiering{recorded: p.tiering.recorded}
	}
	p.role = to
	p.notify(stateChanged)
}
