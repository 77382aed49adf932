package txn

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/coordinator"
	"klamm/internal/coordrecord"
	"klamm/kafka"
)

// tombstonesPerBatch keeps a batch of the longest ids below a megabyte.
const tombstonesPerBatch = 30

func since(now time.Time, then kafka.Timestamp) time.Duration {
	return now.Sub(time.UnixMilli(int64(then)))
}

func (m *Machine) every(now time.Time, interval time.Duration, do func(now time.Time)) {
	m.shard.At(now.Add(interval), func(now time.Time) {
		do(now)
		m.every(now, interval, do)
	})
}

// abortOverdue ends the transactions that have outlived their timeout. If a
// record is refused, the next check finds the transaction again.
func (m *Machine) abortOverdue(now time.Time) {
	overdue := func(t *transaction) bool {
		return t.State == ongoing && !t.storing && since(now, t.Started) > t.Timeout
	}
	for _, t := range m.matching(overdue) {
		m.fence(now, t, NoProducer, func(err error) {
			if err == nil {
				m.outcomes.TimedOut.Add(1)
				m.logger.Info("Aborting a transaction that has timed out",
					zap.String("transactionalId", t.id), zap.Duration("timeout", t.Timeout))
			}
		})
	}
}

// expireIdle forgets the ids that have not been used for long.
func (m *Machine) expireIdle(now time.Time) {
	expiry := m.world.settings().IDExpiry
	idle := func(t *transaction) bool { return !t.unfinished() && !t.storing && since(now, t.Updated) >= expiry }
	for batch := range slices.Chunk(m.matching(idle), tombstonesPerBatch) {
		entry := coordinator.Entry{Done: func(_ time.Time, err error) {
			for _, t := range batch {
				if t.storing = false; err == nil {
					delete(m.ids, t.id)
				}
			}
		}}
		for _, t := range batch {
			t.storing = true
			entry.Records = append(entry.Records, coordinator.Record{Key: coordrecord.TransactionKey(t.id)})
		}
		m.shard.Append(now, entry)
	}
}
