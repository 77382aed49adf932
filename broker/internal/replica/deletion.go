package replica

import (
	"time"

	"klamm/kafka"
)

// UpToHighWatermark asks DeleteRecords to delete all that is committed.
const UpToHighWatermark kafka.Offset = -1

// Deletion is a raised log start that the followers may not have copied yet.
type Deletion struct {
	partition *Partition
	term      term
	before    kafka.Offset
	// tiered deletions wait for the record of the store, which every leader obeys.
	tiered bool
}

// DeleteRecords raises the start of the leader's log.
func (p *Partition) DeleteRecords(before kafka.Offset) (Deletion, error) {
	p.changing.Lock() // It stays the leader, without holding up its writes.
	defer p.changing.Unlock()
	highWatermark := p.log.Offsets().HighWatermark
	if before == UpToHighWatermark {
		before = highWatermark
	}
	switch {
	case p.role != leading:
		return Deletion{}, kafka.NotLeaderOrFollower
	case !p.log.Settings().Delete:
		return Deletion{}, kafka.PolicyViolation
	case before < 0 || before > highWatermark:
		return Deletion{}, kafka.OffsetOutOfRange
	}
	tiered := p.isTiered()
	if tiered {
		p.mu.Lock()
		p.tiering.deleteBelow = max(p.tiering.deleteBelow, before)
		p.mu.Unlock()
		defer p.manager.options.Archive.Attend()
	}
	if err := p.log.AdvanceStart(before); err != nil {
		return Deletion{}, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notify(stateChanged)
	return Deletion{partition: p, term: p.term, before: before, tiered: tiered}, nil
}

// Poll is like Write.Poll, and also returns the lowest log start among the live
// replicas.
func (d *Deletion) Poll(now time.Time, waiter *Waiter, giveUp bool) (lowWatermark kafka.Offset, done bool, err error) {
	p := d.partition
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.term != d.term {
		p.await(waiter, true, 0, 0)
		return kafka.NoOffset, true, kafka.NotLeaderOrFollower
	}
	lowWatermark = p.lead.lowWatermark(p.moment(now), p.log.Offsets().Start)
	if d.tiered {
		lowWatermark = p.tiering.recorded.Start
	}
	done = lowWatermark >= d.before
	if !done && giveUp {
		done, err = true, kafka.RequestTimedOut
	}
	p.await(waiter, done, followerStart, 0)
	return lowWatermark, done, err
}
