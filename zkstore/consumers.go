package zkstore

import (
	"errors"
	"strconv"
	"strings"

	"klamm/kafka"
	"klamm/zkstore/internal/tree"
)

// consumerOffsetPaths gives an offset's znode, after each of its parents.
func consumerOffsetPaths(group string, tp kafka.TopicPartition) ([]string, error) {
	if strings.Contains(group, "/") || group == "" || tree.CheckPath("/"+group) != nil {
		return nil, kafka.Errorf(kafka.InvalidGroupID, "the group id %q cannot name a znode", group)
	}
	paths := []string{"/consumers"}
	for _, name := range []string{group, "offsets", tp.Topic, strconv.Itoa(int(tp.Partition))} {
		paths = append(paths, tree.Join(paths[len(paths)-1], name))
	}
	return paths, kafka.CheckTopicName(tp.Topic)
}

// ConsumerOffset reads an offset from where consumers kept them before Kafka
// 0.9, or gives ErrNoNode.
func (s *Store) ConsumerOffset(group string, tp kafka.TopicPartition) (kafka.Offset, error) {
	paths, err := consumerOffsetPaths(group, tp)
	if err != nil {
		return kafka.NoOffset, err
	}
	return readOne(s, paths[len(paths)-1], func(node tree.Node) (kafka.Offset, error) {
		offset, err := strconv.ParseInt(string(node.Data), 10, 64)
		return kafka.Offset(offset), err
	})
}

// SetConsumerOffset stores an offset where ConsumerOffset reads it.
func (s *Store) SetConsumerOffset(group string, tp kafka.TopicPartition, offset kafka.Offset) error {
	paths, err := consumerOffsetPaths(group, tp)
	if err != nil {
		return err
	}
	parents, path, data := paths[:len(paths)-1], paths[len(paths)-1], strconv.AppendInt(nil, int64(offset), 10)
	if _, err := s.commit(tree.Set(path, data, AnyVersion)); !errors.Is(err, ErrNoNode) {
		return err
	}
	if err := s.ensureEach(parents); err != nil {
		return err
	}
	return s.ensure(path, data)
}
