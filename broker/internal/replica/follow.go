package replica

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/kafka"
)

// asFollower runs change if the replica still follows in the given epoch. An
// answer from a leader that has since been replaced changes nothing.
func (p *Partition) asFollower(epoch kafka.LeaderEpoch, change func() error) error {
	p.changing.Lock()
	defer p.changing.Unlock()
	if p.role != following || p.leaderEpoch != epoch {
		return nil
	}
	before := p.log.Offsets().HighWatermark
	err := change()
	if after := p.log.Offsets().HighWatermark; after != before {
		p.mu.Lock()
		p.notifyCommitted(after) // Consumers may be reading from this follower.
		p.mu.Unlock()
	}
	return err
}

// The methods below run inside asFollower.

// prepareToFollow comes before the first fetch of an epoch.
func (p *Partition) prepareToFollow(inSync bool) error {
	// Outside the ISR nobody relies on this copy, so the leader's can replace
	// the part that is damaged.
	if p.log.Damaged() && !inSync {
		if err := p.log.SetDamageAside(); err != nil {
			return err
		}
	}
	// The leader cannot compare a log without epochs with its own, so only what
	// is known to be committed can stay.
	if offsets := p.log.Offsets(); p.log.LastEpoch() == kafka.NoLeaderEpoch && offsets.HighWatermark < offsets.End {
		return p.truncate(offsets.HighWatermark)
	}
	return nil
}

// copyFromLeader applies one partition of a fetch response.
func (p *Partition) copyFromLeader(now time.Time, fetched *kmsg.FetchResponseTopicPartition) error {
	if diverging := fetched.DivergingEpoch; diverging.EndOffset >= 0 {
		return p.cutDivergence(EpochEnd{Epoch: kafka.LeaderEpoch(diverging.Epoch), End: kafka.Offset(diverging.EndOffset)})
	}
	// Even if the records find no room, the leader's log start may make some.
	return errors.Join(p.appendCopies(now, fetched.RecordBatches), p.trailLeader(fetched))
}

// appendCopies stores the leader's batches as they are, with their offsets and epochs.
func (p *Partition) appendCopies(now time.Time, batches []byte) error {
	if err := p.log.AppendReplicated(batches, p.leaderEpoch, now); err != nil {
		return err
	}
	if p.tiering.stranded && len(batches) > 0 {
		p.setStranded(false)
	}
	p.counters.replicationIn.Add(uint64(len(batches)))
	// The next fetch reports these records as stored, so it must wait for this.
	if p.log.SyncDue() {
		return p.log.Sync()
	}
	return nil
}

// trailLeader takes the leader's high watermark and log start, as far as this log reaches.
func (p *Partition) trailLeader(fetched *kmsg.FetchResponseTopicPartition) error {
	offsets := p.log.Offsets()
	highWatermark := max(offsets.HighWatermark, min(kafka.Offset(fetched.HighWatermark), offsets.End))
	if highWatermark > offsets.HighWatermark {
		p.log.SetHighWatermark(highWatermark)
	}
	if start := min(kafka.Offset(fetched.LogStartOffset), highWatermark); start > offsets.Start {
		return p.log.AdvanceStart(start)
	}
	return nil
}

// cutDivergence cuts the log to where both replicas' copies of an epoch end. If
// this log never had that epoch, the cut is at the end of an earlier one, and
// the next fetch compares again from there (KIP-279).
func (p *Partition) cutDivergence(leader EpochEnd) error {
	to := min(leader.End, p.log.Offsets().End)
	if _, ownEnd := p.log.EndOfEpoch(leader.Epoch); ownEnd != kafka.NoOffset {
		to = min(to, ownEnd)
	}
	return p.truncate(to)
}

func (p *Partition) truncate(to kafka.Offset) error {
	logger, offsets := p.manager.options.Logger, p.log.Offsets()
	where := []zap.Field{zap.Stringer("partition", p.id), zap.Int64("from", int64(offsets.End)), zap.Int64("to", int64(to))}
	if to < offsets.HighWatermark {
		logger.Warn("Dropping committed records that the leader lacks, as after an unclean election", where...)
	} else if to < offsets.End {
		logger.Info("Dropping uncommitted records that the leader lacks", where...)
	}
	if to < offsets.LocalStart && p.isTiered() {
		// Its producers and epochs at that offset are unknown, so it asks from the start.
		return p.log.RestartAt(0)
	}
	return p.log.TruncateTo(to)
}

// startAt takes the leader's log start, and empties a log that ends before it.
func (p *Partition) startAt(leaderStart kafka.Offset) error {
	offsets := p.log.Offsets()
	end := offsets.End
	if end >= leaderStart {
		return p.log.AdvanceStart(min(leaderStart, offsets.HighWatermark))
	}
	p.manager.options.Logger.Info("The leader has deleted the records that come next; starting over at its log start",
		zap.Stringer("partition", p.id), zap.Int64("end", int64(end)), zap.Int64("leaderStart", int64(leaderStart)))
	return p.log.RestartAt(leaderStart)
}
