package metadata

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// update names one topic, with a leader for each partition given.
func update(id kafka.TopicID, leaders map[int32]int32) *kmsg.UpdateMetadataRequest {
	topic := kmsg.UpdateMetadataRequestTopicState{Topic: "orders", TopicID: id}
	for partition, leader := range leaders {
		topic.PartitionStates = append(topic.PartitionStates, kmsg.UpdateMetadataRequestTopicPartition{Partition: partition, Leader: leader})
	}
	return &kmsg.UpdateMetadataRequest{Version: 8, TopicStates: []kmsg.UpdateMetadataRequestTopicState{topic}}
}

func leaders(cluster *Cluster) (ids []kafka.BrokerID) {
	for _, partition := range cluster.Topic("orders").Partitions {
		ids = append(ids, partition.Leader)
	}
	return ids
}

func TestUpdatesMergeWithoutChangingEarlierSnapshots(t *testing.T) {
	cache, id := NewCache(), kafka.TopicID{1}
	cache.Update(update(id, map[int32]int32{0: 1, 1: 2}))
	before := cache.Current()
	cache.Update(update(id, map[int32]int32{1: 3, 2: -1}))

	require.Equal(t, []kafka.BrokerID{1, 2}, leaders(before))
	require.Equal(t, []kafka.BrokerID{1, 3, kafka.NoBroker}, leaders(cache.Current()))
	require.Equal(t, "orders", cache.Current().TopicByID(id).Name)

	cache.Update(update(id, map[int32]int32{0: -2, 1: -2, 2: -2}))
	require.Empty(t, cache.Current().TopicNames())
	require.Nil(t, cache.Current().TopicByID(id))
}

func TestATopicUnderANewIDReplacesTheOldOne(t *testing.T) {
	cache := NewCache()
	cache.Update(update(kafka.TopicID{1}, map[int32]int32{0: 1, 1: 1}))
	cache.Update(update(kafka.TopicID{2}, map[int32]int32{0: 3}))
	require.Equal(t, []kafka.BrokerID{3}, leaders(cache.Current()))
	require.Nil(t, cache.Current().TopicByID(kafka.TopicID{1}))
}

func TestTheOldestVersionNamesAPlaintextListener(t *testing.T) {
	cache := NewCache()
	cache.Update(&kmsg.UpdateMetadataRequest{
		LiveBrokers:     []kmsg.UpdateMetadataRequestLiveBroker{{ID: 4, Host: "a", Port: 9092}},
		PartitionStates: []kmsg.UpdateMetadataRequestTopicPartition{{Topic: "orders", Leader: 4}},
	})
	endpoint, err := cache.Current().Endpoint(4, "PLAINTEXT")
	require.NoError(t, err)
	require.Equal(t, "a:9092", endpoint.Address())
	require.Equal(t, []kafka.BrokerID{4}, leaders(cache.Current()))

	_, err = cache.Current().Endpoint(4, "SSL")
	require.ErrorIs(t, err, kafka.ListenerNotFound)
	_, err = cache.Current().Endpoint(5, "PLAINTEXT")
	require.ErrorIs(t, err, kafka.BrokerNotAvailable)
}

func TestAwaitEndsWithTheUpdateOrTheContext(t *testing.T) {
	cache := NewCache()
	hasOrders := func(cluster *Cluster) bool { return cluster.Topic("orders") != nil }
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.False(t, hasOrders(cache.Await(ended, hasOrders)))

	go cache.Update(update(kafka.TopicID{1}, map[int32]int32{0: 1}))
	require.True(t, hasOrders(cache.Await(t.Context(), hasOrders)))
}
