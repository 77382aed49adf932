package zkstore

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"klamm/kafka"
	"klamm/zkstore/internal/tree"
)

// Topic is a topic's znode.
type Topic struct {
	Name       string
	ID         kafka.TopicID // Zero if an old broker or an outside tool left it out.
	Partitions map[kafka.PartitionID]Assignment
	Version    Version // As read. A rewrite is conditional on it.
	Created    Zxid    // As read. It tells the znode from an earlier one of the same name.
}

// Assignment says which brokers hold a partition.
type Assignment struct {
	Replicas []kafka.BrokerID // The first is the preferred leader.
	Adding   []kafka.BrokerID // Those of Replicas that a reassignment is adding,
	Removing []kafka.BrokerID // and those that it will remove.
}

// TopicNames lists the topics, sorted.
func (s *Store) TopicNames() ([]string, error) { return s.list(topicsPath) }

// Topic reads one topic, or gives ErrNoNode.
func (s *Store) Topic(name string) (Topic, error) {
	if err := kafka.CheckTopicName(name); err != nil {
		return Topic{}, err
	}
	return readOne(s, topicPath(name), func(node tree.Node) (Topic, error) { return parseTopic(name, node) })
}

// Topics reads those of the named topics that exist, in the order given.
func (s *Store) Topics(names []string) (found []Topic, skipped []*BadNodeError, err error) {
	skipped, err = readEach(s, names, topicPath, func(name string, node tree.Node) error {
		topic, err := parseTopic(name, node)
		if err == nil {
			found = append(found, topic)
		}
		return err
	})
	return found, skipped, err
}

// WatchTopics reports topics that are created or deleted.
func (s *Store) WatchTopics(changed func()) (cancel func(), err error) {
	return s.watch(topicsPath, tree.WatchChildren, changed)
}

// WatchTopic reports every change to one topic's znode.
func (s *Store) WatchTopic(name string, changed func()) (cancel func(), err error) {
	return s.watch(topicPath(name), tree.WatchData, changed)
}

// CreateTopic writes a topic and its config, or gives ErrExists. The two are
// one transaction, so the loser of a race cannot replace the winner's config.
func (s *Store) CreateTopic(topic Topic, config map[string]string) error {
	if err := kafka.CheckTopicName(topic.Name); err != nil {
		return err
	}
	create := tree.Create(topicPath(topic.Name), encodeTopic(topic), tree.Persistent)
	return s.writeConfig(TopicEntity(topic.Name), func(tree.Node) (map[string]string, error) { return config, nil }, create)
}

// UpdateTopic rewrites a topic that is still at topic.Version, and returns the new version.
func (s *Store) UpdateTopic(topic Topic) (Version, error) {
	results, err := s.commit(rewriteTopic(topic))
	if err != nil {
		return 0, err
	}
	return results[0].Stat.Version, nil
}

// UpdateTopics rewrites each topic that is still at its Version, and returns a
// result for each in order. After an error, some may have been written.
func (f *Fence) UpdateTopics(topics []Topic) (results []error, err error) {
	applied, err := f.commitEach(mapSlice(topics, rewriteTopic))
	return mapSlice(applied, func(op opResult) error { return op.err }), err
}

func rewriteTopic(topic Topic) tree.Op {
	return tree.Set(topicPath(topic.Name), encodeTopic(topic), topic.Version)
}

// MarkForDeletion asks the controller to delete a topic. It gives ErrNoNode if
// there is no such topic, and ErrExists if the topic is marked already.
func (s *Store) MarkForDeletion(topic string) error {
	if err := kafka.CheckTopicName(topic); err != nil {
		return err
	}
	_, err := s.commit(tree.Check(topicPath(topic), AnyVersion), tree.Create(deleteMarkerPath(topic), nil, tree.Persistent))
	return err
}

// DeleteMarkers lists the topics that are marked for deletion, sorted.
func (s *Store) DeleteMarkers() ([]string, error) { return s.list(deleteMarkersPath) }

// WatchDeleteMarkers reports markers that come or go.
func (s *Store) WatchDeleteMarkers(changed func()) (cancel func(), err error) {
	return s.watch(deleteMarkersPath, tree.WatchChildren, changed)
}

// RemoveDeleteMarkers withdraws the requests and leaves the topics alone.
func (f *Fence) RemoveDeleteMarkers(topics []string) error {
	return f.deleteTrees(mapSlice(topics, deleteMarkerPath))
}

// DeleteTopics removes the topics' znodes, then their configs, then their
// markers. The marker goes last so that a successor finishes what is cut short.
func (f *Fence) DeleteTopics(topics []string) error {
	topicConfigPath := func(topic string) string { return TopicEntity(topic).path() }
	for _, pathOf := range []func(string) string{topicPath, topicConfigPath, deleteMarkerPath} {
		if err := f.deleteTrees(mapSlice(topics, pathOf)); err != nil {
			return err
		}
	}
	return nil
}

type replicaMap = map[kafka.PartitionID][]kafka.BrokerID

type topicJSON struct {
	Version    int        `json:"version"`
	ID         string     `json:"topic_id,omitempty"`
	Partitions replicaMap `json:"partitions"`
	Adding     replicaMap `json:"adding_replicas"`
	Removing   replicaMap `json:"removing_replicas"`
}

func encodeTopic(topic Topic) []byte {
	shape := topicJSON{Version: 3, Partitions: replicaMap{}, Adding: replicaMap{}, Removing: replicaMap{}}
	if !topic.ID.IsZero() {
		shape.ID = topic.ID.String()
	}
	for partition, assignment := range topic.Partitions {
		shape.Partitions[partition] = notNil(assignment.Replicas)
		if len(assignment.Adding) > 0 {
			shape.Adding[partition] = assignment.Adding
		}
		if len(assignment.Removing) > 0 {
			shape.Removing[partition] = assignment.Removing
		}
	}
	return encode(shape)
}

func notNil(ids []kafka.BrokerID) []kafka.BrokerID { return append([]kafka.BrokerID{}, ids...) }

func parseTopic(name string, node tree.Node) (Topic, error) {
	if err := kafka.CheckTopicName(name); err != nil {
		return Topic{}, err
	}
	shape, err := decode[topicJSON](node)
	if err != nil {
		return Topic{}, err
	}
	if len(shape.Partitions) == 0 {
		return Topic{}, errors.New("it has no partitions")
	}
	topic := Topic{
		Name: name, Partitions: map[kafka.PartitionID]Assignment{}, Version: node.Stat.Version, Created: node.Stat.Czxid,
	}
	if shape.ID != "" {
		if topic.ID, err = kafka.ParseTopicID(shape.ID); err != nil {
			return Topic{}, err
		}
	}
	for _, partition := range slices.Sorted(maps.Keys(shape.Partitions)) {
		if partition < 0 {
			return Topic{}, fmt.Errorf("it has a partition numbered %d", partition)
		}
		if len(shape.Partitions[partition]) == 0 {
			return Topic{}, fmt.Errorf("partition %d has no replicas", partition)
		}
		topic.Partitions[partition] = Assignment{shape.Partitions[partition], shape.Adding[partition], shape.Removing[partition]}
	}
	return topic, nil
}
