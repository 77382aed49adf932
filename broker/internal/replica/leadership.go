package replica

import (
	"slices"
	"time"

	"klamm/kafka"
)

// leadership is what a leader knows about its followers during one leader
// epoch, and the rules that it derives the high watermark and the ISR by.
type leadership struct {
	// epochStart is the end of the log when the epoch began. Any record below it
	// may have been acknowledged by an earlier leader.
	epochStart kafka.Offset
	// isr is the ISR that the controller has stored, this broker included.
	isr []kafka.BrokerID
	// proposed is the ISR that the controller has been asked for, or nil. Either
	// may be the stored one at any moment, so both must have a record before it
	// counts as committed.
	proposed []kafka.BrokerID
	// joiner is the follower that proposed adds, as it was when it had caught up. The
	// controller refuses it if it has registered again since (KIP-903).
	joiner registration
	// refused spaces out proposals that the controller turned down.
	refused   backoff
	followers []follower
}

// registration is one life of a broker.
type registration struct {
	id          kafka.BrokerID
	brokerEpoch kafka.BrokerEpoch
}

var nobody = registration{kafka.NoBroker, kafka.NoBrokerEpoch}

// follower is one follower's progress, as its fetches show it.
type follower struct {
	registration
	start, end kafka.Offset // Of its log. NoOffset until its first fetch.
	caughtUpAt time.Time    // When it last had all that the leader had.

	fetchedAt        time.Time
	leaderEndAtFetch kafka.Offset
}

// moment is what the rules need to know besides the followers' progress.
type moment struct {
	now                time.Time    // On the lagClock.
	end, highWatermark kafka.Offset // Of the leader's log.
	minISR             int
	maxLag             time.Duration
	cluster            interface{ IsLive(kafka.BrokerID) bool }
}

func newLeadership(now time.Time, self kafka.BrokerID, replicas, isr []kafka.BrokerID, end kafka.Offset) *leadership {
	l := &leadership{epochStart: end, isr: isr}
	for _, id := range replicas {
		if id == self {
			continue
		}
		f := follower{registration: registration{id, kafka.NoBrokerEpoch}, start: kafka.NoOffset, end: kafka.NoOffset}
		if slices.Contains(isr, id) {
			f.caughtUpAt = now // A member gets a whole lag period to find its new leader.
		}
		l.followers = append(l.followers, f)
	}
	return l
}

// follower returns nil for a broker outside the assignment.
func (l *leadership) follower(id kafka.BrokerID) *follower {
	for i := range l.followers {
		if l.followers[i].id == id {
			return &l.followers[i]
		}
	}
	return nil
}

// counts reports whether the controller may believe that id is in sync.
func (l *leadership) counts(id kafka.BrokerID) bool {
	return slices.Contains(l.isr, id) || slices.Contains(l.proposed, id)
}

// fetched records that the follower has every record below offset.
func (f *follower) fetched(at moment, offset, start kafka.Offset) {
	switch {
	case offset >= at.end:
		f.caughtUpAt = latest(f.caughtUpAt, at.now)
	case offset >= f.leaderEndAtFetch && f.fetchedAt.After(f.caughtUpAt):
		// Under steady writes a follower never sees the very end. Having all
		// that there was at its previous fetch is the next best thing.
		f.caughtUpAt = f.fetchedAt
	}
	f.start, f.end = start, offset
	f.fetchedAt, f.leaderEndAtFetch = at.now, at.end
}

// appending starts the lag clock of the members that were level until now.
// Fetches do not mention idle partitions, so nothing else has wound it.
func (l *leadership) appending(now time.Time, oldEnd kafka.Offset) {
	for i := range l.followers {
		if f := &l.followers[i]; f.end == oldEnd && l.counts(f.id) {
			f.caughtUpAt = latest(f.caughtUpAt, now)
		}
	}
}

// latest keeps a request that was held up from turning a clock back.
func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// caughtUp is what "in sync" means: level with the leader now, or within replica.lag.time.max.ms.
func (f *follower) caughtUp(at moment) bool {
	return f.end == at.end || at.now.Sub(f.caughtUpAt) <= at.maxLag
}

