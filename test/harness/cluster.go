package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
	"klamm/test/harness/zktest"
	"klamm/test/internal/proc"
)

// Cluster is some brokers under one chroot.
type Cluster struct {
	ZooKeeper *zktest.Server
	Connect   string            // The value of zookeeper.connect.
	Settings  map[string]string // For the brokers that are added from now on.
	Brokers   []*Broker         // Each at the index of its id.
	// ClientOptions are for every client, and for the brokers that are added from now on.
	ClientOptions []kgo.Opt
	KafkaOpts     []string // For those brokers too.

	protocol kafka.SecurityProtocol // See Secure.
}

// NewCluster returns a cluster without brokers. Its settings shorten the waits
// that would otherwise be most of a test's time; those given come on top.
func NewCluster(zooKeeper *zktest.Server, settings map[string]string) *Cluster {
	c := &Cluster{ZooKeeper: zooKeeper, Connect: zooKeeper.Chroot(), Settings: map[string]string{
		"zookeeper.session.timeout.ms":         "6000",
		"zookeeper.connection.timeout.ms":      "30000",
		"replica.fetch.backoff.ms":             "100",
		"controlled.shutdown.retry.backoff.ms": "100",
		"log.cleaner.dedupe.buffer.size":       "2097152",
		"offsets.topic.num.partitions":         "4",
		"group.initial.rebalance.delay.ms":     "0",
	}}
	maps.Copy(c.Settings, settings)
	return c
}

// StartCluster starts a ZooKeeper and brokers 0, 1, ... of the given kinds.
func StartCluster(t T, settings map[string]string, kinds ...Kind) *Cluster {
	t.Helper()
	c := NewCluster(zktest.Start(t), settings)
	c.Start(t, kinds...)
	return c
}

// Add makes the next broker, without starting it.
func (c *Cluster) Add(t T) *Broker {
	t.Helper()
	id := kafka.BrokerID(len(c.Brokers))
	b := newBroker(t, fmt.Sprintf("broker %d", id))
	b.ID, b.Settings = id, map[string]string{
		"broker.id": fmt.Sprint(id), "zookeeper.connect": c.Connect,
		"listeners": c.protocol.String() + "://" + b.Addr, "log.dirs": b.Dir,
	}
	maps.Copy(b.Settings, c.Settings)
	b.ClientOptions, b.KafkaOpts = c.ClientOptions, c.KafkaOpts
	c.Brokers = append(c.Brokers, b)
	return b
}

// Start adds a broker of each kind, starts them all at once, and waits until
// every running broker knows them.
func (c *Cluster) Start(t T, kinds ...Kind) {
	t.Helper()
	for _, kind := range kinds {
		c.Add(t).Launch(t, kind)
	}
	c.AwaitBrokers(t)
}

// AwaitBrokers waits until every running broker knows all the others.
func (c *Cluster) AwaitBrokers(t T) {
	t.Helper()
	for _, b := range c.running() {
		b.AwaitReady(t)
	}
	c.awaitAll(t, "the brokers to know each other", nil, func(metadata *kmsg.MetadataResponse) error {
		for _, b := range c.running() {
			if !b.listedIn(metadata) {
				return fmt.Errorf("broker %d is not listed", b.ID)
			}
		}
		return nil
	})
}

// AwaitGone waits until the cluster has noticed that b is dead or paused, which
// it does when b's session expires. Another broker must be running.
func (c *Cluster) AwaitGone(t T, b *Broker) {
	t.Helper()
	c.awaitAll(t, fmt.Sprintf("broker %d to be missed", b.ID), nil, func(metadata *kmsg.MetadataResponse) error {
		if b.listedIn(metadata) {
			return errors.New("it is still listed")
		}
		return nil
	})
}

// running leaves out paused brokers, which cannot answer.
func (c *Cluster) running() []*Broker {
	return slices.DeleteFunc(slices.Clone(c.Brokers), func(b *Broker) bool { return !b.Running() || b.Paused() })
}

