package admin

import (
	"context"
	"errors"

	"klamm/kafka"
	"klamm/zkstore"
)

// OldConsumerOffset reads an offset that OffsetCommit v0, or a consumer from
// before Kafka 0.9, stored in ZooKeeper.
func (a *Admin) OldConsumerOffset(ctx context.Context, group string, tp kafka.TopicPartition) (kafka.Offset, error) {
	if _, exists := a.Cluster.Current().Partition(tp); !exists {
		return kafka.NoOffset, kafka.UnknownTopicOrPartition
	}
	offset, err := ask(ctx, a, func(store *zkstore.Store) (kafka.Offset, error) { return store.ConsumerOffset(group, tp) })
	if errors.Is(err, zkstore.ErrNoNode) {
		err = kafka.UnknownTopicOrPartition
	}
	if err != nil {
		return kafka.NoOffset, err
	}
	return offset, nil
}

// SetOldConsumerOffset stores an offset where OldConsumerOffset reads it.
func (a *Admin) SetOldConsumerOffset(ctx context.Context, group string, tp kafka.TopicPartition, offset kafka.Offset) error {
	return a.do(ctx, func(store *zkstore.Store) error { return store.SetConsumerOffset(group, tp, offset) })
}
