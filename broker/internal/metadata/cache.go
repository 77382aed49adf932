package metadata

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// leaderWhileDeleting is how UpdateMetadata says that a partition is gone.
const leaderWhileDeleting = -2

// Cache holds the newest Cluster.
type Cache struct {
	updating sync.Mutex
	current  atomic.Pointer[Cluster]
}

// NewCache returns a cache that knows no brokers and no topics.
func NewCache() *Cache {
	c := &Cache{}
	c.current.Store(&Cluster{
		Controller: kafka.NoBroker,
		topics:     map[string]*Topic{},
		names:      map[kafka.TopicID]string{},
		superseded: make(chan struct{}),
	})
	return c
}

// Current returns the newest Cluster.
func (c *Cache) Current() *Cluster { return c.current.Load() }

// Await waits until holds is true of the cluster or ctx ends, and returns the
// last cluster that it saw.
func (c *Cache) Await(ctx context.Context, holds func(*Cluster) bool) *Cluster {
	for {
		cluster := c.Current()
		if holds(cluster) {
			return cluster
		}
		select {
		case <-cluster.superseded:
		case <-ctx.Done():
			return cluster
		}
	}
}

// Update replaces the list of brokers and merges in the partitions named. It
// returns the topics that the request deletes.
func (c *Cache) Update(request *kmsg.UpdateMetadataRequest) (deleted map[string]bool) {
	deleted = map[string]bool{}
	changes := topicChanges(request)
	c.publish(len(changes) > 0, func(next *Cluster) {
		next.Controller, next.Brokers = kafka.BrokerID(request.ControllerID), liveBrokers(request)
		for _, change := range changes {
			if next.merge(change); next.topics[change.Topic] == nil && len(change.PartitionStates) > 0 {
				deleted[change.Topic] = true
			}
		}
	})
	return deleted
}

// Retain drops every topic that is not in a sorted list.
func (c *Cache) Retain(sorted []string) {
	c.publish(true, func(next *Cluster) {
		for name, topic := range next.topics {
			if _, listed := slices.BinarySearch(sorted, name); !listed {
				delete(next.topics, name)
				delete(next.names, topic.ID)
			}
		}
	})
}

// publish puts an edited copy in the current Cluster's place.
func (c *Cache) publish(editsTopics bool, edit func(next *Cluster)) {
	c.updating.Lock()
	defer c.updating.Unlock()
	old := c.Current()
	next := *old
	next.superseded = make(chan struct{})
	if editsTopics {
		next.topics, next.names = maps.Clone(old.topics), maps.Clone(old.names)
	}
	edit(&next)
	c.current.Store(&next)
	close(old.superseded)
}

func liveBrokers(request *kmsg.UpdateMetadataRequest) []kafka.Broker {
	brokers := make([]kafka.Broker, len(request.LiveBrokers))
	for i, live := range request.LiveBrokers {
		broker := kafka.Broker{ID: kafka.BrokerID(live.ID)}
		if live.Rack != nil {
			broker.Rack = *live.Rack
		}
		if request.Version == 0 {
			live.Endpoints = []kmsg.UpdateMetadataRequestLiveBrokerEndpoint{{Host: live.Host, Port: live.Port}}
		}
		for _, e := range live.Endpoints {
			protocol := kafka.SecurityProtocol(e.SecurityProtocol)
			// Before v3, a listener goes by the name of its protocol.
			name := kafka.ListenerName(cmp.Or(e.ListenerName, protocol.String()))
			broker.Endpoints = append(broker.Endpoints,
				kafka.Endpoint{Listener: name, Protocol: protocol, Host: e.Host, Port: e.Port})
		}
		brokers[i] = broker
	}
	slices.SortFunc(brokers, func(a, b kafka.Broker) int { return cmp.Compare(a.ID, b.ID) })
	return brokers
}

// topicChanges gives the request's partitions grouped by topic, as v5 has them.
func topicChanges(request *kmsg.UpdateMetadataRequest) []kmsg.UpdateMetadataRequestTopicState {
	changes := request.TopicStates
	for _, state := range request.PartitionStates {
		if len(changes) == 0 || changes[len(changes)-1].Topic != state.Topic {
			changes = append(changes, kmsg.UpdateMetadataRequestTopicState{Topic: state.Topic})
		}
		last := &changes[len(changes)-1]
		last.PartitionStates = append(last.PartitionStates, state)
	}
	return changes
}

// merge changes a Cluster that has not been published yet.
func (c *Cluster) merge(change kmsg.UpdateMetadataRequestTopicState) {
	topic := &Topic{Name: change.Topic, ID: change.TopicID}
	changed := make(map[kafka.PartitionID]bool, len(change.PartitionStates))
	for _, state := range slices.Backward(change.PartitionStates) {
		id := kafka.PartitionID(state.Partition)
		if !changed[id] && state.Leader != leaderWhileDeleting {
			topic.Partitions = append(topic.Partitions, Partition{
				ID:              id,
				Leader:          kafka.BrokerID(state.Leader),
				LeaderEpoch:     kafka.LeaderEpoch(state.LeaderEpoch),
				Replicas:        kafka.BrokerIDs(state.Replicas),
				ISR:             kafka.BrokerIDs(state.ISR),
				OfflineReplicas: kafka.BrokerIDs(state.OfflineReplicas),
			})
		}
		changed[id] = true
	}
	if old := c.topics[topic.Name]; old != nil {
		delete(c.names, old.ID)
		// Under another id, the old partitions belong to a deleted topic.
		sameTopic := old.ID == topic.ID || old.ID.IsZero() || topic.ID.IsZero()
		for _, partition := range old.Partitions {
			if sameTopic && !changed[partition.ID] {
				topic.Partitions = append(topic.Partitions, partition)
			}
		}
	}
	if len(topic.Partitions) == 0 {
		delete(c.topics, topic.Name)
		return
	}
	slices.SortFunc(topic.Partitions, func(a, b Partition) int { return cmp.Compare(a.ID, b.ID) })
	c.topics[topic.Name] = topic
	if !topic.ID.IsZero() {
		c.names[topic.ID] = topic.Name
	}
}
