package monitoring_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/health"
	"klamm/test/harness"
)

func TestMonitoring(t *testing.T) {
	c := harness.StartCluster(t, map[string]string{
		"transaction.state.log.num.partitions":                        "1",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "100",
		"log.cleaner.backoff.ms":                                      "100",

		// Some metrics exist only with ACLs.
		"authorizer.class.name":           "kafka.security.authorizer.AclAuthorizer",
		"super.users":                     "User:ANONYMOUS",
		"klamm.http.metrics.login.enable": "false",
	}, harness.Klamm, harness.Klamm, harness.Klamm)
	t.Run("traffic", func(t *testing.T) { testTraffic(t, c) })
	t.Run("lag", func(t *testing.T) { testLag(t, c, 1, c.Brokers...) })
	t.Run("transactions", func(t *testing.T) { testTransactions(t, c) })
	t.Run("cleaner", func(t *testing.T) { testCleaner(t, c) })
	testNames(t, c) // Some metrics are served only once the steps above have happened.
	testReadiness(t, c)
	testFailures(t, c)
}

func produce(t *testing.T, client *kgo.Client, records ...*kgo.Record) {
	t.Helper()
	for _, record := range records {
		require.NoError(t, client.ProduceSync(harness.Context(t), record).FirstErr())
	}
}

func commit(t *testing.T, c *harness.Cluster, group, topic string, offsets ...int64) {
	t.Helper()
	all, admin := kadm.Offsets{}, c.Admin(t)
	for partition, offset := range offsets {
		all.AddOffset(topic, int32(partition), offset, -1)
	}
	harness.Eventually(t, "the commit", func() error { return admin.CommitAllOffsets(harness.Context(t), group, all) })
}

func testTraffic(t *testing.T, c *harness.Cluster) {
	c.CreateTopic(t, "orders", map[string]string{"min.insync.replicas": "2"}, []int32{0, 1, 2})
	client, leader := c.Client(t), c.Brokers[0]
	for range 5 {
		produce(t, client, &kgo.Record{Topic: "orders", Value: []byte("an order")})
	}
	c.Read(t, "orders", 5)
	stored, err := os.Stat(filepath.Join(leader.Dir, "orders-0", "00000000000000000000.log"))
	require.NoError(t, err)
	size := float64(stored.Size())

	await(t, `klamm_topic_records_in_total{topic="orders"}`, 5, c.Brokers...)
	await(t, `klamm_topic_bytes_in_total{topic="orders"}`, size, c.Brokers...)
	await(t, `klamm_topic_bytes_out_total{topic="orders"}`, size, c.Brokers...)
	await(t, `klamm_topic_size_bytes{topic="orders"}`, 3*size, c.Brokers...)
	await(t, "klamm_replication_bytes_in_total", 2*size, c.Brokers...)
	await(t, "klamm_replication_bytes_out_total", 2*size, leader)
	awaitBetween(t, `klamm_request_duration_seconds_count{api="Produce"}`, 5, 10, leader)
	awaitSome(t, `klamm_request_duration_seconds_count{api="Fetch"}`, leader)
	awaitSome(t, `klamm_request_duration_seconds_count{api="FetchFollower"}`, leader)
	awaitSome(t, "klamm_connections", leader)
	awaitSome(t, "klamm_zookeeper_request_duration_seconds_count", leader)
	await(t, "klamm_zookeeper_connected", 3, c.Brokers...)
	await(t, "klamm_active_controller", 1, c.Brokers...)
	await(t, "klamm_leader_partitions", 1, c.Brokers...)
	awaitStatus(t, leader, 0, "Healthy: 3 brokers, 1 partition, all in sync.\n")

	misdirected := kmsg.NewPtrProduceRequest()
	misdirected.Topics = []kmsg.ProduceRequestTopic{{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: []byte{}}}}}
	_, err = client.Broker(1).Request(harness.Context(t), misdirected)
	require.NoError(t, err)
	await(t, `klamm_produce_errors_total{error="NOT_LEADER_OR_FOLLOWER"}`, 1, c.Brokers[1])
}

