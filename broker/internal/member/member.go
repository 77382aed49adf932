// Package member keeps a broker's place in ZooKeeper: its identity, its
// registration, and the news that it takes from there and leaves there.
//
// Sessions come and go. When one expires the broker keeps its roles, gets a new
// session and registers again. The controller sees the higher broker epoch,
// and treats that as a failure followed by a start.
package member

import (
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/metadata"
	"klamm/broker/internal/settings"
	"klamm/internal/wakeup"
	"klamm/kafka"
	"klamm/zkstore"
)

const (
	retryDelay = 250 * time.Millisecond
	// noticeLifetime is how long a change notice stays for every broker to see.
	noticeLifetime = 15 * time.Minute
)

// Member is the step function of one broker's membership. Attach and Step
// belong to one goroutine; the other methods are for any.
type Member struct {
	clusterID string
	settings  *settings.Live
	cluster   *metadata.Cache
	logger    *zap.Logger
	wake      chan struct{}

	store       atomic.Pointer[zkstore.Store]
	epoch       atomic.Int64
	diskUnheard atomic.Bool // A failed disk is yet to be reported.
	lossUnheard atomic.Bool // A possible loss of records is yet to be declared.
	registered  atomic.Bool // In the latest session.
	away        atomic.Bool // It must not register.
	heardAt     time.Time   // When CutOff last found a connection to ZooKeeper.

	self        kafka.Broker
	mirrors     []*keptMirror
	began       time.Time // Zero once the first step has been taken.
	purgeAt     time.Time
	lastFailure string
}

// New returns a member that has a session but has not registered.
func New(now time.Time, store *zkstore.Store, clusterID string, live *settings.Live, cluster *metadata.Cache, logger *zap.Logger) *Member {
	m := &Member{clusterID: clusterID, settings: live, cluster: cluster, logger: logger, began: now, wake: make(chan struct{}, 1)}
	m.epoch.Store(int64(kafka.NoBrokerEpoch))
	m.store.Store(store)
	return m
}

// Store returns the latest session, which may have expired.
func (m *Member) Store() *zkstore.Store { return m.store.Load() }

// Epoch returns the epoch of the latest registration.
func (m *Member) Epoch() kafka.BrokerEpoch { return kafka.BrokerEpoch(m.epoch.Load()) }

// Wake is signalled when Step has work.
func (m *Member) Wake() <-chan struct{} { return m.wake }

func (m *Member) mark(work *atomic.Bool) {
	work.Store(true)
	m.Poke()
}

// Poke signals Wake.
func (m *Member) Poke() {
	wakeup.Signal(m.wake)
}

// Register makes the first registration. Unlike the later ones it is not
// retried, since its failure should stop the broker from starting.
func (m *Member) Register(now time.Time, self kafka.Broker) error {
	m.self = self
	return m.register(now)
}

func (m *Member) register(now time.Time) error {
	epoch, err := m.Store().Register(m.self, now)
	if err != nil {
		return err
	}
	m.epoch.Store(int64(epoch))
	m.registered.Store(true)
	m.logger.Info("Registered in ZooKeeper", zap.Int64("brokerEpoch", int64(epoch)), zap.Stringers("endpoints", m.self.Endpoints))
	return nil
}

// Attach replaces a session that has expired.
func (m *Member) Attach(store *zkstore.Store) {
	m.registered.Store(false)
	m.store.Store(store)
	for _, mirror := range m.mirrors {
		mirror.watching = false
	}
}

// Registered reports whether the broker is registered in the latest session.
func (m *Member) Registered() bool { return m.registered.Load() }

// Step does what is due in the session, and returns when to step again.
func (m *Member) Step(now time.Time) (again time.Time) {
	var err error
	if m.away.Load() {
		again, err = now.Add(retryDelay), errors.Join(m.declareUnheardLoss(), m.followGuards())
	} else {
		err = m.step(now)
		again = m.purgeAt
	}
	if err == nil {
		m.lastFailure = ""
		return again
	}
	if err.Error() != m.lastFailure {
		m.lastFailure = err.Error()
		m.logger.Warn("A ZooKeeper operation failed; trying again", zap.Error(err))
	}
	return now.Add(retryDelay)
}

func (m *Member) step(now time.Time) error {
	store := m.Store()
	if err := m.declareUnheardLoss(); err != nil {
		return err
	}
	if !m.Registered() {
		if err := m.rejoin(now); err != nil {
			return err
		}
	}
	// Recovering the logs can take so long that notices come and go unseen.
	if !m.began.IsZero() && now.Sub(m.began) > noticeLifetime/2 {
		if err := m.reload(); err != nil {
			return err
		}
	}
	m.began = time.Time{}
	if err := ifMarked(&m.diskUnheard, func() error { return store.ReportLogDirFailure(m.self.ID) }); err != nil {
		return err
	}
	var failures error // One mirror's failure must not leave another stale.
	for _, mirror := range m.mirrors {
		failures = errors.Join(failures, m.follow(store, mirror))
	}
	if failures != nil {
		return failures
	}
	if now.Before(m.purgeAt) {
		return nil
	}
	m.purgeAt = now.Add(noticeLifetime / 3)
	return errors.Join(store.PurgeConfigChanges(now.Add(-noticeLifetime)), store.PurgeACLChanges(now.Add(-noticeLifetime)))
}

func (m *Member) rejoin(now time.Time) error {
	if err := checkCluster(m.Store(), m.settings.Broker(), m.clusterID); err != nil {
		return err
	}
	if err := m.reload(); err != nil {
		return err
	}
	// Only live brokers are told of a deletion, so this one may have missed some.
	topics, err := m.Store().TopicNames()
	if err != nil {
		return err
	}
	m.cluster.Retain(topics)
	return m.register(now)
}

// ifMarked does the work if it is marked, and leaves the mark if it fails.
func ifMarked(mark *atomic.Bool, work func() error) error {
	if !mark.Swap(false) {
		return nil
	}
	err := work()
	if err != nil {
		mark.Store(true)
	}
	return err
}
