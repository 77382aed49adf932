package brokertest_test

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"klamm/broker/brokertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOneBrokerServesGroupsAndTransactionsAcrossARestart(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cluster := brokertest.New(t, brokertest.Options{})
	connect := func(options ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.Addrs()...), kgo.MetadataMinAge(50*time.Millisecond))...)
		require.NoError(t, err)
		t.Cleanup(client.Close)
		return client
	}
	producer := connect(kgo.TransactionalID("shop"), kgo.AllowAutoTopicCreation(), kgo.UnknownTopicRetries(-1))
	require.NoError(t, producer.BeginTransaction())
	require.NoError(t, producer.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("kept")}).FirstErr())
	require.NoError(t, producer.EndTransaction(ctx, kgo.TryCommit))

	before := cluster.Addrs()
	require.ErrorContains(t, cluster.StartBroker(ctx, 0), "not a stopped one")
	require.NoError(t, cluster.StopBroker(0))
	require.ErrorContains(t, cluster.StopBroker(0), "not running")
	require.Error(t, producer.Ping(ctx))
	require.NoError(t, cluster.StartBroker(ctx, 0))
	require.Equal(t, before, cluster.Addrs())

	fetches := connect(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.FetchIsolationLevel(kgo.ReadCommitted())).PollFetches(ctx)
	require.NoError(t, fetches.Err())
	require.Equal(t, "kept", string(fetches.Records()[0].Value))
}

func TestABadSettingIsNamedAndLeavesNothing(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	_, err := brokertest.Start(t.Context(), brokertest.Options{Settings: map[string]string{"num.partitions": "many"}})
	require.ErrorContains(t, err, "num.partitions")
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	require.Empty(t, left)
}
