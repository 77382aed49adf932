package group

import (
	"time"

	"klamm/kafka"
)

// expire removes the offsets that nobody has used for offsets.retention.minutes,
// and then the groups that have nothing left (KIP-211).
func (p *Partition) expire(now time.Time) {
	for _, g := range p.sortedGroups() {
		if inUse, known := g.subscriptions(); known && (g.state == Empty || g.state == Stable) {
			g.eraseWhere(now, "they expired", func(tp kafka.TopicPartition) bool {
				return !inUse[tp.Topic] && g.unsettled[tp] == 0 && g.expiryOf(g.offsets[tp]) <= kafka.TimestampOf(now)
			})
		}
		if g.isUnused() {
			g.erase(now, nil, true, func(error) {}) // If it fails, the next check tries again.
		}
	}
	p.shard.At(now.Add(p.Settings.OffsetRetentionCheckInterval), p.expire)
}

func (g *group) expiryOf(offset storedOffset) kafka.Timestamp {
	if offset.ExpireTime != kafka.NoTimestamp {
		return offset.ExpireTime
	}
	lastUse := offset.CommitTime
	if g.state == Empty {
		lastUse = max(lastUse, g.stateSince) // A member may read a quiet partition for ever without a commit.
	}
	return lastUse + kafka.Timestamp(g.Settings.OffsetRetention.Milliseconds())
}
