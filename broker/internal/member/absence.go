package member

import (
	"time"

	"go.uber.org/zap"
)

// The methods here belong to one goroutine, which need not be Step's.

// CutOff reports whether the controller may have given this broker up: its
// registration has ended, or ZooKeeper has been silent for a session timeout. Only
// a server can say that a session has expired, so the broker must count for itself.
func (m *Member) CutOff(now time.Time) bool {
	store := m.Store()
	select {
	case <-store.Expired():
		return true
	default:
	}
	if store.Connected() || m.heardAt.IsZero() {
		m.heardAt = now
	}
	return !m.registered.Load() || now.Sub(m.heardAt) >= m.settings.Broker().ZooKeeperSessionTimeout
}

// StayAwayFor keeps the broker out of the cluster for as long as it is given a
// log directory that hangs. Ending the session is the one way to hand over that
// needs nothing more of this broker, whose replicas may be stuck with their locks
// held. Any controller understands it, and it is undone by registering again.
func (m *Member) StayAwayFor(hungDir string) {
	switch {
	case hungDir == "":
		if m.away.Swap(false) {
			m.logger.Info("The disk answers again; rejoining the cluster")
		}
	case len(m.cluster.Current().Brokers) > 1: // Otherwise nobody could take over.
		if !m.away.Swap(true) {
			m.logger.Error("A disk hangs; leaving the cluster until it answers, so that other brokers take over", zap.String("dir", hungDir))
		}
		if m.registered.Load() {
			m.Store().Close()
		}
	}
}
