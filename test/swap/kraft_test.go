//go:build full

package swap

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"klamm/test/harness"
	"klamm/test/internal/proc"
)

// There is no lock-in: no Java broker has touched this cluster until it leaves.
// The steps after the swap are those of Kafka's manual.
func TestFullSwapToJavaAndOnToKRaft(t *testing.T) {
	c := harness.StartCluster(t, map[string]string{
		"offsets.topic.replication.factor": "2", "transaction.state.log.replication.factor": "2", "transaction.state.log.min.isr": "1",
		"transaction.state.log.num.partitions": "2", "zookeeper.session.timeout.ms": "18000",
	}, harness.Klamm, harness.Klamm)
	brokers, admin := c.Brokers, c.Admin(t)
	for topic, settings := range overrides {
		c.CreateTopic(t, topic, settings, []int32{0, 1}, []int32{1, 0})
	}
	load, open := harness.StartLoad(t, c, plain), openTransaction(t, c, undecided, 2)
	var offsets kadm.Offsets
	offsets.AddOffset(plain, 0, 7, -1)
	offsets.AddOffset(plain, 1, 11, -1)
	require.NoError(t, admin.CommitAllOffsets(harness.Context(t), "readers", offsets))
	altered, err := admin.AlterBrokerConfigs(harness.Context(t), []kadm.AlterConfig{{Name: "log.retention.ms", Value: new("123456789")}})
	require.NoError(t, err)
	require.NoError(t, altered[0].Err)
	before, err := admin.Metadata(harness.Context(t))
	require.NoError(t, err)

	restartAll := func(edit func(*harness.Broker)) {
		for _, b := range brokers {
			b.Shutdown(t)
			edit(b)
			b.Start(t, harness.Java)
			for _, topic := range before.Topics.Names() {
				c.AwaitInSync(t, topic)
			}
			load.AwaitProgress(t)
		}
	}
	t.Log("the brokers go to Java")
	restartAll(func(*harness.Broker) {})

	t.Log("a KRaft controller copies the metadata")
	controller, quorum := startKRaftController(t, c, before.Cluster)
	restartAll(func(b *harness.Broker) {
		maps.Copy(b.Settings, quorum)
		b.Settings["zookeeper.metadata.migration.enable"] = "true"
	})
	controller.AwaitOutput(t, "Completed migration of metadata from ZooKeeper to KRaft")
	requireRefusal(t, c, nil, "migrating to KRaft")

	t.Log("the brokers, and then the controller, leave ZooKeeper")
	leave := func(b *harness.Broker) {
		maps.DeleteFunc(b.Settings, func(name, _ string) bool { return strings.HasPrefix(name, "zookeeper.") })
	}
	restartAll(func(b *harness.Broker) {
		leave(b)
		b.Settings["process.roles"] = "broker"
	})
	controller.Shutdown(t)
	leave(controller)
	c.ZooKeeper.Kill()
	controller.Launch(t, harness.Java)
	c.CreateTopic(t, "under-kraft", nil, []int32{0, 1})

	load.Verify(t)
	commitAndRead(t, c, open, undecided)
	require.Equal(t, map[int32]int64{0: 7, 1: 11}, groupOffsets(t, c, "readers", plain))
	after, err := c.Admin(t).Metadata(harness.Context(t))
	require.NoError(t, err)
	for name, topic := range before.Topics {
		require.Equal(t, topic.ID, after.Topics[name].ID, name)
	}
	for topic, want := range overrides {
		require.Equal(t, want, overridesOf(t, admin, topic), topic)
	}
	defaults, err := admin.DescribeBrokerConfigs(harness.Context(t))
	require.NoError(t, err)
	require.Equal(t, "123456789", defaults[0].Configs[0].MaybeValue())
}

// startKRaftController also returns the settings that lead a broker to it.
func startKRaftController(t *testing.T, c *harness.Cluster, clusterID string) (*harness.Broker, map[string]string) {
	controller, address := c.Add(t), proc.FreeAddress(t)
	c.Brokers = c.Brokers[:controller.ID]
	quorum := map[string]string{
		"controller.quorum.voters": "3000@" + address, "controller.listener.names": "CONTROLLER",
		"listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT",
	}
	controller.Settings = map[string]string{
		"process.roles": "controller", "node.id": "3000", "listeners": "CONTROLLER://" + address, "log.dirs": controller.Dir,
		"zookeeper.metadata.migration.enable": "true", "zookeeper.connect": c.Connect, "inter.broker.listener.name": "PLAINTEXT",
		"broker.session.timeout.ms": "18000",
	}
	maps.Copy(controller.Settings, quorum)
	harness.Reference(t, "kafka.tools.StorageTool", "format", "--cluster-id="+clusterID, "--config", controller.File(t)).Run(t)
	controller.Launch(t, harness.Java)
	return controller, quorum
}