// testLag has one partition led by the broker elsewhere, which may be of either kind.
func testLag(t *testing.T, c *harness.Cluster, elsewhere int32, scraped ...*harness.Broker) {
	const records, seconds = `klamm_consumer_lag_records{group="late",topic="events"}`, `klamm_consumer_lag_seconds{group="late",topic="events"}`
	c.CreateTopic(t, "events", nil, []int32{0, elsewhere}, []int32{elsewhere, 0})
	client := c.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	write := func(partition int32, hoursAgo int) {
		produce(t, client, &kgo.Record{Topic: "events", Partition: partition, Timestamp: time.Now().Add(-time.Duration(hoursAgo) * time.Hour)})
	}
	write(0, 1)
	write(1, 4)
	write(1, 3)
	write(1, 2)
	expect := func(lag, hours float64) {
		t.Helper()
		await(t, records, lag, scraped...)
		awaitBetween(t, seconds, hours*3600, hours*4000, scraped...)
	}

	commit(t, c, "late", "events", 0, 1)
	expect(3, 3)

	_, err := c.Admin(t).DeleteRecords(harness.Context(t), kadm.OffsetsList{{Topic: "events", Partition: 1, At: 2}}.Offsets())
	require.NoError(t, err)
	commit(t, c, "late", "events", 0, 0) // Below the start of the log.
	expect(4, 2)

	commit(t, c, "late", "events", 0, 3)
	expect(1, 1)
	commit(t, c, "late", "events", 1, 3)
	expect(0, 0)
	await(t, `klamm_groups{state="Empty"}`, 1, scraped...)
}

func testTransactions(t *testing.T, c *harness.Cluster) {
	c.CreateTopic(t, "payments", nil, []int32{0, 1, 2})
	begin := func(client *kgo.Client) {
		require.NoError(t, client.BeginTransaction())
		produce(t, client, &kgo.Record{Topic: "payments"})
	}
	client := c.Client(t, kgo.TransactionalID("payer"))
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		begin(client)
		await(t, "klamm_open_transactions", 1, c.Brokers...)
		require.NoError(t, client.EndTransaction(harness.Context(t), end))
	}
	await(t, `klamm_transaction_duration_seconds_count{outcome="commit"}`, 2, c.Brokers...)
	await(t, `klamm_transaction_duration_seconds_count{outcome="abort"}`, 1, c.Brokers...)

	commit(t, c, "books", "payments", 5) // Only the last marker is left.
	await(t, `klamm_consumer_lag_records{group="books",topic="payments"}`, 1, c.Brokers...)
	seconds, _ := total(t, `klamm_consumer_lag_seconds{group="books",topic="payments"}`, c.Brokers...)
	require.Zero(t, seconds)

	begin(c.Client(t, kgo.TransactionalID("sleeper"), kgo.TransactionTimeout(2*time.Second)))
	await(t, "klamm_transaction_timeouts_total", 1, c.Brokers...)
	await(t, "klamm_open_transactions", 0, c.Brokers...)
}

func testCleaner(t *testing.T, c *harness.Cluster) {
	c.CreateTopic(t, "prices", map[string]string{"cleanup.policy": "compact", "segment.bytes": "100"}, []int32{0, 1, 2})
	client := c.Client(t)
	for range 4 {
		produce(t, client, &kgo.Record{Topic: "prices", Key: []byte("tea"), Value: []byte("3")})
	}
	awaitSome(t, "klamm_cleaner_passes_total", c.Brokers[0])
	awaitSome(t, "klamm_cleaner_bytes_total", c.Brokers[0])
	await(t, "klamm_cleaner_failures_total", 0, c.Brokers...)
}

var (
	metricName = regexp.MustCompile(`\b((?:klamm|process)_[a-z_]+?)(?:_bucket|_count|_sum)?\b`)
	typeLine   = regexp.MustCompile(`(?m)^# TYPE (\w+)`)
)

func namesIn(pattern *regexp.Regexp, text string) []string {
	names := map[string]bool{}
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		names[match[1]] = true
	}
	return slices.Sorted(maps.Keys(names))
}

func fileText(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(t), name))
	require.NoError(t, err)
	return string(text)
}

// testNames comes after the steps that give each series a reason to exist.
func testNames(t *testing.T, c *harness.Cluster) {
	var scrapes string
	for _, b := range c.Brokers {
		scrapes += scrape(t, b)
	}
	served := namesIn(typeLine, scrapes)
	for _, file := range []string{"monitoring/alerts.yml", "monitoring/dashboard.json", "docs/monitoring.md"} {
		named := namesIn(metricName, fileText(t, file))
		require.NotEmpty(t, named, file)
		require.Subset(t, served, named, "%s names a metric that no broker serves", file)
	}
	manual := fileText(t, "docs/monitoring.md")
	for _, name := range namesIn(regexp.MustCompile(`(?m)^# TYPE (klamm_\w+)`), scrapes) {
		require.Contains(t, manual, "`"+name+"`", "docs/monitoring.md lacks a metric")
	}
}

