package settings

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"klamm/config"
	"klamm/kafka"
	"klamm/zkstore"
)

func newLive(t *testing.T) (*Live, *zkstore.Store) {
	static, _, err := config.FromMap(nil)
	require.NoError(t, err)
	store, err := zkstore.NewMemory(time.Now).Connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(store.Close)
	require.NoError(t, store.CreateBasePaths())
	return NewLive(static, 1, zap.NewNop(), func(string) {}), store
}

func TestADamagedZnodeLeavesWhatIsInForce(t *testing.T) {
	live, store := newLive(t)
	require.NoError(t, store.SetConfig(zkstore.BrokerEntity(1), map[string]string{"log.retention.ms": "-1"}))
	require.NoError(t, live.Load(store))
	_, err := store.Raw().Set("/config/brokers/1", []byte("{half"), zkstore.AnyVersion)
	require.NoError(t, err)
	require.NoError(t, live.Load(store))
	require.Equal(t, config.Forever, live.Broker().DefaultTopic.Retention)
}

func TestNothingExpiresFromAForgottenTopic(t *testing.T) {
	live, store := newLive(t)
	orders := zkstore.Topic{Name: "orders", Partitions: map[kafka.PartitionID]zkstore.Assignment{0: {Replicas: []kafka.BrokerID{1}}}}
	require.NoError(t, store.CreateTopic(orders, map[string]string{"retention.ms": "1000"}))
	require.NoError(t, live.ReadTopics(store, []string{"orders"}))
	require.Equal(t, time.Second, live.Topic("orders").Retention)
	live.Forget("orders")
	require.False(t, live.Knows("orders"))
	require.Equal(t, config.Forever, live.Topic("orders").Retention)
}
