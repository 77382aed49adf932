// Package metadata holds the cluster as this broker last heard it from the
// controller. It answers clients' questions; it never decides a replica's role.
//
// A Cluster is immutable and the Cache swaps it whole, so readers take no lock
// and see one consistent moment.
package metadata

import (
	"cmp"
	"maps"
	"slices"

	"klamm/kafka"
)

// Cluster is one moment of the cluster. Nothing in it may be changed.
type Cluster struct {
	Controller kafka.BrokerID // NoBroker until the first update.
	Brokers    []kafka.Broker // The live ones, by id.

	topics map[string]*Topic
	names  map[kafka.TopicID]string
	// superseded is closed when a newer Cluster takes this one's place.
	superseded chan struct{}
}

// Topic is a topic and those of its partitions that the controller announced.
type Topic struct {
	Name       string
	ID         kafka.TopicID
	Partitions []Partition // By number.
}

// Partition says where a partition lives.
type Partition struct {
	ID              kafka.PartitionID
	Leader          kafka.BrokerID
	LeaderEpoch     kafka.LeaderEpoch
	Replicas        []kafka.BrokerID
	ISR             []kafka.BrokerID
	OfflineReplicas []kafka.BrokerID
}

// Broker returns a live broker.
func (c *Cluster) Broker(id kafka.BrokerID) (kafka.Broker, bool) {
	i, found := slices.BinarySearchFunc(c.Brokers, id, func(b kafka.Broker, id kafka.BrokerID) int {
		return cmp.Compare(b.ID, id)
	})
	if !found {
		return kafka.Broker{}, false
	}
	return c.Brokers[i], true
}

// IsLive reports whether the broker is registered.
func (c *Cluster) IsLive(id kafka.BrokerID) bool {
	_, live := c.Broker(id)
	return live
}

// Endpoint returns a live broker's address on one listener. The error tells a
// broker that is down from one that lacks the listener.
func (c *Cluster) Endpoint(id kafka.BrokerID, listener kafka.ListenerName) (kafka.Endpoint, error) {
	broker, live := c.Broker(id)
	if !live {
		return kafka.Endpoint{}, kafka.Errorf(kafka.BrokerNotAvailable, "broker %d is not live", id)
	}
	endpoint, listens := broker.Endpoint(listener)
	if !listens {
		return kafka.Endpoint{}, kafka.Errorf(kafka.ListenerNotFound, "broker %d has no listener %s", id, listener)
	}
	return endpoint, nil
}

// Topic returns the topic of that name, or nil.
func (c *Cluster) Topic(name string) *Topic { return c.topics[name] }

// TopicByID returns the topic with that id, or nil.
func (c *Cluster) TopicByID(id kafka.TopicID) *Topic { return c.topics[c.names[id]] }

// TopicNames lists every topic, sorted.
func (c *Cluster) TopicNames() []string { return slices.Sorted(maps.Keys(c.topics)) }

// Partition returns a partition that the cluster has.
func (c *Cluster) Partition(tp kafka.TopicPartition) (Partition, bool) {
	if topic := c.topics[tp.Topic]; topic != nil {
		if i, found := topic.search(tp.Partition); found {
			return topic.Partitions[i], true
		}
	}
	return Partition{}, false
}

func (t *Topic) search(id kafka.PartitionID) (int, bool) {
	return slices.BinarySearchFunc(t.Partitions, id, func(p Partition, id kafka.PartitionID) int {
		return cmp.Compare(p.ID, id)
	})
}
