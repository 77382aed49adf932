//go:build full

package release

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
	"klamm/test/internal/proc"
)

const burrowConfig = `
[general]
pidfile = "%[1]s/burrow.pid"

[zookeeper]
servers = ["%[2]s"]

[httpserver.default]
address = "%[3]s"

[client-profile.default]
kafka-version = "2.1.0"

[cluster.shop]
class-name = "kafka"
client-profile = "default"
servers = ["%[4]s"]
offset-refresh = 1

[consumer.shop]
class-name = "kafka"
client-profile = "default"
cluster = "shop"
servers = ["%[4]s"]
`

type burrowPartition struct {
	Topic string
	Lag   int `json:"current_lag"`
}

// Burrow decodes __consumer_offsets itself.
func TestFullReleaseBurrow(t *testing.T) {
	harness.Fetch(t, "fetch-release-parts")
	c := harness.StartCluster(t, nil, harness.Klamm, harness.Klamm, harness.Klamm)
	c.CreateTopic(t, "orders", nil, []int32{0, 1, 2})
	client := c.Client(t, kgo.DefaultProduceTopic("orders"),
		kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	for range 10 {
		require.NoError(t, client.ProduceSync(harness.Context(t), kgo.StringRecord("order")).FirstErr())
	}
	require.NoError(t, client.PollFetches(harness.Context(t)).Err())

	dir, address := t.TempDir(), proc.FreeAddress(t)
	write(t, filepath.Join(dir, "burrow.toml"), fmt.Sprintf(burrowConfig, dir, c.ZooKeeper.Addr, address, c.Brokers[0].Addr))
	burrow := start(t, "Burrow", harness.Program("Burrow", "--config-dir", dir))
	for _, lag := range []int{7, 2} {
		burrow.Await(t, fmt.Sprint("a lag of ", lag), func() error {
			// Burrow drops a commit that it reads before it has heard of the partition.
			require.NoError(t, client.CommitRecords(harness.Context(t), &kgo.Record{Topic: "orders", Offset: int64(9 - lag)}))
			response, err := http.Get("http://" + address + "/v3/kafka/shop/consumer/billing/lag")
			if err != nil {
				return err
			}
			defer response.Body.Close()
			var reply struct {
				Status struct{ Partitions []burrowPartition }
			}
			require.NoError(t, json.NewDecoder(response.Body).Decode(&reply))
			if !slices.Equal(reply.Status.Partitions, []burrowPartition{{"orders", lag}}) {
				return fmt.Errorf("it reports %+v", reply.Status.Partitions)
			}
			return nil
		})
	}
}
