package admin

import (
	"strings"

	"klamm/config"
	"klamm/kafka"
	"klamm/zkstore"
)

// checkTiering judges a change of a topic's settings by what only ZooKeeper knows.
func checkTiering(store *zkstore.Store, topic string, before, after config.TopicTiering) error {
	switch {
	case after.Enabled && kafka.IsInternalTopic(topic):
		return kafka.Errorf(kafka.InvalidConfig, "remote.storage.enable: a coordinator needs all of %s on its own disk", topic)
	case after.Enabled && !before.Enabled:
		strangers, err := store.BrokersWithoutTiering()
		if len(strangers) > 0 {
			return kafka.Errorf(kafka.InvalidConfig, "remote.storage.enable: these brokers run Java, or have tiered storage off, "+
				"and could not follow the topic: %s", strings.Join(strangers, ", "))
		}
		return err
	case !before.Enabled || after.Enabled || after.DeleteOnDisable:
		return nil
	case !before.Restore:
		return kafka.Errorf(kafka.InvalidConfig, "remote.storage.enable: first set klamm.remote.storage.restore=true to bring the "+
			"tiered records back to the brokers, or set remote.log.delete.on.disable=true to give them up")
	}
	return checkRestored(store, topic)
}

func checkRestored(store *zkstore.Store, name string) error {
	topic, err := store.Topic(name)
	if err != nil {
		return err
	}
	pointers, err := store.TierPointersOf(topic)
	waiting := 0
	for _, pointer := range pointers {
		if pointer.Err != nil || !pointer.Empty() && !pointer.Restored {
			waiting++
		}
	}
	if waiting > 0 {
		return kafka.Errorf(kafka.InvalidConfig, "remote.storage.enable: %d of %d partitions are not yet restored on all of their replicas; "+
			"try again later", waiting, len(topic.Partitions))
	}
	return err
}