// testReadiness holds a restarted broker out of one ISR with a throttle.
func testReadiness(t *testing.T, c *harness.Cluster) {
	c.CreateTopic(t, "slow", map[string]string{"leader.replication.throttled.replicas": "*"}, []int32{0, 2})
	admin, restarted := c.Admin(t), c.Brokers[2]
	throttle := func(change kadm.AlterConfig) {
		change.Name = "leader.replication.throttled.rate"
		altered, err := admin.AlterBrokerConfigs(harness.Context(t), []kadm.AlterConfig{change}, 0)
		require.NoError(t, err)
		require.NoError(t, altered[0].Err)
	}
	throttle(kadm.AlterConfig{Value: new("1")})
	restarted.Shutdown(t)
	client := c.Client(t, kgo.ProducerBatchCompression(kgo.NoCompression()))
	for range 20 {
		produce(t, client, &kgo.Record{Topic: "slow", Value: make([]byte, 100_000)})
	}
	restarted.Start(t, harness.Klamm)
	awaitProbe(t, restarted, "/readyz", http.StatusServiceUnavailable, "replicas that are not in sync yet: 1\n")
	awaitStatus(t, restarted, 2, "Replicas on broker 2 are behind their leaders.")
	awaitSome(t, "klamm_follower_max_lag_records", c.Brokers[0])
	throttle(kadm.AlterConfig{Op: kadm.DeleteConfig})
	awaitProbe(t, restarted, "/readyz", http.StatusOK, "ok")
}

func testFailures(t *testing.T, c *harness.Cluster) {
	survivor, second, third := c.Brokers[0], c.Brokers[1], c.Brokers[2]
	c.CreateTopic(t, "single", nil, []int32{1})
	c.CreateTopic(t, "risky", map[string]string{"unclean.leader.election.enable": "true"}, []int32{1, 2})
	for _, b := range c.Brokers {
		awaitProbe(t, b, "/readyz", http.StatusOK, "ok")
		awaitProbe(t, b, "/safe-to-stop", http.StatusOK, "ok")
	}

	third.Shutdown(t)
	report := awaitStatus(t, survivor, 2, "broker 2 is down")
	require.Contains(t, report, "orders-0")
	require.Contains(t, report, "  Cause:      Replicas are down with broker 2.\n  Next step:  Start broker 2.\n")
	awaitSome(t, "klamm_under_replicated_partitions", survivor)
	awaitSome(t, "klamm_at_min_isr_partitions", survivor)
	awaitProbe(t, second, "/safe-to-stop", http.StatusServiceUnavailable, "min.insync.replicas")

	second.Pause(t)
	awaitStatus(t, survivor, 3, "without a leader")
	second.Kill()
	var parsed health.Report
	require.NoError(t, json.Unmarshal([]byte(awaitStatus(t, survivor, 3, "under-min-isr", "--json")), &parsed))
	require.Equal(t, "offline-partitions", parsed.Problems[0].Kind)
	require.Equal(t, []string{"risky-0", "single-0"}, parsed.Problems[0].Partitions)
	await(t, "klamm_offline_partitions", 2, survivor)
	awaitSome(t, "klamm_under_min_isr_partitions", survivor)
	awaitSome(t, "klamm_leader_elections_total", survivor)
	await(t, "klamm_unclean_leader_elections_total", 0, survivor)

	// Without ZooKeeper, a broker that starts is alive and not ready, and one that was ready stays so.
	c.ZooKeeper.Pause(t)
	third.Launch(t, harness.Klamm)
	awaitProbe(t, third, "/livez", http.StatusOK, "ok")
	awaitProbe(t, third, "/readyz", http.StatusServiceUnavailable, "starting")
	await(t, "klamm_zookeeper_connected", 0, survivor)
	awaitSome(t, "klamm_zookeeper_disconnects_total", survivor)
	awaitProbe(t, survivor, "/readyz", http.StatusOK, "ok")
	c.ZooKeeper.Resume(t)
	third.AwaitReady(t)
	await(t, "klamm_unclean_leader_elections_total", 1, survivor, third)

	second.Start(t, harness.Klamm)
	for _, b := range c.Brokers {
		awaitProbe(t, b, "/readyz", http.StatusOK, "ok")
	}
	awaitStatus(t, third, 0, "Healthy")
	await(t, "klamm_under_replicated_partitions", 0, c.Brokers...)
	awaitSome(t, "klamm_isr_expands_total", c.Brokers...)
}
