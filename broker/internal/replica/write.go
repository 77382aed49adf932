package replica

import (
	"cmp"
	"math"
	"time"

	"klamm/internal/record"
	"klamm/kafka"
	"klamm/logstore"
)

// Acks is how many replicas a producer wants to have its records.
type Acks int16

// The values that a Produce request may carry.
const (
	AcksNone   Acks = 0
	AcksLeader Acks = 1
	AcksAll    Acks = -1
)

// Write is a batch that is in the leader's log and may not be acknowledged yet.
type Write struct {
	logstore.Appended
	LogStart kafka.Offset

	partition *Partition
	term      term
	acks      Acks
	// A patient write waits out a spell below min ISR, where a producer is told.
	patient bool
}

// Append checks a producer's batch and appends it, stamping it in place. origin
// is nil if the request had no transactional id.
func (p *Partition) Append(now time.Time, records []byte, produceVersion int16, acks Acks, origin *Origin) (Write, error) {
	// Walking the records is the costly part, and needs no lock.
	batch, invalid := p.log.Check(records, produceVersion, now)

	p.mu.Lock()
	defer p.mu.Unlock()
	if err := cmp.Or(p.checkWritable(acks), p.checkNotReplaced(now), invalid); err != nil {
		return Write{}, err
	}
	if record.Batch(batch).Header().Has(record.Transactional) {
		return p.appendTransactional(now, batch, acks, origin, (*logstore.Log).Append)
	}
	return p.append(now, batch, acks, (*logstore.Log).Append)
}

// checkWritable refuses early a write that too few replicas could confirm.
func (p *Partition) checkWritable(acks Acks) error {
	if p.role != leading {
		return kafka.NotLeaderOrFollower
	}
	if minISR := p.minISR(); acks == AcksAll && len(p.lead.isr) < minISR {
		return kafka.Errorf(kafka.NotEnoughReplicas,
			"%s has %d in-sync replicas, and min.insync.replicas asks for %d", p.id, len(p.lead.isr), minISR)
	}
	return nil
}

// appender is the log's method for a client's batches, or for the broker's own.
type appender func(*logstore.Log, []byte, kafka.LeaderEpoch, time.Time) (logstore.Appended, error)

// append is the one way into a leader's log. The caller holds mu.
func (p *Partition) append(now time.Time, batch record.Batch, acks Acks, to appender) (Write, error) {
	at := p.moment(now)
	result, err := to(p.log, batch, p.leaderEpoch, now)
	if err != nil {
		return Write{}, err
	}
	if !result.Duplicate {
		p.counters.recordsIn += uint64(result.Last - result.First + 1)
		p.counters.bytesIn += uint64(len(batch))
		p.lead.appending(at.now, at.end)
		at.end = result.Last + 1
		p.notify(appended)
		p.advanceWatermark(at)
	}
	// A duplicate has the original's offsets, and so waits for the original.
	return Write{Appended: result, LogStart: p.log.Offsets().Start, partition: p, term: p.term, acks: acks}, nil
}

// Poll reports whether the write's outcome is settled. If it is not, waiter is
// woken when that may have changed, and the write must be polled again. With
// giveUp it is always settled, if only as timed out.
func (w *Write) Poll(now time.Time, waiter *Waiter, giveUp bool) (done bool, err error) {
	p := w.partition
	countsSyncs := p.Settings().FlushMessages < math.MaxInt64
	if !countsSyncs && w.acks != AcksAll {
		return true, nil
	}
	// Syncing here, not in Append, lets a connection's pipelined writes share it.
	if countsSyncs && p.log.SyncDue() {
		err = p.log.Sync()
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if countsSyncs && p.role == leading {
		p.advanceWatermark(p.moment(now)) // Whoever synced the log, only now does it count.
	}
	done = true
	switch {
	case err != nil || w.acks != AcksAll:
	case p.term != w.term:
		// The watermark may pass this offset later, but over other records.
		err = kafka.NotLeaderOrFollower
	case len(p.lead.isr) < p.minISR() && !w.patient:
		err = kafka.NotEnoughReplicasAfterAppend
	case p.log.Offsets().HighWatermark > w.Last:
	case giveUp:
		err = kafka.RequestTimedOut
	default:
		done = false
	}
	p.await(waiter, done, committed, w.Last+1)
	return done, err
}
