package replica

import (
	"time"

	"go.uber.org/zap"

	"klamm/kafka"
	"klamm/logstore"
)

// This file is where replication meets tiered storage. What the store has
// recorded of a partition is final, so a replica leads only once its log has
// been compared with that, and a follower may skip it.

// tiering is what a partition keeps for tiered storage. It changes under both of the partition's locks.
type tiering struct {
	// elected is the assignment by which the replica will lead, once its log has
	// been compared with the store's.
	elected *Assignment
	// stranded is set when the leader no longer has what this follower needs next.
	stranded bool
	// deleteBelow is what DeleteRecords has asked of this leader.
	deleteBelow kafka.Offset
	recorded    logstore.Remote
}

// Standing is what tiered storage needs to know of a replica.
type Standing struct {
	Epoch            kafka.LeaderEpoch
	Leading, Elected bool
	Stranded         bool
	DeleteBelow      kafka.Offset
	// AllLocal is true on a leader if every replica has the whole log on its disk.
	AllLocal bool
}

// Standing returns the replica's standing now.
func (p *Partition) Standing() Standing {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := &p.tiering
	s := Standing{Epoch: p.leaderEpoch, Leading: p.role == leading, Elected: t.elected != nil, Stranded: t.stranded, DeleteBelow: t.deleteBelow}
	if s.Leading {
		offsets := p.log.Offsets()
		s.AllLocal = offsets.LocalStart == offsets.Start
		for _, f := range p.lead.followers {
			s.AllLocal = s.AllLocal && f.start != kafka.NoOffset && f.start <= offsets.Start
		}
	}
	return s
}

// awaitArchive keeps a newly elected replica of a tiered topic idle, and reports
// whether it did. One that led the very epoch before has missed no upload.
func (p *Partition) awaitArchive(a Assignment) bool {
	if !p.Settings().Tiering.Enabled || p.role == leading && a.LeaderEpoch == p.leaderEpoch+1 {
		return false
	}
	if p.manager.options.Archive == nil {
		p.manager.options.Logger.Error("Cannot lead a tiered partition while remote.log.storage.system.enable is false",
			zap.Stringer("partition", p.id))
		p.failedToLead.Store(true)
		p.manager.options.Ailing()
	}
	defer p.lockBoth()()
	p.adopt(a)
	p.setRole(idle)
	p.tiering.elected = &a
	return true
}

// Lead ends the wait of a replica that was elected in an epoch.
func (p *Partition) Lead(now time.Time, epoch kafka.LeaderEpoch) error {
	p.manager.control.Lock()
	defer p.manager.control.Unlock()
	if a := p.tiering.elected; a != nil && a.LeaderEpoch == epoch {
		return p.becomeLeader(now, *a)
	}
	return nil
}

// ReportStart has a follower tell its leader of a new local start. The fetches of
// an idle partition would not.
func (p *Partition) ReportStart() {
	p.manager.control.Lock()
	defer p.manager.control.Unlock()
	if p.fetcher != nil {
		p.fetcher.order(followOrder{kind: reportStart, partition: p})
	}
}

// SetRemote tells the replica what is recorded of the store.
func (p *Partition) SetRemote(remote logstore.Remote) {
	defer p.lockBoth()()
	moved := p.tiering.recorded.Start != remote.Start
	p.tiering.recorded = remote
	remote.Start = max(remote.Start, p.tiering.deleteBelow)
	if p.log.SetRemote(remote); moved {
		p.notify(stateChanged)
	}
}

// ResumeFrom replaces the log of a stranded or elected replica, if it still is
// so in that epoch, with an empty one that goes on from the store's.
func (p *Partition) ResumeFrom(epoch kafka.LeaderEpoch, state logstore.State) error {
	p.changing.Lock()
	defer p.changing.Unlock()
	end := p.log.Offsets().End
	if t := &p.tiering; p.leaderEpoch != epoch || t.elected == nil && (!t.stranded || end >= state.Offset) {
		return nil
	}
	p.manager.options.Logger.Info("Going on from the end of the tiered part of the log",
		zap.Stringer("partition", p.id), zap.Int64("end", int64(end)), zap.Int64("tieredEnd", int64(state.Offset)))
	p.setStranded(false)
	return p.log.ResumeFrom(state)
}

// setStranded is called with the lock Partition.changing held.
func (p *Partition) setStranded(stranded bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tiering.stranded = stranded
}

// strand runs inside asFollower.
func (p *Partition) strand() error {
	if archive := p.manager.options.Archive; archive != nil && !p.tiering.stranded {
		p.setStranded(true)
		archive.Attend()
	}
	return nil
}

// isTiered reports whether the log's start is kept in the store's record.
func (p *Partition) isTiered() bool {
	offsets := p.log.Offsets()
	return p.manager.options.Archive != nil && (p.Settings().Tiering.Enabled || offsets.Start < offsets.LocalStart)
}
