package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

// The same steps on Klamm and on the reference must leave the same traces.
func TestKlammLeavesWhatKafkaLeaves(t *testing.T) {
	t.Parallel()
	zooKeeper := zktest.Start(t)
	settings := map[string]string{
		"broker.rack": "west", "log.retention.hours": "72", "log.roll.ms": "86400000", "ssl.key.password": "secret",
	}
	klamm, java := harness.NewCluster(zooKeeper, settings), harness.NewCluster(zooKeeper, settings)
	base := time.Now().Add(-time.Hour)
	liveALittle(t, klamm, harness.Klamm, base)
	liveALittle(t, java, harness.Java, base)

	t.Run("znodes", func(t *testing.T) {
		want := dumpZnodes(t, java)
		want["/klamm"], want["/klamm/losses"] = "", "" // Klamm's own.
		require.Equal(t, want, dumpZnodes(t, klamm))
	})
	t.Run("settings", func(t *testing.T) {
		compareSettings(t, java, klamm, kmsg.ConfigResourceTypeTopic, "orders")
		compareSettings(t, java, klamm, kmsg.ConfigResourceTypeBroker, "0")
		compareSettings(t, java, klamm, kmsg.ConfigResourceTypeBroker, "")
	})
	klamm.Brokers[0].Shutdown(t)
	java.Brokers[0].Shutdown(t)
	t.Run("files", func(t *testing.T) {
		for partition := range codecs {
			dir := fmt.Sprint("orders-", partition)
			require.Equal(t, segmentFiles(t, java.Brokers[0], dir), segmentFiles(t, klamm.Brokers[0], dir), dir)
		}
	})
	t.Run("DumpLogSegments", func(t *testing.T) { verifyWithKafkasTool(t, klamm.Brokers[0]) })
}

// liveALittle creates, writes, grows, reconfigures and deletes topics on two
// brokers, and stops the second.
func liveALittle(t *testing.T, c *harness.Cluster, kind harness.Kind, base time.Time) {
	c.Start(t, kind)
	c.Start(t, kind)
	admin, ctx := c.Admin(t), harness.Context(t)
	c.CreateTopic(t, "orders", map[string]string{"segment.bytes": "4000", "index.interval.bytes": "500", "max.message.bytes": "500000"},
		slices.Repeat([][]int32{{0, 1}}, len(codecs))...)
	for partition, records := range sampleRecords("orders", base) {
		producer := c.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(codecs[partition]))
		for _, record := range slices.Delete(records, 5, 6) { // That one is larger than a segment.
			record.Value = record.Value[:min(len(record.Value), 1000)]
			record.Timestamp = record.Timestamp.Add(time.Duration(record.Offset) * time.Second)
			require.NoError(t, producer.ProduceSync(ctx, record).FirstErr())
		}
	}

	c.CreateTopic(t, "grown", nil, []int32{1, 0})
	grow := kmsg.NewPtrCreatePartitionsRequest()
	grow.TimeoutMillis = 30000
	grow.Topics = []kmsg.CreatePartitionsRequestTopic{
		{Topic: "grown", Count: 2, Assignment: []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: []int32{0, 1}}}},
	}
	grown, err := grow.RequestWith(ctx, c.Client(t))
	require.NoError(t, err)
	require.Zero(t, grown.Topics[0].ErrorCode)
	c.CreateTopic(t, "doomed", nil, []int32{0, 1})
	c.DeleteTopic(t, "doomed")
	c.AwaitDeleted(t, "doomed")

	set := func(name, value string) []kadm.AlterConfig { return []kadm.AlterConfig{{Name: name, Value: &value}} }
	altered := func(responses kadm.AlterConfigsResponses, err error) {
		require.NoError(t, err)
		require.NoError(t, responses[0].Err)
	}
	altered(admin.AlterTopicConfigs(ctx, set("min.cleanable.dirty.ratio", "0.00010"), "orders"))
	altered(admin.AlterBrokerConfigs(ctx, set("message.max.bytes", "2000000")))
	altered(admin.AlterBrokerConfigs(ctx, set("log.retention.ms", "90000000"), 0))

	c.Brokers[1].Shutdown(t)
	c.AwaitGone(t, c.Brokers[1])
}

// varying are the parts of a znode that differ from run to run.
var varying = regexp.MustCompile(`("(timestamp|port|jmx_port|topic_id|id|broker|block_start|block_end)":|127\.0\.0\.1:)("[^"]*"|-?\d+)`)

