package txn

import (
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/coordinator"
	"klamm/broker/internal/metadata"
	"klamm/broker/internal/peer"
	"klamm/broker/internal/replica"
	"klamm/config"
	"klamm/internal/interbroker"
	"klamm/internal/wakeup"
	"klamm/kafka"
)

// Options are what a Coordinator needs from the rest of the broker.
type Options struct {
	Self     kafka.BrokerID
	Replicas *replica.Manager
	Cluster  *metadata.Cache
	Logger   *zap.Logger
	// Config returns the settings now in force.
	Config func() *config.Broker
	// Drive is called when a caller first has business with a broker, which may
	// be this one. It must not wait for the caller.
	Drive func(to kafka.BrokerID, caller peer.Caller)
}

// Coordinator is this broker's part in transactions.
type Coordinator struct {
	*coordinator.Host[*Machine]
	options  Options
	Outcomes Outcomes
	// The two have separate connections, since markers wait for replicas.
	markers   couriers[kafka.ProducerID, *marker]
	questions couriers[string, *question]
	reviewAt  time.Time // Only Step uses it.
}

// New returns a coordinator of no ids yet.
func New(options Options) *Coordinator {
	c := &Coordinator{options: options}
	c.Host = coordinator.NewHost(coordinator.Options[*Machine]{
		Topic: kafka.TransactionsTopic, Replicas: options.Replicas, Cluster: options.Cluster, Logger: options.Logger,
		NewMachine: func(shard coordinator.Shard) *Machine { return newMachine(shard, c, &c.Outcomes, options.Logger) },
	})
	c.markers.service, c.markers.drive = markerService{c.Host}, options.Drive
	c.questions.service, c.questions.drive = questionService{}, options.Drive
	if !options.Config().Protocol.Has(interbroker.Verification) {
		c.questions.drive = func(to kafka.BrokerID, courier peer.Caller) { options.Drive(to, &probing{Caller: courier}) }
	}
	return c
}

// Step is the host's Step, and also has the partitions that this broker leads
// checked for transactions that no coordinator has ended.
func (c *Coordinator) Step(now time.Time) (again time.Time) {
	if settings := c.settings(); !now.Before(c.reviewAt) {
		c.options.Replicas.ReviewTransactions(now, settings.MaxTimeout+2*settings.TimeoutCheckInterval)
		c.reviewAt = now.Add(settings.TimeoutCheckInterval)
	}
	return wakeup.Earliest(c.Host.Step(now), c.reviewAt)
}

func (c *Coordinator) settings() *config.Transactions { return &c.options.Config().Transactions }

func (c *Coordinator) leaderOf(tp kafka.TopicPartition) (kafka.BrokerID, bool) {
	cluster := c.options.Cluster.Current()
	partition, exists := cluster.Partition(tp)
	if !exists || !cluster.IsLive(partition.Leader) {
		return kafka.NoBroker, exists
	}
	return partition.Leader, true
}

func (c *Coordinator) send(to kafka.BrokerID, m *marker) { c.markers.send(to, m) }