// committed returns where the high watermark may stand, given how much of the
// leader's own log counts. It is never below where it stands now.
func (l *leadership) committed(at moment, durable kafka.Offset) kafka.Offset {
	// Frozen below min ISR, so that whoever left the ISR last still has every
	// record that a consumer has seen.
	if len(l.isr) < at.minISR {
		return at.highWatermark
	}
	lowest := durable
	for i := range l.followers {
		// Waiting for a follower that is about to join lets it reach the
		// watermark, which would otherwise always be a step ahead.
		if f := &l.followers[i]; f.end < lowest && (l.counts(f.id) || (f.caughtUp(at) && at.cluster.IsLive(f.id))) {
			lowest = f.end
		}
	}
	return max(lowest, at.highWatermark)
}

// proposeJoin proposes adding a follower that has every committed record.
func (l *leadership) proposeJoin(at moment, f *follower) bool {
	if !l.mayPropose(at) || slices.Contains(l.isr, f.id) || !at.cluster.IsLive(f.id) {
		return false
	}
	// A new leader's watermark can trail what its predecessor acknowledged.
	if f.end < at.highWatermark || f.end < l.epochStart {
		return false
	}
	l.proposed, l.joiner = append(slices.Clone(l.isr), f.id), f.registration
	return true
}

// proposeShrink proposes dropping the members that have lagged for too long.
func (l *leadership) proposeShrink(at moment) bool {
	return l.proposeWithout(at, func(f *follower) bool { return !f.caughtUp(at) || f.lacksCommitted(at) })
}

// proposeExpulsion proposes dropping, with no time of grace, the members that have
// come back with less than they had. A Java controller can miss the restart, or
// admit one on a request from before it.
func (l *leadership) proposeExpulsion(at moment) bool {
	return l.proposeWithout(at, func(f *follower) bool { return f.lacksCommitted(at) })
}

func (f *follower) lacksCommitted(at moment) bool {
	return f.end != kafka.NoOffset && f.end < at.highWatermark
}

func (l *leadership) proposeWithout(at moment, unfit func(*follower) bool) bool {
	var dropped []kafka.BrokerID
	for i := range l.followers {
		if f := &l.followers[i]; unfit(f) && slices.Contains(l.isr, f.id) && l.mayPropose(at) {
			dropped = append(dropped, f.id)
		}
	}
	if dropped == nil {
		return false
	}
	l.proposed = slices.DeleteFunc(slices.Clone(l.isr), func(id kafka.BrokerID) bool { return slices.Contains(dropped, id) })
	l.joiner = nobody
	return true
}

// deserted reports whether a member has left records unfetched for longer than
// grace. To a leader that is cut off from ZooKeeper, that is the sign that the
// member has been elected, or follows one that has. While all go on fetching, the
// outage is ZooKeeper's own and nobody can be elected.
func (l *leadership) deserted(at moment, grace time.Duration) bool {
	return slices.ContainsFunc(l.followers, func(f follower) bool {
		return l.counts(f.id) && f.end != at.end && at.now.Sub(latest(f.caughtUpAt, f.fetchedAt)) > grace
	})
}

func (l *leadership) mayPropose(at moment) bool {
	return l.proposed == nil && !at.now.Before(l.refused.until)
}

// accept takes the ISR that the controller has stored.
func (l *leadership) accept(isr []kafka.BrokerID) {
	l.isr, l.proposed, l.refused = isr, nil, backoff{}
}

// withdraw gives up a proposal that is known not to have been stored.
func (l *leadership) withdraw(now time.Time) {
	l.proposed = nil
	l.refused.fail(now, time.Second)
}

// lowWatermark is the lowest log start among the live replicas. Nothing below
// it can come back through a change of leader. An outsider that is not fetching
// is not waited for: it takes the leader's log start before it can join.
func (l *leadership) lowWatermark(at moment, leaderStart kafka.Offset) kafka.Offset {
	lowest := leaderStart
	for i := range l.followers {
		if f := &l.followers[i]; at.cluster.IsLive(f.id) && (l.counts(f.id) || f.start != kafka.NoOffset) {
			lowest = min(lowest, f.start)
		}
	}
	return lowest
}
