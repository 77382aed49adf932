// Package tier keeps the older segments of tiered topics in an object store.
//
// A partition's leader uploads a segment and a new manifest, and then swaps a
// pointer in ZooKeeper. These rules keep the only copy safe:
//
//   - An object is written once, under a name that no other attempt has and that
//     carries the writer's leader epoch.
//   - A pointer is swapped only together with a check that the partition is
//     still in that epoch, so a deposed leader can leave only litter.
//   - What a pointer has recorded is final. A replica leads only after comparing
//     its log with the pointer, and takes the store's version if they differ.
//   - A replica deletes a local segment only after it has itself read the
//     manifest that covers it.
//   - A leader deletes only objects of its own epoch or an earlier one, that a
//     pointer which it has itself written does not need.
//
// Manager and Cache are step functions. They hand all that waits for the store
// to Options.Spawn, so the simulation runs the same code as the broker.
package tier

import (
	"context"
	"encoding/hex"
	"io"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/metadata"
	"klamm/broker/internal/replica"
	"klamm/broker/internal/tier/objects"
	"klamm/config"
	"klamm/internal/wakeup"
	"klamm/kafka"
	"klamm/zkstore"
)

const (
	// sweepRounds is how many task intervals lie between two listings of a folder.
	sweepRounds = 120
	// swapsPerStep bounds how long an election waits behind the work of other partitions.
	swapsPerStep = 16
	// rereadDelay spaces out reads of ZooKeeper that failed or were stale.
	rereadDelay = 100 * time.Millisecond
)

// Options are what tiering needs from the rest of the broker.
type Options struct {
	Self      kafka.BrokerID
	ClusterID string
	Objects   objects.Store
	// Spawn runs work beside the steps, with a context that ends with the broker.
	Spawn     func(work func(context.Context))
	ZooKeeper func() *zkstore.Store
	Hosted    func() []*replica.Partition
	Cluster   *metadata.Cache
	Config    func() *config.Broker
	Logger    *zap.Logger
	Now       func() time.Time
	Random    io.Reader
}

// Manager moves the segments of this broker's replicas to and from the store.
type Manager struct {
	*Reader
	options Options
	bucket  *bucket
	wake    chan struct{}
	retrack atomic.Bool
	totals  atomic.Pointer[Stats]
	errors  atomic.Uint64

	// The rest belongs to Step.
	lookups, transfers pool // Apart, so that no election waits behind an upload.
	roundAt            time.Time
	swaps              int // In this step.
	partitions         []*partition
	tieredTopics       map[kafka.TopicID]bool
	// strangers are the live brokers that could not follow a tiered partition.
	strangers []string
	deleted   map[kafka.TopicID]*deletedTopic
}

// New returns a manager that has contacted nothing yet.
func New(options Options) *Manager {
	m := &Manager{options: options, wake: make(chan struct{}, 1), deleted: map[kafka.TopicID]*deletedTopic{}}
	m.bucket = &bucket{store: options.Objects, cluster: options.ClusterID}
	m.bucket.up.rate = func() int64 { return m.settings().UploadRate }
	m.bucket.down.rate = func() int64 { return m.settings().DownloadRate }
	m.lookups, m.transfers = pool{spawn: options.Spawn, wake: m.wake}, pool{spawn: options.Spawn, wake: m.wake}
	m.Reader = newReader(&m.options)
	m.totals.Store(new(Stats))
	return m
}

func (m *Manager) settings() *config.Tiering { return &m.options.Config().Tiering }

// Load implements member.Mirror: the broker announces tiering before it registers.
func (*Manager) Load(store *zkstore.Store) error { return store.AnnounceTiering() }

// Watch implements member.Mirror.
func (*Manager) Watch(store *zkstore.Store, changed func()) error {
	_, err := store.WatchBrokers(changed)
	return err
}

// Follow implements member.Mirror, for a broker that has come or gone.
func (m *Manager) Follow(*zkstore.Store) error {
	m.Changed()
	return nil
}

// Changed says that replicas, their roles or their settings may have changed.
func (m *Manager) Changed() {
	m.retrack.Store(true)
	m.Attend()
}

// Attend implements replica.Archive.
func (m *Manager) Attend() { wakeup.Signal(m.wake) }

// Wake implements node.Stepper.
func (m *Manager) Wake() <-chan struct{} { return m.wake }

// Step implements node.Stepper. It waits for ZooKeeper, and never for the store.
func (m *Manager) Step(now time.Time) (again time.Time) {
	m.lookups.finish(now)
	m.transfers.finish(now)
	if err := m.survey(now); err != nil {
		m.options.Logger.Debug("Cannot read ZooKeeper", zap.Error(err)) // The session's keeper reports that.
		return now.Add(rereadDelay)
	}
	again, m.swaps = m.roundAt, 0
	for _, p := range m.partitions {
		if p.standing.Elected { // Producers are waiting for these.
			p.step(now)
		}
	}
	totals := Stats{Paused: len(m.strangers) > 0}
	for _, p := range m.partitions {
		if m.swaps < swapsPerStep {
			again = wakeup.Earliest(again, p.step(now))
		} else {
			again = now
		}
		p.count(&totals)
	}
	m.totals.Store(&totals)
	m.lookups.start(m.settings().Copiers)
	m.transfers.start(m.settings().Copiers)
	return again
}

func (m *Manager) unique() (string, error) {
	var bits [8]byte
	_, err := io.ReadFull(m.options.Random, bits[:])
	return hex.EncodeToString(bits[:]), err
}
