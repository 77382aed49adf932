package replica

import (
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"klamm/kafka"
)

// holdUp is a spell in which the last stable offset has stood still, below the
// high watermark. It is timed by this broker, since producers choose timestamps.
type holdUp struct {
	offset   kafka.Offset
	since    time.Time
	reported bool
}

// ReviewTransactions reports, once each, the transactions that have held their
// partition back for longer than any may last. It also forgets idle writers.
func (m *Manager) ReviewTransactions(now time.Time, longest time.Duration) {
	var overdue []*Partition
	for _, p := range *m.partitions.Load() {
		if p.reviewTransactions(now, longest) {
			overdue = append(overdue, p)
		}
	}
	slices.SortFunc(overdue, byPartitionID)
	for _, p := range overdue {
		stable := p.Offsets().LastStable
		for _, producer := range p.Producers() {
			if producer.TransactionStart != kafka.NoOffset && producer.TransactionStart <= stable {
				m.options.Logger.Warn("A transaction is overdue, and read_committed consumers cannot pass it; see kafka-transactions.sh find-hanging",
					zap.Stringer("partition", p.id), zap.Int64("producerId", int64(producer.ID)),
					zap.Int64("startOffset", int64(producer.TransactionStart)), zap.Duration("openForOver", longest))
			}
		}
	}
}

func (p *Partition) reviewTransactions(now time.Time, longest time.Duration) (newlyOverdue bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.role != leading {
		return false
	}
	maps.DeleteFunc(p.transactions.writers, func(_ kafka.ProducerID, w *writer) bool { return now.Sub(w.usedAt) > writerMemory })
	switch s, offsets := &p.transactions.holdUp, p.log.Offsets(); {
	case offsets.LastStable == offsets.HighWatermark:
		*s = holdUp{}
	case s.since.IsZero() || s.offset != offsets.LastStable:
		*s = holdUp{offset: offsets.LastStable, since: now}
	case !s.reported && now.Sub(s.since) > longest:
		s.reported = true
		return true
	}
	return false
}
