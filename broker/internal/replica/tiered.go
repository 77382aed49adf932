package replica

import (
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"klamm/kafka"
	"klamm/logstore"
)

// This file is where replication meets tiered storage. What the store has
// recorded of a partition is final, so a replica leads only once its log has
// been compared with that, and a follower may skip it.

// Archive reads the part of a log that has left the local disk. No call waits:
// one that needs a download gives ErrNotYet, and wakes the waiter later.
type Archive interface {
	// Read is logstore.Log.Read for offsets below the local start. It gives
	// NoBatchBelow if it has no batch from there on.
	Read(tp kafka.TopicPartition, read ArchiveRead, waiter Waker) (logstore.Range, error)
	// FindTime is logstore.Log.FindTime for the offsets in [from, to).
	FindTime(tp kafka.TopicPartition, t kafka.Timestamp, from, to kafka.Offset, waiter Waker) (logstore.Found, bool, error)
	// LatestTime returns the largest timestamp of the segments that overlap [from, to).
	LatestTime(tp kafka.TopicPartition, from, to kafka.Offset) (kafka.Timestamp, error)
	// Attend says that some partition's Standing calls for action.
	Attend()
}

// ArchiveRead says which batches a reader wants.
type ArchiveRead struct {
	From                       kafka.Offset
	MaxBytes                   int
	WholeFirstBatch, Committed bool
}

// ErrNotYet says that the answer is being downloaded.
var ErrNotYet = errors.New("the records are on their way from the object store")

// Waker is whoever waits for a download. Wake must not block.
type Waker interface{ Wake() }

// NoBatchBelow sends a reader on to the end of what the Archive has. Compaction,
// before the topic was tiered, removed the offsets between.
type NoBatchBelow kafka.Offset

func (e NoBatchBelow) Error() string {
	return fmt.Sprintf("the next batch is at offset %d or later", int64(e))
}

// tiering is a partition's share. It changes under both of the partition's locks.
type tiering struct {
	// elected is the assignment by which the replica will lead, once its log has
	// been compared with the store's.
	elected *assignment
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

// Hosted lists the replicas in order.
func (m *Manager) Hosted() []*Partition { return m.hosted("") }

// Log returns the replica's log, for reading.
func (p *Partition) Log() *logstore.Log { return p.log }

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
func (p *Partition) awaitArchive(a assignment) bool {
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

func (p *Partition) lockBoth() (unlock func()) {
	p.changing.Lock()
	p.mu.Lock()
	return func() {
		p.mu.Unlock()
		p.changing.Unlock()
	}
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
		p.fetcher.order(followOrder{partition: p, report: true})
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

// setStranded needs changing.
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

// findTime searches both tiers. The local one goes first, so that a segment
// which leaves it meanwhile is found in the other.
func (p *Partition) findTime(when kafka.Timestamp, waiter Waker) (found logstore.Found, matched bool, err error) {
	if when == LargestTimestamp {
		found, matched, err = p.log.FindMaxTime()
	} else {
		found, matched, err = p.log.FindTime(when)
	}
	offsets, archive := p.log.Offsets(), p.manager.options.Archive
	if err != nil || offsets.Start == offsets.LocalStart {
		return found, matched, err
	}
	if when == LargestTimestamp {
		if when, err = archive.LatestTime(p.id, offsets.Start, offsets.LocalStart); err != nil || matched && found.Timestamp > when {
			return found, matched, err
		}
	}
	if earlier, ok, err := archive.FindTime(p.id, when, offsets.Start, offsets.LocalStart, waiter); ok || err != nil {
		return earlier, ok, err
	}
	return found, matched, nil
}

// latestTiered returns the last offset in the store, or NoOffset.
func (p *Partition) latestTiered() kafka.Offset {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := p.tiering.recorded; r.Start < r.End {
		return r.End - 1
	}
	return kafka.NoOffset
}

// Wake implements Waker.
func (e *fetchEntry) Wake() { e.markChanged(true) }

// readArchive serves a reader whose offset has left the local disk.
func (e *fetchEntry) readArchive(granted admission, maxBytes int, wholeFirstBatch bool) (logstore.Range, error) {
	p, who := e.partition, e.fetch.request.reader
	switch {
	case who.isFollower():
		return logstore.Range{}, kafka.OffsetMovedToTieredStorage
	case !granted.leading:
		return logstore.Range{}, kafka.NotLeaderOrFollower
	}
	read := ArchiveRead{e.position.offset, maxBytes, wholeFirstBatch, who.upTo == logstore.ToLastStable}
	records, err := p.manager.options.Archive.Read(p.id, read, e)
	if errors.Is(err, ErrNotYet) {
		return logstore.RangeOf(nil, 0, 0, nil), nil
	}
	if next, skips := errors.AsType[NoBatchBelow](err); skips {
		records, err = p.read(granted, who, kafka.Offset(next), maxBytes, wholeFirstBatch)
		if errors.Is(err, logstore.ErrRemote) {
			err = kafka.NotLeaderOrFollower // The local start has just moved, and the client will ask again.
		}
	}
	return records, err
}
