package controller

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/kafka"
)

func TestCreateTopicRefusals(t *testing.T) {
	w := twoReplicas(t)
	w.create("a.b", replicas{1})
	type byNumber = map[kafka.PartitionID][]kafka.BrokerID
	for _, test := range []struct {
		topic NewTopic
		code  kafka.ErrorCode
		says  string
	}{
		{NewTopic{Name: "a/b"}, kafka.InvalidTopic, "ASCII"},
		{NewTopic{Name: "t"}, kafka.TopicAlreadyExists, "already exists"},
		{NewTopic{Name: "a.b"}, kafka.TopicAlreadyExists, "already exists"},
		{NewTopic{Name: "a_b"}, kafka.InvalidTopic, "collides with existing topic: a.b"},
		{NewTopic{Name: "n", ReplicationFactor: 1}, kafka.InvalidPartitions, "not 0"},
		{NewTopic{Name: "n", Partitions: math.MaxInt32, ReplicationFactor: 1}, kafka.InvalidPartitions, "20000"},
		{NewTopic{Name: "n", Partitions: 1}, kafka.InvalidReplicationFactor, "at least 1"},
		{NewTopic{Name: "n", Partitions: 1, ReplicationFactor: 4}, kafka.InvalidReplicationFactor, "available brokers: 3"},
		{NewTopic{Name: "n", Assignment: byNumber{1: {1}}}, kafka.InvalidReplicaAssignment, "0 is missing"},
		{NewTopic{Name: "n", Assignment: byNumber{0: {1, 1}}}, kafka.InvalidReplicaAssignment, "twice"},
		{NewTopic{Name: "n", Assignment: byNumber{0: {1}, 1: {1, 2}}}, kafka.InvalidReplicaAssignment, "partition 1 has 2"},
	} {
		_, _, err := w.admin().CreateTopic(test.topic)
		require.ErrorIs(t, err, test.code)
		require.ErrorContains(t, err, test.says)
	}
	require.Equal(t, []string{"a.b", "t"}, w.children("/config/topics"))
}

func TestLargestTopicFitsItsZnode(t *testing.T) {
	admin := newWorld(t, 0).admin()
	admin.Brokers = []kafka.Broker{{ID: 1001}, {ID: 1002}, {ID: 1003}}
	_, assignment, err := admin.CreateTopic(NewTopic{Name: "t", Partitions: maxPartitions, ReplicationFactor: 3})
	require.NoError(t, err)
	require.Len(t, assignment, maxPartitions)
}

func TestValidateOnlyWritesNothing(t *testing.T) {
	w := twoReplicas(t)
	admin := w.admin()
	admin.ValidateOnly = true
	_, assignment, err := admin.CreateTopic(NewTopic{Name: "n", Partitions: 2, ReplicationFactor: 3})
	require.NoError(t, err)
	require.Len(t, assignment, 2)
	require.NoError(t, admin.AddPartitions("t", 5, nil))
	require.NoError(t, admin.DeleteTopic("t"))
	w.run()
	w.requireAtRest(asCreated)
}

func TestAddPartitions(t *testing.T) {
	w := twoReplicas(t)
	admin := w.admin()
	require.ErrorIs(t, admin.AddPartitions("x", 2, nil), kafka.UnknownTopicOrPartition)
	require.ErrorIs(t, admin.AddPartitions("t", 1, nil), kafka.InvalidPartitions)
	require.ErrorIs(t, admin.AddPartitions("t", math.MaxInt32, nil), kafka.InvalidPartitions)
	for _, bad := range [][]replicas{{}, {{1}}, {{1, 9}}, {{1, 2}, {1, 2}}} {
		require.ErrorIs(t, admin.AddPartitions("t", 2, bad), kafka.InvalidReplicaAssignment)
	}

	require.NoError(t, admin.AddPartitions("t", 3, nil))
	w.run()
	require.EqualValues(t, 3, w.state(tp("t", 1)).Leader, "the round of leaders goes on")
	require.EqualValues(t, 1, w.state(tp("t", 2)).Leader)

	w.slow = true
	require.Zero(t, w.reassign(tp("t", 0), 1))
	require.ErrorIs(t, admin.AddPartitions("t", 4, nil), kafka.ReassignmentInProgress)
}

func TestStuckDeletionNamesItsBroker(t *testing.T) {
	w := twoReplicas(t)
	w.kill(3)
	require.ErrorIs(t, w.admin().DeleteTopic("x"), kafka.UnknownTopicOrPartition)
	require.NoError(t, w.admin().DeleteTopic("t"))
	w.run()
	require.NoError(t, w.admin().DeleteTopic("t"))

	again := NewTopic{Name: "t", Assignment: map[kafka.PartitionID][]kafka.BrokerID{0: {2, 3}}}
	_, _, err := w.admin().CreateTopic(again)
	require.ErrorIs(t, err, kafka.TopicAlreadyExists)
	require.ErrorContains(t, err, "waiting for broker 3")

	w.heal()
	_, _, err = w.admin().CreateTopic(again)
	require.NoError(t, err)
	w.run()
	w.requireAtRest(asCreated)
}

func TestDeletionDisabled(t *testing.T) {
	w := twoReplicas(t)
	w.settings.DeleteTopicEnable = false
	require.NoError(t, w.admin().DeleteTopic("t"))
	w.run()
	w.requireAtRest(asCreated)
}
