package admin

import (
	"context"
	"errors"
	"fmt"

	"klamm/config"
	"klamm/controller"
	"klamm/kafka"
	"klamm/zkstore"
)

// BrokerDefault asks for num.partitions or default.replication.factor.
const BrokerDefault = -1

// NewTopic is a topic to create.
type NewTopic = controller.NewTopic

// AutoCreate creates a topic that a client has asked for, unless it exists. An
// internal topic gets its coordinator's settings, and any other the defaults.
func (a *Admin) AutoCreate(ctx context.Context, name string) error {
	topic := NewTopic{Name: name, Partitions: BrokerDefault, ReplicationFactor: BrokerDefault}
	if internal, ok := internalTopic(a.Settings.Broker(), name); ok {
		topic.Partitions, topic.ReplicationFactor, topic.Configs = internal.Partitions, internal.ReplicationFactor, internal.Overrides
	}
	_, err := a.CreateTopic(ctx, topic, false)
	if err == nil || errors.Is(err, kafka.TopicAlreadyExists) || errors.Is(err, kafka.RequestTimedOut) {
		return nil // The client asks again, and by then it is there.
	}
	return fmt.Errorf("cannot create %s: %w", name, err)
}

// internalTopic returns how to create a coordinator's topic, if name is one.
func internalTopic(broker *config.Broker, name string) (config.InternalTopic, bool) {
	if name == kafka.TransactionsTopic {
		return broker.Transactions.Topic, true
	}
	return broker.Groups.Topic, name == kafka.OffsetsTopic
}

// CreatedTopic says where a new topic's partitions were placed.
type CreatedTopic struct {
	ID       kafka.TopicID
	Replicas [][]kafka.BrokerID // By partition.
}

func (a *Admin) topics(store *zkstore.Store, validateOnly bool) controller.Admin {
	return controller.Admin{Store: store, Brokers: a.Cluster.Current().Brokers, Random: a.Random, ValidateOnly: validateOnly}
}

// CreateTopic writes a topic's znodes. The controller does the rest.
func (a *Admin) CreateTopic(ctx context.Context, topic NewTopic, validateOnly bool) (CreatedTopic, error) {
	broker := a.Settings.Broker()
	settings, err := broker.Topic(topic.Configs)
	if err != nil {
		return CreatedTopic{}, err
	}
	if topic.Assignment == nil && topic.Partitions == BrokerDefault {
		topic.Partitions = broker.NumPartitions
	}
	if topic.Assignment == nil && topic.ReplicationFactor == BrokerDefault {
		topic.ReplicationFactor = broker.DefaultReplicationFactor
	}
	return ask(ctx, a, func(store *zkstore.Store) (CreatedTopic, error) {
		if err := checkTiering(store, topic.Name, config.TopicTiering{}, settings.Tiering); err != nil {
			return CreatedTopic{}, err
		}
		id, replicas, err := a.topics(store, validateOnly).CreateTopic(topic)
		return CreatedTopic{id, replicas}, err
	})
}

// AddPartitions grows a topic to total partitions. A nil assignment has them placed.
func (a *Admin) AddPartitions(ctx context.Context, topic string, total int32, assignment [][]kafka.BrokerID, validateOnly bool) error {
	return a.do(ctx, func(store *zkstore.Store) error {
		return a.topics(store, validateOnly).AddPartitions(topic, total, assignment)
	})
}

// DeleteTopic marks a topic for the controller to delete.
func (a *Admin) DeleteTopic(ctx context.Context, topic string) error {
	return a.do(ctx, func(store *zkstore.Store) error { return a.topics(store, false).DeleteTopic(topic) })
}
