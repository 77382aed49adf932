// Package replica leads and follows partitions. The controller says which role
// each has. The ISR is the set of in-sync replicas, the leader among them, and the
// high watermark is the offset below which records are committed. From there, this
// package keeps the promise behind acks=all:
//
//   - The high watermark passes a record only once every member of the ISR has
//     it, and consumers see nothing above the high watermark.
//   - The ISR changes only when the controller agrees. Until then the leader
//     waits for the members of both the old and the proposed one.
//   - A follower cuts its log back to where its leader epochs agree with the
//     leader's before it copies anything.
//
// Everything here is a step function. Nothing starts a goroutine, reads a clock
// or touches a socket, so the simulation runs the same code as the broker.
package replica

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/metadata"
	"klamm/config"
	"klamm/kafka"
	"klamm/logstore"
)

// ErrOlderConnection refuses a request whose sender has since used a newer
// connection, and so has given up on it. The connection is to be closed with no
// reply. If its client is still there, it sends the request again on a new one.
var ErrOlderConnection = errors.New("the sender has since used a newer connection, so the request may have been overtaken")

// Options are what a Manager needs from the rest of the broker.
type Options struct {
	Self    kafka.BrokerID
	Logs    *logstore.Store
	Cluster *metadata.Cache
	Logger  *zap.Logger
	// Config returns the settings now in force.
	Config func() *config.Broker
	// BrokerEpoch returns the epoch of this broker's latest registration.
	BrokerEpoch func() kafka.BrokerEpoch
	// Random draws fetch session ids. The manager is its only user.
	Random *rand.Rand
	// DriveFetcher is called once for each leader, when this broker first
	// follows it. It must not wait for the fetcher.
	DriveFetcher func(leader kafka.BrokerID, fetcher *Fetcher)
	// RolesChanged is called after replicas may have changed roles. It must not block.
	RolesChanged func()
	// Ailing asks for a call of ReviewFitness. It must not block.
	Ailing func()
	// Archive is nil if tiered storage is off.
	Archive Archive
}

type partitionTable = map[kafka.TopicPartition]*Partition

// Manager holds the replicas that this broker hosts.
type Manager struct {
	options Options
	// partitions is copied on write, so that requests find theirs without a lock.
	partitions atomic.Pointer[partitionTable]

	proposer *Proposer
	sessions sessionCache
	lagClock lagClock
	cutOff   atomic.Bool // See SetCutOff.
	fullDirs sync.Map    // Has the path of each log directory that is full.

	leaderThrottle, followerThrottle throttle
	isrShrinks, isrExpands           atomic.Uint64

	control      sync.Mutex // Orders the controller's requests, and guards the rest.
	controlledBy Sender
	fetchers     map[kafka.BrokerID]*Fetcher
	uncreated    map[kafka.TopicPartition]bool // See noteShortage.
}

// NewManager returns a manager that hosts nothing until the controller says so.
func NewManager(options Options) *Manager {
	m := &Manager{options: options, fetchers: map[kafka.BrokerID]*Fetcher{}, uncreated: map[kafka.TopicPartition]bool{}}
	m.partitions.Store(&partitionTable{})
	m.proposer = &Proposer{manager: m, wake: make(chan struct{}, 1)}
	return m
}

// Proposer returns the step function that takes ISR changes to the controller.
func (m *Manager) Proposer() *Proposer { return m.proposer }

// Partition returns a hosted replica. Otherwise the error tells the client
// whether to look for the partition elsewhere.
func (m *Manager) Partition(tp kafka.TopicPartition) (*Partition, error) {
	if p := (*m.partitions.Load())[tp]; p != nil {
		return p, nil
	}
	if _, err := m.options.Logs.Log(tp); err != nil {
		return nil, kafka.CodeOf(err)
	}
	if _, exists := m.options.Cluster.Current().Partition(tp); exists {
		return nil, kafka.NotLeaderOrFollower
	}
	return nil, kafka.UnknownTopicOrPartition
}

// hosted lists the replicas of a topic, or of all if topic is empty. The order
// is fixed, which the simulation relies on.
func (m *Manager) hosted(topic string) (found []*Partition) {
	for tp, p := range *m.partitions.Load() {
		if topic == "" || topic == tp.Topic {
			found = append(found, p)
		}
	}
	slices.SortFunc(found, byPartitionID)
	return found
}

func byPartitionID(a, b *Partition) int { return a.id.Compare(b.id) }

// Reconfigured applies changed settings, such as min.insync.replicas, to the
// replicas of a topic, or of all topics if topic is empty.
func (m *Manager) Reconfigured(now time.Time, topic string) {
	for _, p := range m.hosted(topic) {
		p.reconfigured(now)
	}
}

// Hosted lists the replicas in order.
func (m *Manager) Hosted() []*Partition { return m.hosted("") }
