package replica

import (
	"klamm/internal/wire"
	"klamm/kafka"
	"klamm/logstore"
)

// debuggingReplica is the replica id of tools that compare replicas. They read
// any replica, up to the end of its log.
const debuggingReplica kafka.BrokerID = -2

// Asker is whoever wants an offset.
type Asker struct {
	Replica       kafka.BrokerID // NoBroker for a consumer.
	ReadCommitted bool
	LeaderEpoch   kafka.LeaderEpoch // The epoch that it believes is current.
}

// ComparesReplicas reports whether the asker is such a tool, or the controller.
func (a Asker) ComparesReplicas() bool { return a.Replica == debuggingReplica }

var notFound = logstore.Found{Offset: kafka.NoOffset, Timestamp: kafka.NoTimestamp, Epoch: kafka.NoLeaderEpoch}

// view is the part of a log that an asker may see.
type view struct {
	logstore.Offsets
	limit       kafka.Offset
	leaderEpoch kafka.LeaderEpoch
	// unsure is true while a new leader's watermark may trail its
	// predecessor's. Telling it would let offsets go backwards (KIP-207).
	unsure bool
}

func (p *Partition) viewFor(who Asker) (view, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkEpoch(who.LeaderEpoch, who.Replica != debuggingReplica); err != nil {
		return view{}, err
	}
	v := view{Offsets: p.log.Offsets(), leaderEpoch: p.leaderEpoch}
	switch {
	case who.Replica != kafka.NoBroker:
		v.limit = v.End
		return v, nil
	case who.ReadCommitted:
		v.limit = v.LastStable
	default:
		v.limit = v.HighWatermark
	}
	v.unsure = v.HighWatermark < p.lead.epochStart
	return v, nil
}

// FindOffset returns the first visible record at or after a time, or the place
// that a special time stands for. With no match, the offset is NoOffset. After
// ErrNotYet, the waiter is woken when it is worth asking again.
func (p *Partition) FindOffset(who Asker, when kafka.Timestamp, waiter *Waiter) (logstore.Found, error) {
	v, err := p.viewFor(who)
	if err != nil {
		return notFound, err
	}
	at := func(offset kafka.Offset, epoch kafka.LeaderEpoch) (logstore.Found, error) {
		return logstore.Found{Offset: offset, Timestamp: kafka.NoTimestamp, Epoch: epoch}, nil
	}
	var found logstore.Found
	var matched bool
	switch when {
	case wire.EarliestOffset:
		return at(v.Start, p.log.EpochAt(v.Start))
	case wire.EarliestLocal:
		return at(v.LocalStart, p.log.EpochAt(v.LocalStart))
	case wire.LatestTieredOffset:
		last := p.latestTiered()
		return at(last, p.log.EpochAt(last))
	case wire.LatestOffset:
		if !v.unsure {
			return at(v.limit, v.leaderEpoch)
		}
	default:
		found, matched, err = p.findTime(when, waiter)
	}
	switch {
	case err != nil:
		return notFound, err
	case matched && found.Offset < v.limit:
		return found, nil
	case v.unsure:
		return notFound, kafka.OffsetNotAvailable
	}
	return notFound, nil
}

// EpochsFor returns the log's leader epochs, if the asker is comparing replicas
// that have no leader, as the controller does when the ISR may have lost records.
func (p *Partition) EpochsFor(who Asker) (epochs []byte, wanted bool) {
	if !who.ComparesReplicas() {
		return nil, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.role != idle {
		return nil, false
	}
	return p.log.Epochs(), true
}

// SegmentOffsets answers ListOffsets v0, which predates timestamps in records:
// up to count segment boundaries from before a time, newest first.
func (p *Partition) SegmentOffsets(who Asker, when kafka.Timestamp, count int) ([]kafka.Offset, error) {
	v, err := p.viewFor(who)
	if err != nil {
		return nil, err
	}
	all, err := p.log.SegmentStartsBefore(when, max(count, 0))
	if when == wire.EarliestOffset && len(all) > 0 {
		all[0] = v.Start // It may lie in the object store.
	}
	if err != nil || len(all) == 0 || all[0] <= v.limit {
		return all, err
	}
	visible := []kafka.Offset{v.limit}
	for _, offset := range all {
		if offset < v.limit {
			visible = append(visible, offset)
		}
	}
	return visible, nil
}

// EndOfEpoch returns the leader's greatest epoch that is not above epoch, and
// where it ends. A client or follower that has read past there has diverged.
func (p *Partition) EndOfEpoch(believed, epoch kafka.LeaderEpoch) (EpochEnd, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkEpoch(believed, true); err != nil {
		return NoEpochEnd, err
	}
	found, end := p.log.EndOfEpoch(epoch)
	return EpochEnd{Epoch: found, End: end}, nil
}