// awaitAll waits until check passes on the metadata of every running broker.
func (c *Cluster) awaitAll(t T, what string, topics []string, check func(*kmsg.MetadataResponse) error) {
	t.Helper()
	Eventually(t, what, func() error {
		running := c.running()
		require.NotEmpty(t, running, "no broker is running")
		for _, b := range running {
			metadata, err := b.Metadata(topics...)
			if err == nil {
				err = check(metadata)
			}
			if err != nil {
				return fmt.Errorf("at broker %d: %w", b.ID, err)
			}
		}
		return nil
	})
}

// Controller waits until a running broker is the controller, and returns it.
func (c *Cluster) Controller(t T) (controller *Broker) {
	t.Helper()
	Eventually(t, "a controller", func() error {
		ids := map[int32]bool{}
		c.awaitAll(t, "metadata", nil, func(metadata *kmsg.MetadataResponse) error {
			ids[metadata.ControllerID] = true
			return nil
		})
		for _, b := range c.running() {
			if controller = b; len(ids) == 1 && ids[int32(b.ID)] {
				return nil
			}
		}
		return fmt.Errorf("the brokers name %v", slices.Collect(maps.Keys(ids)))
	})
	return controller
}

// Partition is a partition as Metadata describes it.
type Partition = kmsg.MetadataResponseTopicPartition

// AwaitPartitions waits until every running broker describes each partition of
// the topic so that ok holds, and returns them in order.
func (c *Cluster) AwaitPartitions(t T, topic, what string, ok func(Partition) bool) (partitions []Partition) {
	t.Helper()
	c.awaitAll(t, topic+" to have "+what, []string{topic}, func(metadata *kmsg.MetadataResponse) error {
		if err := kerr.ErrorForCode(metadata.Topics[0].ErrorCode); err != nil {
			return err
		}
		partitions = metadata.Topics[0].Partitions
		for _, p := range partitions {
			if !ok(p) {
				return fmt.Errorf("partition %d has leader %d, replicas %v and ISR %v", p.Partition, p.Leader, p.Replicas, p.ISR)
			}
		}
		return nil
	})
	slices.SortFunc(partitions, func(a, b Partition) int { return int(a.Partition - b.Partition) })
	return partitions
}

// AwaitInSync waits until each partition of the topic has a leader and a full ISR.
func (c *Cluster) AwaitInSync(t T, topic string) []Partition {
	t.Helper()
	return c.AwaitPartitions(t, topic, "all replicas in sync", func(p Partition) bool {
		return p.Leader >= 0 && len(p.ISR) == len(p.Replicas)
	})
}

// CreateTopic creates a topic with a partition for each list of replicas, and
// waits until it is ready.
func (c *Cluster) CreateTopic(t T, name string, settings map[string]string, replicas ...[]int32) {
	t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for partition, ids := range replicas {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(partition), Replicas: ids})
	}
	for key, value := range settings {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(Context(t), c.Client(t))
	require.NoError(t, err)
	require.NoError(t, kerr.ErrorForCode(response.Topics[0].ErrorCode), "creating %s", name)
	c.AwaitInSync(t, name)
}

// Bootstrap lists the running brokers, as --bootstrap-server takes them.
func (c *Cluster) Bootstrap() string {
	var addresses []string
	for _, b := range c.running() {
		addresses = append(addresses, b.Addr)
	}
	return strings.Join(addresses, ",")
}

// Client returns a franz-go client that is quick to retry, and that t's end closes.
func (c *Cluster) Client(t T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(c.Options(options...)...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// Options are those of Client, for a test that makes its clients itself.
func (c *Cluster) Options(more ...kgo.Opt) []kgo.Opt {
	return slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(strings.Split(c.Bootstrap(), ",")...),
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
	}, c.ClientOptions, more)
}

// Admin is Client for administration.
func (c *Cluster) Admin(t T) *kadm.Client { return kadm.NewClient(c.Client(t)) }

// Context bounds one step of a test, so that a hang fails with the brokers' logs.
func Context(t T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), proc.Patience)
	t.Cleanup(cancel)
	return ctx
}
