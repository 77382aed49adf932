package member

import (
	"go.uber.org/zap"

	"klamm/kafka"
)

// DiskFailed has the controller told that a log directory has gone offline.
func (m *Member) DiskFailed() { m.mark(&m.diskUnheard) }

// DiskLost is DiskFailed for a directory that may have dropped unsynced writes,
// which its next start could not tell.
func (m *Member) DiskLost() {
	m.lossUnheard.Store(true)
	m.DiskFailed()
}

// declareUnheardLoss is due even while the broker stays away. A disk that hangs
// often fails next, and if it was the last one the broker ends without returning.
func (m *Member) declareUnheardLoss() error {
	return ifMarked(&m.lossUnheard, func() error { return m.Store().DeclareLoss(m.self.ID) })
}

// DeclareLoss tells the controller that the logs may hold less than they did, so
// that this broker's place in an ISR proves nothing. It comes before Register.
func (m *Member) DeclareLoss(self kafka.BrokerID, reason error) error {
	if topics, err := m.Store().TopicNames(); err != nil || len(topics) == 0 {
		return err // A new cluster has nothing to lose.
	}
	m.logger.Info("The logs may hold less than they did, so this broker leads only where no replica has more", zap.NamedError("reason", reason))
	return m.Store().DeclareLoss(self)
}
