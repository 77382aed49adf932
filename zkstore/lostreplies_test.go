package zkstore

import (
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/kafka"
)

// testLostWrites wants each write to take effect exactly once, and to say so.
func testLostWrites(t *testing.T, open connector, loseNext func(client)) {
	store := open()
	require.NoError(t, store.CreateBasePaths())
	must(store.lastTerm())

	loseNext(store)
	epoch := must(store.Register(broker1, someTime))
	require.EqualValues(t, must(store.get("/brokers/ids/1")).Stat.Czxid, epoch)

	loseNext(store)
	fence := must(store.Elect(1, someTime))
	require.EqualValues(t, 1, fence.Epoch())
	require.Equal(t, "1", string(must(store.get(controllerEpochPath)).Data))

	loseNext(store)
	topic := newTopic("orders", 3)
	require.NoError(t, store.CreateTopic(topic, nil))

	writes := firstStates(topic)
	loseNext(store)
	must(fence.CreateStates(writes))
	loseNext(store)
	for _, result := range must(fence.UpdateStates(writes)) {
		require.NoError(t, result.Err)
		require.Equal(t, kafka.PartitionEpoch(1), result.State.PartitionEpoch)
	}

	loseNext(store)
	require.NoError(t, store.SetConfig(TopicEntity("orders"), map[string]string{"a": "1"}))
	require.Len(t, must(store.ConfigChanges(NoSequence)).Items, 1)

	loseNext(store)
	require.Equal(t, ProducerIDBlock{0, 1000}, must(fence.AllocateProducerIDs(1)))

	loseNext(store)
	require.NoError(t, store.MarkForDeletion("orders"))
	loseNext(store)
	require.NoError(t, fence.DeleteTopics([]string{"orders"}))
	require.Empty(t, must(store.TopicNames()))

	loseNext(store)
	require.NoError(t, fence.Resign())
	require.Equal(t, kafka.NoBroker, must(store.Controller()).ID)
}

func testUndecidableLosses(t *testing.T, open connector) {
	store, fence := openCluster(t, open)

	// The lost step of the counter may have been another broker's, so it is not used.
	store.loseReply()
	require.EqualValues(t, 1002, must(store.GenerateBrokerID(1000)))

	store.loseReply()
	require.ErrorIs(t, errOf(store.Raw().Create(reassignmentPath, nil, Persistent)), ErrOutcomeUnknown)

	// The plan that is there now may be a new one.
	store.loseRequest()
	require.ErrorIs(t, fence.DeleteReassignmentPlan(0), ErrConflict)
	require.NoError(t, errOf(store.get(reassignmentPath)))
}

func testEndlessLosses(t *testing.T, open connector) {
	store := open()
	for range maxAttempts {
		store.loseRequest()
	}
	require.ErrorIs(t, store.ensure("/a", nil), ErrOutcomeUnknown)
	require.NoError(t, store.ensure("/a", nil))
}
