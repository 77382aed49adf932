package group

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"go.uber.org/zap"

	"klamm/broker/internal/coordinator"
	"klamm/kafka"
)

const (
	consumerProtocolType = "consumer"
	// tombstoneBatchBytes keeps a large deletion's batches under max.message.bytes.
	tombstoneBatchBytes = 256 << 10
)

// Delete removes an empty group and its offsets.
func (p *Partition) Delete(now time.Time, id ID, answer func(error)) {
	switch g := p.groups[id]; {
	case g == nil:
		answer(kafka.GroupIDNotFound)
	case g.state != Empty:
		answer(kafka.NonEmptyGroup)
	default:
		g.erase(now, slices.AppendSeq(p.Committed(id), maps.Keys(g.unsettled)), true, answer)
	}
}

// DeleteOffsets removes a group's offsets, except in the topics that its members
// subscribe to. It calls answer with those topics.
func (p *Partition) DeleteOffsets(now time.Time, id ID, partitions []kafka.TopicPartition, answer func(inUse map[string]bool, err error)) {
	g := p.groups[id]
	if g == nil {
		answer(nil, kafka.GroupIDNotFound)
		return
	}
	inUse, known := g.subscriptions()
	if !known {
		answer(nil, kafka.NonEmptyGroup)
		return
	}
	partitions = slices.DeleteFunc(partitions, func(tp kafka.TopicPartition) bool {
		_, exists := g.offsets[tp]
		return inUse[tp.Topic] || (!exists && g.unsettled[tp] == 0)
	})
	g.erase(now, partitions, false, func(err error) { answer(inUse, err) })
}

// ForgetTopics removes every group's offsets in topics that have been deleted.
// They would be wrong for a new topic of the same name.
func (p *Partition) ForgetTopics(now time.Time, deleted map[string]bool) {
	for _, g := range p.sortedGroups() {
		g.eraseWhere(now, "their topic was deleted", func(tp kafka.TopicPartition) bool { return deleted[tp.Topic] })
	}
}

// subscriptions returns the topics that the members read. That is unknown for a
// group of anything but consumers, whose metadata the coordinator cannot read.
func (g *group) subscriptions() (topics map[string]bool, known bool) {
	topics = map[string]bool{}
	for _, m := range g.members {
		for _, protocol := range m.Protocols {
			// Every version of a subscription starts with its list of topics.
			r := kbin.Reader{Src: protocol.Metadata}
			r.Int16()
			for count := r.ArrayLen(); count > 0 && r.Ok(); count-- {
				topics[r.String()] = true
			}
			if g.protocolType != consumerProtocolType || !r.Ok() {
				return nil, false
			}
		}
	}
	return topics, true
}

func (g *group) eraseWhere(now time.Time, reason string, doomed func(kafka.TopicPartition) bool) {
	var partitions []kafka.TopicPartition
	for tp := range g.offsets {
		if doomed(tp) {
			partitions = append(partitions, tp)
		}
	}
	if len(partitions) == 0 {
		return
	}
	g.erase(now, partitions, false, func(err error) {
		g.log("Deleting offsets", zap.Int("partitions", len(partitions)), zap.String("reason", reason), zap.Error(err))
	})
}

// erase writes tombstones for offsets and, with itself, for the group.
func (g *group) erase(now time.Time, partitions []kafka.TopicPartition, itself bool, answer func(error)) {
	slices.SortFunc(partitions, kafka.TopicPartition.Compare)
	partitions = slices.Compact(partitions)
	var entries []coordinator.Entry
	for chunk := range slices.Chunk(partitions, 1+tombstoneBatchBytes/(len(g.id)+300)) {
		entry := coordinator.Entry{Apply: func(time.Time, kafka.Offset) {
			for _, tp := range chunk {
				delete(g.offsets, tp)
			}
		}}
		for _, tp := range chunk {
			entry.Records = append(entry.Records, coordinator.Record{Key: g.keyOf(tp)})
		}
		entries = append(entries, entry)
	}
	if generation := g.generation; itself && generation > 0 {
		entries = append(entries, coordinator.Entry{
			Records: []coordinator.Record{{Key: g.key()}},
			Apply: func(time.Time, kafka.Offset) {
				if g.state == Empty && g.generation == generation { // Unless someone has joined since.
					g.forgetMembership()
				}
			},
		})
	}

	left := len(entries)
	var failure error
	finish := func() {
		g.dropIfUnused()
		answer(failure)
	}
	if left == 0 {
		finish()
	}
	for _, entry := range entries {
		entry.Timeout = g.Settings.CommitTimeout
		entry.Done = func(_ time.Time, err error) {
			if failure, left = cmp.Or(failure, err), left-1; left == 0 {
				finish()
			}
		}
		g.shard.Append(now, entry)
	}
}
