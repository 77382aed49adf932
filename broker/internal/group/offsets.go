package group

import (
	"maps"
	"slices"
	"time"

	"klamm/broker/internal/coordinator"
	"klamm/internal/coordrecord"
	"klamm/kafka"
)

// storedOffset is a commit and its place in __consumer_offsets. Of two commits
// the later in the log wins, as it does in compaction, even if the earlier one's
// transaction ends last.
type storedOffset struct {
	coordrecord.CommittedOffset
	storedAt kafka.Offset
}

// PartitionOffset is a group's offset in one partition.
type PartitionOffset struct {
	Partition kafka.TopicPartition
	coordrecord.CommittedOffset
}

// pendingOffset is a commit that waits for its transaction's marker.
type pendingOffset struct {
	group     *group
	partition kafka.TopicPartition
	storedOffset
}

// maxCommitKeyBytes bounds the copies of the group's id that one commit may ask for.
const maxCommitKeyBytes = 16 << 20

// Commit is a request to store offsets.
type Commit struct {
	Caller
	Offsets []PartitionOffset // Not empty.
	// Transaction, if set, holds the offsets back until it commits.
	Transaction *coordinator.Transaction
}

// Commit calls answer once the replicas have the offsets, or with a refusal.
func (p *Partition) Commit(now time.Time, request Commit, answer func(error)) {
	if err := p.checkCommitter(now, request); err != nil {
		answer(err)
		return
	}
	// Each record repeats the group's id, so a short request could ask for far
	// more than any batch may hold.
	if len(request.Offsets)*len(request.Group) > maxCommitKeyBytes {
		answer(kafka.InvalidCommitOffsetSize)
		return
	}
	g := p.ensure(request.Group)
	records := make([]coordinator.Record, len(request.Offsets))
	for i, offset := range request.Offsets {
		records[i] = coordinator.Record{Key: g.keyOf(offset.Partition), Value: offset.Encode()}
		g.unsettled[offset.Partition]++
	}
	settleAll := func() {
		for _, offset := range request.Offsets {
			g.settle(offset.Partition)
		}
	}
	p.shard.Append(now, coordinator.Entry{
		Records: records, Transaction: request.Transaction, Timeout: p.Settings.CommitTimeout,
		Apply: func(_ time.Time, first kafka.Offset) {
			for i, offset := range request.Offsets {
				g.applyCommit(offset.Partition, storedOffset{offset.CommittedOffset, first + kafka.Offset(i)}, request.Transaction)
			}
			settleAll()
		},
		Done: func(_ time.Time, err error) {
			code := kafka.CodeOf(err)
			if code != kafka.NoError && code != kafka.RequestTimedOut {
				settleAll()
				g.dropIfUnused()
			}
			if code == kafka.MessageTooLarge {
				err = kafka.InvalidCommitOffsetSize
			}
			answer(err)
		},
	})
}

// checkCommitter keeps a member that has lost its partitions from committing.
func (p *Partition) checkCommitter(now time.Time, request Commit) error {
	g := p.groups[request.Group]
	outsider := request.Generation < 0
	switch {
	case g == nil && !outsider:
		return kafka.IllegalGeneration
	case outsider && (g == nil || g.state == Empty):
		return nil
	case outsider && request.Transaction != nil && request.Member == "" && request.Instance == "":
		return nil // Before KIP-447, a producer did not know whose offsets it carried.
	}
	m, err := g.findCurrent(request.Caller)
	switch {
	case err != nil || request.Transaction != nil:
		return err
	case g.state == CompletingRebalance: // It has the new generation, but not its partitions.
		return kafka.RebalanceInProgress
	}
	m.heardAt = now
	return nil
}

func (g *group) keyOf(tp kafka.TopicPartition) []byte {
	return coordrecord.OffsetsKey{Group: string(g.id), Partition: tp}.Encode()
}

// applyCommit takes a commit that is in the log, live or at a load.
func (g *group) applyCommit(tp kafka.TopicPartition, offset storedOffset, within *coordinator.Transaction) {
	if within == nil {
		g.offsets[tp] = offset
		return
	}
	g.unsettled[tp]++
	g.transactions[within.Producer] = append(g.transactions[within.Producer], pendingOffset{g, tp, offset})
}

func (g *group) settle(tp kafka.TopicPartition) {
	if g.unsettled[tp]--; g.unsettled[tp] == 0 {
		delete(g.unsettled, tp)
	}
}

// CompleteTransaction takes a marker that is committed in this partition. The
// news of one can come late, when the producer's next transaction has begun.
func (p *Partition) CompleteTransaction(producer kafka.ProducerID, commit bool, markerAt kafka.Offset) {
	all := p.transactions[producer]
	for i, pending := range all {
		if pending.storedAt > markerAt {
			p.transactions[producer] = all[i:]
			return
		}
		g := pending.group
		if current, exists := g.offsets[pending.partition]; commit && (!exists || current.storedAt < pending.storedAt) {
			g.offsets[pending.partition] = pending.storedOffset
		}
		g.settle(pending.partition)
	}
	delete(p.transactions, producer)
}

// NoOffset is what a group that has committed nothing for a partition is told.
var NoOffset = coordrecord.CommittedOffset{Offset: kafka.NoOffset, LeaderEpoch: kafka.NoLeaderEpoch}

// Offset returns a group's offset in a partition. With stable, it refuses while
// another commit may yet replace it, so that a new owner of the partition does
// not redo the work of a transaction that is about to commit (KIP-447).
func (p *Partition) Offset(id ID, tp kafka.TopicPartition, stable bool) (coordrecord.CommittedOffset, error) {
	g := p.groups[id]
	if g == nil {
		return NoOffset, nil
	}
	if stable && g.unsettled[tp] > 0 {
		return NoOffset, kafka.UnstableOffsetCommit
	}
	if stored, exists := g.offsets[tp]; exists {
		return stored.CommittedOffset, nil
	}
	return NoOffset, nil
}

// Committed lists the partitions in which a group has an offset, in order.
func (p *Partition) Committed(id ID) []kafka.TopicPartition {
	if g := p.groups[id]; g != nil {
		return slices.SortedFunc(maps.Keys(g.offsets), kafka.TopicPartition.Compare)
	}
	return nil
}
