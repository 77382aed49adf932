package zkstore

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/kafka"
)

func testTierPointers(t *testing.T, open connector) {
	store, fence := openCluster(t, open)
	topic := newTopic("orders", 1)
	require.NoError(t, store.CreateTopic(topic, nil))
	writes := firstStates(topic)
	must(fence.CreateStates(writes))
	key := TierKey{TopicID: topic.ID}
	next := TierPointer{Folder: "f", End: 5, Manifest: TierObject{Name: "m"}, Writer: writes[0].State.LeaderEpoch}

	store.loseReply()
	first := must(store.SwapTierPointer(topic.Name, key, StoredTierPointer{}, next))
	next.End++
	store.loseReply()
	second := must(store.SwapTierPointer(topic.Name, key, first, next))
	next.End++
	require.ErrorIs(t, errOf(store.SwapTierPointer(topic.Name, key, first, next)), ErrConflict)

	writes[0].State.LeaderEpoch++
	must(fence.UpdateStates(writes))
	require.ErrorIs(t, errOf(store.SwapTierPointer(topic.Name, key, second, next)), ErrDeposed)
	require.Equal(t, map[TierKey]StoredTierPointer{key: second}, must(store.TierPointersOf(topic)))
	require.Equal(t, []kafka.TopicID{topic.ID}, must(store.TieredTopics()))

	require.NoError(t, store.DeleteTierPointers(topic.ID))
	require.Empty(t, must(store.TieredTopics()))
}

func testTieringAnnouncements(t *testing.T, open connector) {
	tiering, _ := openCluster(t, open)
	require.NoError(t, tiering.AnnounceTiering())
	for id, store := range []client{tiering, open()} {
		endpoints := []kafka.Endpoint{{Listener: "PLAINTEXT", Host: "host", Port: 9092}}
		must(store.Register(kafka.Broker{ID: kafka.BrokerID(id), Endpoints: endpoints}, time.Now()))
	}
	require.Equal(t, []string{"1"}, must(tiering.BrokersWithoutTiering()))
}