// dumpZnodes gives the content of each znode, in a form that can be compared.
func dumpZnodes(t *testing.T, c *harness.Cluster) map[string]any {
	z, dump := c.Znodes(t), map[string]any{}
	for pending := []string{"/"}; len(pending) > 0; pending = pending[1:] {
		name := pending[0]
		data, stat, err := z.Get(path.Join(z.Chroot, name))
		require.NoError(t, err)
		children, _, err := z.Children(path.Join(z.Chroot, name))
		require.NoError(t, err)
		for _, child := range children {
			pending = append(pending, path.Join(name, child))
		}
		if stat.EphemeralOwner != 0 {
			name += " (ephemeral)"
		}
		var content any = string(data)
		_ = json.Unmarshal(varying.ReplaceAllFunc(data, maskVarying), &content) // Not all hold JSON.
		dump[name] = content
	}
	return dump
}

// maskVarying keeps the difference between a string and a number.
func maskVarying(match []byte) []byte {
	parts := varying.FindSubmatch(match)
	if parts[3][0] == '"' {
		return slices.Concat(parts[1], []byte(`"varies"`))
	}
	return slices.Concat(parts[1], []byte("0"))
}

func describeSettings(t *testing.T, c *harness.Cluster, kind kmsg.ConfigResourceType, name string) map[string]kmsg.DescribeConfigsResponseResourceConfig {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.IncludeSynonyms = true
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}
	response, err := request.RequestWith(harness.Context(t), c.Client(t).Broker(0))
	require.NoError(t, err)
	require.Zero(t, response.Resources[0].ErrorCode)
	byName := map[string]kmsg.DescribeConfigsResponseResourceConfig{}
	for _, entry := range response.Resources[0].Configs {
		byName[entry.Name] = entry
	}
	return byName
}

func compareSettings(t *testing.T, java, klamm *harness.Cluster, kind kmsg.ConfigResourceType, resource string) {
	want, got := describeSettings(t, java, kind, resource), describeSettings(t, klamm, kind, resource)
	require.NotEmpty(t, want)
	for name := range got {
		_, known := want[name]
		assert.True(t, known || strings.HasPrefix(name, "klamm."), "Kafka does not describe %s", name)
	}
	for name, entry := range want {
		switch name {
		case "listeners", "log.dirs", "zookeeper.connect": // Each cluster has its own.
		case "listener.security.protocol.map": // Kafka's default comes in the order of a hash table.
		case "socket.receive.buffer.bytes": // Klamm's default leaves it to the system.
		default:
			// Klamm changes fewer of a broker's settings live than Kafka does.
			entry.ReadOnly = entry.ReadOnly || kind == kmsg.ConfigResourceTypeBroker && got[name].ReadOnly
			assert.Equal(t, entry, got[name], name)
		}
	}
}

// segmentFiles gives the size of each log file, and the bytes of each index. The
// logs' own bytes hold producer ids, which differ.
func segmentFiles(t *testing.T, b *harness.Broker, partition string) map[string]string {
	entries, err := os.ReadDir(filepath.Join(b.Dir, partition))
	require.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(b.Dir, partition, entry.Name()))
		require.NoError(t, err)
		if strings.HasSuffix(entry.Name(), "index") || entry.Name() == "leader-epoch-checkpoint" {
			files[entry.Name()] = fmt.Sprintf("%x", data)
		} else {
			files[entry.Name()] = fmt.Sprint(len(data), " bytes")
		}
	}
	return files
}

func verifyWithKafkasTool(t *testing.T, b *harness.Broker) {
	dump := func(pattern string, flags ...string) (output string, files int) {
		paths, err := filepath.Glob(filepath.Join(b.Dir, "orders-*", pattern))
		require.NoError(t, err)
		result := harness.Reference(t, "kafka.tools.DumpLogSegments", append(flags, "--files", strings.Join(paths, ","))...).Try(t)
		require.Zero(t, result.Code, result.Stderr)
		require.Empty(t, result.Stderr) // It reports mismatches there, and exits with 0.
		return result.Stdout, len(paths)
	}
	output, files := dump("0*", "--deep-iteration")
	require.Greater(t, files, 8*len(codecs), "the segments should have rolled")
	require.Equal(t, len(codecs)*(recordsPerCodec-1), strings.Count(output, "\n| offset: "))
	require.Equal(t, len(codecs)*(recordsPerCodec-1), strings.Count(output, "isvalid: true"))
	require.NotContains(t, output, "invalid bytes")
	output, files = dump("*index", "--index-sanity-check")
	require.Equal(t, files, strings.Count(output, "passed sanity check"))
}
