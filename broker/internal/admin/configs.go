package admin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"klamm/config"
	"klamm/kafka"
	"klamm/zkstore"
)

// Edit turns the settings that are stored for something into those to store.
type Edit func(stored map[string]string) (map[string]string, error)

// TopicConfig returns a topic's overrides. It asks ZooKeeper, so that a client
// sees its own change through whichever broker it asks.
func (a *Admin) TopicConfig(ctx context.Context, topic string) (map[string]string, error) {
	return ask(ctx, a, func(store *zkstore.Store) (map[string]string, error) {
		if err := a.checkExists(store, topic); err != nil {
			return nil, err
		}
		return store.Config(zkstore.TopicEntity(topic))
	})
}

func (a *Admin) checkExists(store *zkstore.Store, topic string) error {
	if a.Cluster.Current().Topic(topic) != nil {
		return nil
	}
	_, err := store.Topic(topic) // The news of a new topic may not be here yet.
	return asUnknownTopic(topic, err)
}

func asUnknownTopic(topic string, err error) error {
	if errors.Is(err, zkstore.ErrNoNode) {
		return kafka.Errorf(kafka.UnknownTopicOrPartition, "topic %q does not exist", topic)
	}
	return err
}

// AlterTopicConfig changes a topic's overrides.
func (a *Admin) AlterTopicConfig(ctx context.Context, topic string, edit Edit, validateOnly bool) error {
	return a.do(ctx, func(store *zkstore.Store) error {
		if err := a.checkExists(store, topic); err != nil {
			return err
		}
		broker := a.Settings.Broker()
		var before *config.Topic
		noting := func(stored map[string]string) (map[string]string, error) {
			before, _ = broker.StoredTopic(stored)
			return edit(stored)
		}
		check := func(overrides map[string]string) error {
			after, err := broker.Topic(overrides)
			if err != nil {
				return err
			}
			return checkTiering(store, topic, before.Tiering, after.Tiering)
		}
		return asUnknownTopic(topic, a.alter(store, zkstore.TopicEntity(topic), noting, check, validateOnly))
	})
}

// AlterBrokerConfig changes this broker's own live settings or, with forAll,
// the defaults of every broker.
func (a *Admin) AlterBrokerConfig(ctx context.Context, forAll bool, edit Edit, validateOnly bool) error {
	entity, check := zkstore.BrokerEntity(a.Self), a.Settings.Broker().CheckThisBroker
	if forAll {
		entity, check = zkstore.DefaultBrokerEntity(), a.Settings.Broker().CheckClusterDefault
	} else {
		edit = a.securing(edit)
	}
	return a.do(ctx, func(store *zkstore.Store) error { return a.alter(store, entity, edit, check, validateOnly) })
}

// alter stores only what passes check, and returns once it is in force here.
func (a *Admin) alter(store *zkstore.Store, entity zkstore.Entity, edit Edit, check func(map[string]string) error, validateOnly bool) error {
	apply := func(stored map[string]string) error {
		next, err := edit(maps.Clone(stored))
		if err != nil {
			return err
		}
		clear(stored)
		maps.Copy(stored, next)
		return check(stored)
	}
	if validateOnly {
		stored, err := store.Config(entity)
		if err != nil {
			return err
		}
		return apply(stored)
	}
	if err := store.UpdateConfig(entity, apply); err != nil {
		return err
	}
	return a.Settings.Follow(store)
}

// securing wraps an edit of this broker's own settings. It encrypts new
// passwords, and refuses what would leave a listener unable to authenticate.
func (a *Admin) securing(edit Edit) Edit {
	return func(stored map[string]string) (map[string]string, error) {
		settings := a.Settings.Broker()
		next, err := edit(maps.Clone(stored))
		if err == nil {
			err = settings.Seal(stored, next)
		}
		if err != nil || a.Listeners == nil || !concernsListeners(stored) && !concernsListeners(next) {
			return next, err
		}
		if err := a.Listeners.Check(settings.WithOwn(next)); err != nil {
			return nil, kafka.Errorf(kafka.InvalidConfig, "%w", err)
		}
		return next, nil
	}
}

func concernsListeners(settings map[string]string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(settings)), func(name string) bool { return strings.HasPrefix(name, "listener.name.") })
}
