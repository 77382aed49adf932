package replica

import (
	"slices"
	"time"

	"klamm/kafka"
	"klamm/logstore"
)

// IsolationReadCommitted is the isolation level, in Fetch and ListOffsets, of a
// consumer that must not see open or aborted transactions.
const IsolationReadCommitted int8 = 1

// reader is whoever sent a fetch.
type reader struct {
	// replica is a follower's id, or negative for a consumer.
	replica kafka.BrokerID
	// brokerEpoch is a follower's registration, which older versions do not tell.
	brokerEpoch kafka.BrokerEpoch
	upTo        logstore.Limit
	// anyReplica lets a consumer read from a follower (KIP-392).
	anyReplica bool
	rack       string
}

func (r reader) isFollower() bool { return r.replica >= 0 }

// position is where a reader stands in one partition.
type position struct {
	leaderEpoch kafka.LeaderEpoch // The epoch that it believes is current.
	offset      kafka.Offset
	lastEpoch   kafka.LeaderEpoch // Of the last batch that it has.
	logStart    kafka.Offset      // Of a follower's log.
	maxBytes    int32
}

// EpochEnd is a leader epoch and the offset after its last record.
type EpochEnd struct {
	Epoch kafka.LeaderEpoch
	End   kafka.Offset
}

// NoEpochEnd is the answer for an epoch that the log knows nothing about.
var NoEpochEnd = EpochEnd{Epoch: kafka.NoLeaderEpoch, End: kafka.NoOffset}

// admission is what the partition's lock decides about a read.
type admission struct {
	term      term
	diverging EpochEnd
	// nearer is a replica that the consumer should go to, or NoBroker.
	nearer kafka.BrokerID
	// outsider is true for a follower that is not in the ISR.
	outsider bool
	leading  bool
}

// admit checks a reader's position against the log. A follower's position is
// also its report of what it has, so this is where records become committed.
func (p *Partition) admit(now time.Time, who reader, from position) (admission, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkEpoch(from.leaderEpoch, !who.anyReplica); err != nil {
		return admission{}, err
	}
	if p.tiering.elected != nil {
		return admission{}, kafka.NotLeaderOrFollower // Its log may yet be replaced by the store's.
	}
	var f *follower
	if who.isFollower() {
		if f = p.lead.follower(who.replica); f == nil && from.leaderEpoch == kafka.NoLeaderEpoch {
			return admission{}, kafka.NotLeaderOrFollower
		} else if f == nil {
			return admission{}, kafka.UnknownLeaderEpoch // It may know of an assignment that we do not.
		}
	}
	diverging, err := p.compare(from)
	granted := admission{term: p.term, leading: p.role == leading, diverging: diverging, nearer: p.nearest(who.rack, from.offset)}
	if err == nil && diverging == NoEpochEnd && f != nil {
		f.brokerEpoch = who.brokerEpoch
		p.recordProgress(now, f, from)
		granted.outsider = !slices.Contains(p.lead.isr, f.id)
	}
	return granted, err
}

// compare finds out whether the reader's log is a prefix of this one. If it is
// not, the reader learns the last epoch that the two may share (KIP-595).
func (p *Partition) compare(from position) (diverging EpochEnd, err error) {
	offsets := p.log.Offsets()
	if from.offset < offsets.Start {
		return NoEpochEnd, kafka.OffsetOutOfRange
	}
	if from.lastEpoch != kafka.NoLeaderEpoch {
		epoch, end := p.log.EndOfEpoch(from.lastEpoch)
		if end == kafka.NoOffset {
			return NoEpochEnd, kafka.OffsetOutOfRange
		}
		if epoch < from.lastEpoch || end < from.offset {
			return EpochEnd{Epoch: epoch, End: end}, nil
		}
	}
	if from.offset > offsets.End {
		return NoEpochEnd, kafka.OffsetOutOfRange
	}
	return NoEpochEnd, nil
}

// recordProgress takes a follower's fetch offset as its word that it has every record below.
func (p *Partition) recordProgress(now time.Time, f *follower, from position) {
	at := p.moment(now)
	startMoved := f.start != from.logStart
	f.fetched(at, from.offset, from.logStart)
	if p.lead.proposeJoin(at, f) || f.lacksCommitted(at) && p.lead.proposeExpulsion(at) {
		p.manager.proposer.submit(p)
	}
	p.advanceWatermark(at)
	if startMoved {
		p.notify(followerStart)
	}
}

// read pins a range of the log for an admitted reader. The lookup may wait for
// the disk, so it runs outside the lock, and the role is checked again after.
func (p *Partition) read(granted admission, who reader, from kafka.Offset, maxBytes int, wholeFirstBatch bool) (logstore.Range, error) {
	records, err := p.log.Read(from, who.upTo, maxBytes, wholeFirstBatch)
	if err != nil || records.Len() == 0 {
		return records, err
	}
	p.mu.Lock()
	sameTerm := p.term == granted.term
	p.mu.Unlock()
	if !sameTerm {
		records.Release()
		return logstore.Range{}, kafka.NotLeaderOrFollower
	}
	return records, nil
}
