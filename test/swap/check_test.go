package swap

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

// everyLeader assigns three partitions so that each of brokers 0 to 2 leads one.
var everyLeader = [][]int32{{0, 1, 2}, {1, 2, 0}, {2, 0, 1}}

// check is klamm check on a broker's file.
func check(t *testing.T, b *harness.Broker, flags ...string) harness.Command {
	command := harness.Program(append([]string{harness.Binary(t), "check", b.File(t)}, flags...)...)
	command.Env = []string{"KAFKA_OPTS=" + strings.Join(b.KafkaOpts, " ")}
	return command
}

// objections returns the errors of a check, by kind.
func objections(t *testing.T, b *harness.Broker, flags ...string) map[string]string {
	t.Helper()
	result := check(t, b, append(flags, "--json")...).Try(t)
	var report struct {
		Safe     bool
		Findings []struct{ Severity, Kind, Message string }
	}
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &report), result.Stderr)
	errors := map[string]string{}
	for _, finding := range report.Findings {
		if finding.Severity == "error" {
			errors[finding.Kind] += finding.Message
		}
	}
	require.Equal(t, len(errors) == 0, report.Safe)
	require.Equal(t, min(len(errors), 1), result.Code)
	return errors
}

// requireObjection checks that a check has one kind of error, and that it says this.
func requireObjection(t *testing.T, b *harness.Broker, kind, says string, flags ...string) {
	t.Helper()
	errors := objections(t, b, flags...)
	require.Len(t, errors, 1)
	require.Contains(t, errors[kind], says, errors)
}

// put creates or replaces a znode, as a tool from outside does.
func put(t *testing.T, z harness.Znodes, path, data string) {
	t.Helper()
	_, err := z.Create(z.Chroot+path, []byte(data), 0, zk.WorldACL(zk.PermAll))
	if err != nil {
		_, err = z.Set(z.Chroot+path, []byte(data), -1)
	}
	require.NoError(t, err, path)
}

func TestCheckSaysWhetherASwapIsSafe(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, map[string]string{"inter.broker.protocol.version": "3.4", "min.insync.replicas": "2"},
		harness.Klamm, harness.Klamm, harness.Klamm)
	c.CreateTopic(t, "orders", nil, everyLeader...)
	b, z := c.Brokers[0], c.Znodes(t)
	require.Contains(t, check(t, b).Run(t), "Safe to swap. Errors: 0. Warnings: 0. Checked the cluster, the settings, and 3 logs")

	t.Run("settings", func(t *testing.T) {
		requireObjection(t, b, "plug-in", "klamm rebalance",
			"--override", "metric.reporters=com.linkedin.kafka.cruisecontrol.metricsreporter.CruiseControlMetricsReporter")
		requireObjection(t, b, "setting-lost", "offsets.commit.required.acks", "--override", "offsets.commit.required.acks=1")
		requireObjection(t, b, "setting", "cannot load Java classes", "--override", "create.topic.policy.class.name=com.example.Policy")
		requireObjection(t, b, "setting", "upgrade the Java brokers", "--override", "inter.broker.protocol.version=2.6")
		requireObjection(t, b, "protocol-raised", "set inter.broker.protocol.version=3.4", "--override", "inter.broker.protocol.version=3.9")
		require.Empty(t, objections(t, b, "--override", "num.io.threads=16"))

		put(t, z, "/config/brokers/0", `{"version":1,"config":{"advertised.listeners":"PLAINTEXT://127.0.0.1:1"}}`)
		requireObjection(t, b, "setting-lost", "advertised.listeners")
		require.NoError(t, z.Delete(z.Chroot+"/config/brokers/0", -1))

		put(t, z, "/config/brokers/3", `{"version":1,"config":{"principal.builder.class":"com.example.Builder"}}`)
		requireRefusal(t, c, nil, "principal.builder.class")
	})
	t.Run("an old message format", func(t *testing.T) {
		c.CreateTopic(t, "legacy", map[string]string{"message.format.version": "0.10.2"}, everyLeader[0])
		require.Empty(t, objections(t, b), "from 3.0 on, Kafka ignores the setting too")
		requireObjection(t, b, "message-format", "from legacy", "--override", "inter.broker.protocol.version=2.8")
	})
	t.Run("a mistyped chroot", func(t *testing.T) {
		requireObjection(t, b, "identity", "holds no cluster", "--skip-logs", "--override", "zookeeper.connect="+c.Connect+"-typo")
		exists, _, err := z.Exists(z.Chroot + "-typo")
		require.NoError(t, err)
		require.False(t, exists, "a check must change nothing")
	})
	t.Run("KRaft", func(t *testing.T) {
		put(t, z, "/migration", "") // As Kafka's tool for ZooKeeper's ACLs leaves it.
		require.Empty(t, objections(t, b))
		put(t, z, "/migration", `{"version":0,"kraft_controller_id":9,"kraft_controller_epoch":1,"kraft_metadata_offset":-1,"kraft_metadata_epoch":-1}`)
		requireObjection(t, b, "identity", "migrating to KRaft")
		requireRefusal(t, c, nil, "migrating to KRaft")
		require.NoError(t, z.Delete(z.Chroot+"/migration", -1))
	})

	c.CreateTopic(t, "pair", nil, []int32{1, 2})
	c.CreateTopic(t, "single", nil, []int32{2})
	require.Empty(t, objections(t, b))
	requireObjection(t, c.Brokers[1], "would-fall-below-min-isr", "pair-0 would")
	requireObjection(t, c.Brokers[2], "no-other-replica", "single-0 would", "--accept", "would-fall-below-min-isr")

	c.Brokers[1].Shutdown(t)
	c.AwaitGone(t, c.Brokers[1])
	require.Contains(t, objections(t, b, "--wait", "1s")["under-replicated"], "orders-0")
	require.Empty(t, objections(t, c.Brokers[1]), "starting a broker that is down can only help")
	c.Brokers[1].Launch(t, harness.Klamm)
	require.Contains(t, check(t, b, "--wait", "80s").Run(t), "Safe to swap")
}

// requireRefusal starts one more broker, which must give up and say this.
func requireRefusal(t *testing.T, c *harness.Cluster, settings map[string]string, says string) {
	t.Helper()
	b := c.Add(t)
	c.Brokers = c.Brokers[:b.ID]
	maps.Copy(b.Settings, settings)
	b.Launch(t, harness.Klamm)
	require.Equal(t, 1, b.Wait(t))
	require.Contains(t, b.Output(), says)
}
