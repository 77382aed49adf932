//go:build full

// Package streams_test runs a Kafka Streams application, Shop.java, on Klamm.
package streams_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
	"klamm/test/internal/proc"
)

const (
	customers = 7
	window    = 10 * time.Second // As in Shop.java.
)

// results holds the values written under each key, in order.
type results map[string][]string

func TestFullStreamsAreExactWhileProcessesAreKilled(t *testing.T) {
	classpath := harness.CompileJava(t, harness.Jars(t, "streams-3.9.2", "org.apache.kafka:kafka-streams:3.9.2"), "Shop.java")
	for _, guarantee := range []string{"exactly_once_v2", "exactly_once"} {
		t.Run(guarantee, func(t *testing.T) { runShop(t, classpath, guarantee) })
	}
}

func runShop(t *testing.T, classpath, guarantee string) {
	c := harness.StartCluster(t, map[string]string{
		"default.replication.factor": "3", "min.insync.replicas": "2", "auto.create.topics.enable": "false",
		"transaction.state.log.num.partitions":                        "3",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "500",
	}, harness.Klamm, harness.Klamm, harness.Klamm)
	for _, topic := range []string{"orders", "payments", "sales", "counts"} {
		c.CreateTopic(t, topic, nil, []int32{0, 1, 2}, []int32{1, 2, 0}, []int32{2, 0, 1})
	}
	admin := c.Admin(t)
	counts := c.Client(t, kgo.ConsumeTopics("counts"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	stopOrders := startOrders(t, c)

	shop, bootstrap := proc.NewServer(t, "the application"), c.Bootstrap()
	startShop := func(stateDir string) {
		shop.Start(t, harness.JavaProgram(t, classpath, "Shop", bootstrap, guarantee, stateDir).Cmd())
		awaitFreshCounts(t, shop, counts)
	}
	stateDir := t.TempDir()
	startShop(stateDir)
	// Each broker in turn, so the controller and every coordinator die at least once.
	for i, b := range c.Brokers {
		b.Kill()
		if i == 1 {
			shop.Kill()
			startShop(stateDir)
		}
		c.AwaitGone(t, b)
		awaitFreshCounts(t, shop, counts)
		b.Start(t, harness.Klamm)
		awaitAllInSync(t, c, admin)
	}
	shop.Kill()
	startShop(t.TempDir()) // Its state must come from the changelogs.

	wantSales, wantCounts := stopOrders()
	awaitCounts(t, shop, c, len(wantSales))
	shop.Stop(t)
	require.Equal(t, wantSales, readCommitted(t, c, "sales"))
	require.Equal(t, wantCounts, readCommitted(t, c, "counts"))
}

// startOrders writes orders and their payments at a steady pace. The function
// that stops it returns what the application must make of them.
func startOrders(t *testing.T, c *harness.Cluster) (stop func() (sales, counts results)) {
	producer := c.Client(t)
	sales, counts := results{}, results{}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		written := kgo.AbortingFirstErrPromise(producer)
		for n, tick := 0, time.Tick(20*time.Millisecond); ctx.Err() == nil; n++ {
			at := <-tick
			order, customer, amount := fmt.Sprint("order", n), fmt.Sprint("customer", n%customers), strconv.Itoa(3*n)
			for topic, value := range map[string]string{"orders": customer, "payments": amount} {
				record := &kgo.Record{Topic: topic, Key: []byte(order), Value: []byte(value), Timestamp: at}
				producer.Produce(t.Context(), record, written.Promise())
			}
			sales[order] = []string{customer + " paid " + amount}
			key := fmt.Sprint(customer, "@", at.Truncate(window).UnixMilli())
			counts[key] = append(counts[key], strconv.Itoa(len(counts[key])+1))
		}
		done <- written.Err()
	}()
	return func() (results, results) {
		cancel()
		require.NoError(t, <-done)
		return sales, counts
	}
}

// awaitFreshCounts waits until each partition of the output has a committed
// count of an order that is placed from now on.
func awaitFreshCounts(t *testing.T, shop *proc.Server, counts *kgo.Client) {
	t.Helper()
	since, fresh := time.Now(), map[int32]bool{}
	shop.Await(t, "counts of new orders", func() error {
		for _, record := range poll(counts) {
			if record.Timestamp.After(since) {
				fresh[record.Partition] = true
			}
		}
		if len(fresh) < 3 {
			return fmt.Errorf("only in partitions %v", fresh)
		}
		return nil
	})
	t.Logf("new orders were counted after %v", time.Since(since).Round(time.Millisecond))
}

// awaitCounts waits until the output has a step of a count for every order.
func awaitCounts(t *testing.T, shop *proc.Server, c *harness.Cluster, orders int) {
	t.Helper()
	reader, seen := c.Client(t, kgo.ConsumeTopics("counts"), kgo.FetchIsolationLevel(kgo.ReadCommitted())), 0
	shop.Await(t, "every order to be counted", func() error {
		if seen += len(poll(reader)); seen < orders {
			return fmt.Errorf("%d of %d", seen, orders)
		}
		return nil
	})
}

func poll(client *kgo.Client) []*kgo.Record {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return client.PollFetches(ctx).Records()
}

// awaitAllInSync covers the internal topics too, so that the next kill is survivable.
func awaitAllInSync(t *testing.T, c *harness.Cluster, admin *kadm.Client) {
	t.Helper()
	topics, err := admin.ListTopicsWithInternal(harness.Context(t))
	require.NoError(t, err)
	require.Regexp(t, `shop-\S+-repartition`, fmt.Sprint(topics.Names()))
	for topic := range topics {
		c.AwaitInSync(t, topic)
	}
}

// readCommitted reads a topic to its very end, which it reaches only if no
// transaction is left open.
func readCommitted(t *testing.T, c *harness.Cluster, topic string) results {
	t.Helper()
	ends, err := c.Admin(t).ListEndOffsets(harness.Context(t), topic)
	require.NoError(t, errors.Join(err, ends.Error()))
	reader := c.Client(t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	got, next, committed := results{}, map[int32]int64{}, 0
	harness.Eventually(t, "the end of "+topic, func() error {
		for _, record := range poll(reader) {
			next[record.Partition] = record.Offset + 1
			if !record.Attrs.IsControl() {
				got[string(record.Key)] = append(got[string(record.Key)], string(record.Value))
				committed++
			}
		}
		for partition, end := range ends[topic] {
			if next[partition] < end.Offset {
				return fmt.Errorf("partition %d is read to %d of %d", partition, next[partition], end.Offset)
			}
		}
		return nil
	})
	t.Logf("%s has %d committed records", topic, committed)
	return got
}
