// Package settings keeps the settings in force on one broker. They come in
// layers: server.properties, then the cluster's defaults and this broker's own
// under /config/brokers, then each topic's under /config/topics.
//
// Whoever changes a layer posts a notice that names it, and every broker reads
// that layer again.
package settings

import (
	"errors"
	"maps"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"klamm/config"
	"klamm/kafka"
	"klamm/zkstore"
)

// Live holds the settings in force.
type Live struct {
	static  *config.Broker
	self    kafka.BrokerID
	logger  *zap.Logger
	changed func(topic string)
	current atomic.Pointer[config.Broker]

	// reading keeps each read from ZooKeeper together with putting it in force,
	// so that an older value never lands on a newer one. It guards lastNotice.
	reading    sync.Mutex
	lastNotice zkstore.Sequence

	mu        sync.Mutex // Guards overrides.
	overrides map[string]map[string]string
}

// NewLive starts from the broker's file. changed is called, with no lock held
// that Broker or Topic takes, when a topic's settings change, and with an empty
// name when the broker's do.
func NewLive(static *config.Broker, self kafka.BrokerID, logger *zap.Logger, changed func(topic string)) *Live {
	l := &Live{static: static, self: self, logger: logger, changed: changed, overrides: map[string]map[string]string{}}
	l.current.Store(static)
	return l
}

// Broker returns the broker's settings.
func (l *Live) Broker() *config.Broker { return l.current.Load() }

// Topic returns a topic's settings. While they are unknown, because ZooKeeper
// does not have the topic or its znode is damaged, nothing is deleted from it:
// the default retention may be far shorter than what its owner chose.
func (l *Live) Topic(name string) *config.Topic {
	l.mu.Lock()
	overrides, known := l.overrides[name]
	l.mu.Unlock()
	broker := l.Broker()
	switch {
	case !known:
		keepAll := *broker.DefaultTopic
		keepAll.Retention, keepAll.RetentionBytes, keepAll.Compact = config.Forever, -1, false
		return &keepAll
	case len(overrides) == 0:
		return broker.DefaultTopic
	}
	topic, _ := broker.StoredTopic(overrides) // setTopic has logged the warnings.
	return topic
}

// Overrides returns the settings that a topic has of its own, as they are
// stored. The map must not be changed.
func (l *Live) Overrides(topic string) map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.overrides[topic]
}

// Knows reports whether a topic's settings have been read.
func (l *Live) Knows(topic string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, known := l.overrides[topic]
	return known
}

// Load reads every layer. A new ZooKeeper session starts with it, since notices
// may have been purged while there was none.
func (l *Live) Load(store *zkstore.Store) error {
	l.reading.Lock()
	defer l.reading.Unlock()
	// The notices come first: a change that lands during the load is then read
	// again by Follow, and never missed.
	notices, err := store.ConfigChanges(zkstore.NoSequence)
	if err != nil {
		return err
	}
	topics, err := store.TopicNames()
	if err != nil {
		return err
	}
	if err := errors.Join(l.readBroker(store), l.readTopics(store, topics)); err != nil {
		return err
	}
	l.lastNotice = notices.Last
	return nil
}

// Watch has changed called when Follow has work.
func (l *Live) Watch(store *zkstore.Store, changed func()) error {
	_, err := store.WatchConfigChanges(changed)
	return err
}

// Follow reads the layers that new notices name.
func (l *Live) Follow(store *zkstore.Store) error {
	l.reading.Lock()
	defer l.reading.Unlock()
	notices, err := store.ConfigChanges(l.lastNotice)
	if err != nil {
		return err
	}
	l.report(notices.Skipped...)
	var topics []string
	for _, entity := range notices.Items {
		if entity.Type == zkstore.EntityTopics {
			topics = append(topics, entity.Name)
		}
	}
	if slices.Contains(notices.Items, zkstore.DefaultBrokerEntity()) || slices.Contains(notices.Items, zkstore.BrokerEntity(l.self)) {
		err = l.readBroker(store)
	}
	if err := errors.Join(err, l.readTopics(store, topics)); err != nil {
		return err
	}
	l.lastNotice = notices.Last
	return nil
}

// ReadTopics reads the settings of topics that this broker is about to host.
// Creating a topic posts no notice, so a read that came too early would leave the
// defaults in force for good.
func (l *Live) ReadTopics(store *zkstore.Store, topics []string) error {
	if err := store.CatchUp(); err != nil {
		return err
	}
	l.reading.Lock()
	defer l.reading.Unlock()
	return l.readTopics(store, topics)
}

// Forget drops what was read for a topic that has been deleted.
func (l *Live) Forget(topic string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.overrides, topic)
}

func (l *Live) readBroker(store *zkstore.Store) error {
	var layers [2]map[string]string
	for i, entity := range []zkstore.Entity{zkstore.DefaultBrokerEntity(), zkstore.BrokerEntity(l.self)} {
		var err error
		layers[i], err = store.Config(entity)
		if bad, damaged := errors.AsType[*zkstore.BadNodeError](err); damaged {
			l.report(bad)
			return nil // What is in force stays.
		} else if err != nil {
			return err
		}
	}
	broker, warnings := l.static.WithDynamic(layers[0], layers[1])
	for _, warning := range warnings {
		l.logger.Warn("A broker setting in ZooKeeper is not in force", zap.Stringer("cause", warning))
	}
	l.current.Store(broker)
	l.changed("")
	return nil
}

func (l *Live) readTopics(store *zkstore.Store, topics []string) error {
	topics = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(topics))), func(name string) bool {
		return kafka.CheckTopicName(name) != nil
	})
	found, damaged, err := store.ConfigsOf(zkstore.EntityTopics, topics)
	if err != nil {
		return err
	}
	l.report(damaged...)
	for _, name := range topics {
		overrides, hasZnode := found[name]
		if !hasZnode && slices.ContainsFunc(damaged, func(bad *zkstore.BadNodeError) bool { return path.Base(bad.Path) == name }) {
			continue
		}
		l.setTopic(name, overrides)
	}
	return nil
}

func (l *Live) setTopic(name string, overrides map[string]string) {
	l.mu.Lock()
	old, known := l.overrides[name]
	l.overrides[name] = overrides
	l.mu.Unlock()
	if known && maps.Equal(old, overrides) {
		return
	}
	_, warnings := l.Broker().StoredTopic(overrides)
	for _, warning := range warnings {
		l.logger.Warn("A topic setting in ZooKeeper is not in force", zap.String("topic", name), zap.Stringer("cause", warning))
	}
	l.changed(name)
}

func (l *Live) report(damaged ...*zkstore.BadNodeError) {
	for _, bad := range damaged {
		l.logger.Error("Skipped a znode", zap.Error(bad))
	}
}
