package storage

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
)

// fillSegments writes records that each get a segment of their own.
func fillSegments(t *testing.T, c *harness.Cluster, topic string, count int) {
	c.CreateTopic(t, topic, map[string]string{"segment.bytes": "1000"}, []int32{0, 1, 2})
	client := c.Client(t, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
	for range count {
		require.NoError(t, client.ProduceSync(harness.Context(t), &kgo.Record{Topic: topic, Value: make([]byte, 600)}).FirstErr())
	}
}

func segmentFile(b *harness.Broker, topic string, base int) string {
	return filepath.Join(b.Dir, topic+"-0", fmt.Sprintf("%020d.log", base))
}

func awaitFirstSegment(t *testing.T, c *harness.Cluster, topic string, base int) {
	t.Helper()
	for _, b := range c.Brokers {
		harness.Eventually(t, "the older segments go", func() error {
			if files, err := filepath.Glob(filepath.Join(b.Dir, topic+"-0", "*.log")); len(files) == 0 || files[0] != segmentFile(b, topic, base) {
				return fmt.Errorf("broker %d has %q: %w", b.ID, files, err)
			}
			return nil
		})
	}
}

func TestUpkeepOnARunningCluster(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, map[string]string{
		"log.retention.check.interval.ms": "100", "log.retention.hours": "0", "log.retention.minutes": "60",
	}, harness.Klamm, harness.Klamm, harness.Klamm)
	admin := c.Admin(t)
	set := func(name, value string) []kadm.AlterConfig { return []kadm.AlterConfig{{Name: name, Value: &value}} }

	t.Run("deletion reaches every replica", func(t *testing.T) {
		const topic = "trimmed"
		fillSegments(t, c, topic, 10)
		deleted, err := admin.DeleteRecords(harness.Context(t), kadm.Offsets{topic: {0: {Topic: topic, At: 2}}})
		require.NoError(t, err)
		require.Equal(t, kadm.DeleteRecordsResponse{Topic: topic, LowWatermark: 2}, deleted[topic][0])
		awaitFirstSegment(t, c, topic, 2) // The rest has outlived retention checks: minutes win over hours.

		_, err = admin.AlterTopicConfigs(harness.Context(t), set("retention.bytes", "2000"), topic)
		require.NoError(t, err)
		awaitFirstSegment(t, c, topic, 7)

		_, err = admin.AlterBrokerConfigs(harness.Context(t), set("log.retention.ms", "1"))
		require.NoError(t, err)
		awaitFirstSegment(t, c, topic, 10)
		_, err = admin.AlterBrokerConfigs(harness.Context(t), []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: "log.retention.ms"}})
		require.NoError(t, err)
		for _, b := range c.Brokers {
			harness.Eventually(t, "the default is back", func() error {
				described, err := admin.DescribeBrokerConfigs(harness.Context(t), int32(b.ID))
				if err != nil || slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == "log.retention.ms" && c.Value != nil }) {
					return fmt.Errorf("broker %d still has it: %w", b.ID, err)
				}
				return nil
			})
		}
	})

	t.Run("a follower whose records the leader has deleted starts over", func(t *testing.T) {
		const topic = "outrun"
		fillSegments(t, c, topic, 2)
		c.Brokers[2].Shutdown(t)
		client := c.Client(t)
		for range 3 {
			require.NoError(t, client.ProduceSync(harness.Context(t), &kgo.Record{Topic: topic}).FirstErr())
		}
		_, err := admin.DeleteRecords(harness.Context(t), kadm.Offsets{topic: {0: {Topic: topic, At: 4}}})
		require.NoError(t, err)
		c.Brokers[2].Start(t, harness.Klamm)
		c.AwaitInSync(t, topic)
		require.FileExists(t, segmentFile(c.Brokers[2], topic, 4))
	})

	t.Run("a damaged leader hands over, keeps the bytes and refills", func(t *testing.T) {
		const topic = "damaged"
		fillSegments(t, c, topic, 5)
		leader := c.Brokers[0]
		leader.Shutdown(t) // Its segments are now synced.
		leader.Start(t, harness.Klamm)
		c.AwaitInSync(t, topic)
		_, err := admin.ElectLeaders(harness.Context(t), kadm.ElectPreferredReplica, kadm.TopicsSet{topic: {0: {}}})
		require.NoError(t, err)
		c.AwaitPartitions(t, topic, "broker 0 leads", func(p harness.Partition) bool { return p.Leader == 0 })

		file, garbage := segmentFile(leader, topic, 2), bytes.Repeat([]byte{0xee}, 668)
		require.NoError(t, os.WriteFile(file, garbage, 0o600))
		check := harness.Program(harness.Binary(t), "check", leader.File(t), "--offline").Try(t)
		require.Equal(t, 1, check.Code)
		require.Contains(t, check.Stdout, "error: "+file)

		require.Len(t, c.Read(t, topic, 5)[0], 5)
		harness.Eventually(t, "the damage is set aside", func() error {
			kept, _ := filepath.Glob(filepath.Join(filepath.Dir(file), "damaged-*", filepath.Base(file)))
			if len(kept) != 1 {
				return fmt.Errorf("found %q", kept)
			}
			content, err := os.ReadFile(kept[0])
			require.Equal(t, garbage, content)
			return err
		})
		c.AwaitIdenticalReplicas(t, topic)
		leader.AwaitOutput(t, file)
	})
}
