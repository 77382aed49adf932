package metrics

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/broker/internal/replica"
	"klamm/kafka"
)

func hosted(topic string, partition kafka.PartitionID, bytesIn uint64) replica.PartitionStats {
	return replica.PartitionStats{ID: kafka.TopicPartition{Topic: topic, Partition: partition}, Traffic: replica.Traffic{BytesIn: bytesIn}}
}

func TestATopicsCounterNeverFalls(t *testing.T) {
	var traffic trafficByTopic
	after := func(partitions ...replica.PartitionStats) uint64 {
		traffic.update(partitions)
		return traffic.topics["t"].BytesIn
	}
	require.EqualValues(t, 30, after(hosted("t", 0, 10), hosted("t", 1, 20)))
	require.EqualValues(t, 35, after(hosted("t", 0, 15)), "partition 1 moved away")
	require.EqualValues(t, 37, after(hosted("t", 0, 2)), "partition 0 was made again")
	traffic.update(nil)
	require.Empty(t, traffic.topics)
	require.EqualValues(t, 37, traffic.all.BytesIn)
}

func TestTopicsOverTheLimitShareASeries(t *testing.T) {
	var partitions []replica.PartitionStats
	for i := range maxTopics + 50 {
		partitions = append(partitions, hosted(strconv.Itoa(i), 0, 1))
	}
	var traffic trafficByTopic
	traffic.update(partitions)
	require.Len(t, traffic.topics, maxTopics+1)
	require.EqualValues(t, 50, traffic.topics[otherTopics].BytesIn)
}
