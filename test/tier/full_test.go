//go:build full

package tier_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
	"klamm/test/harness/s3test"
	"klamm/test/harness/zktest"
)

func (p *topic) requireJavaReads() {
	classpath := harness.CompileJava(p.t, harness.ReferenceClasspath(p.t), "testdata/ReadAll.java")
	for level, records := range map[string][]*kgo.Record{"read_committed": p.committed, "read_uncommitted": p.all} {
		var want strings.Builder
		for _, r := range records {
			fmt.Fprintf(&want, "%d %d %s %x\n", r.Offset, r.Timestamp.UnixMilli(), r.Key, sha256.Sum256(r.Value))
		}
		require.Equal(p.t, want.String(), harness.JavaProgram(p.t, classpath, "ReadAll", p.Bootstrap(), p.name, level).Run(p.t), level)
	}
}

// awaitNoLitter waits until the store has three objects for each segment, in
// order and without repeats, and one manifest with its pages.
func awaitNoLitter(t *testing.T, store *s3test.Server, prefix string) (segments int) {
	harness.Eventually(t, "abandoned uploads to be collected", func() error {
		bases, kinds := map[string]bool{}, map[string]int{}
		for _, key := range store.Keys(t, prefix) {
			name := key[strings.LastIndexByte(key, '/')+1:]
			bases[name[:20]] = true
			kinds[name[strings.IndexByte(name, '.'):]]++
		}
		segments = len(bases)
		if kinds[".log"] != segments || kinds[".index"] != segments || kinds[".state"] != segments || kinds[".manifest"] != 1 {
			return fmt.Errorf("there are %v for %d segments", kinds, segments)
		}
		return nil
	})
	return segments
}

func TestFullTierSurvivesKillsAndOutages(t *testing.T) {
	const segmentBytes = 2 << 20
	store := s3test.Start(t)
	settings := brisk(store.Settings("faults"))
	// An upload then takes a third of a second, so there is always one to interrupt.
	settings["remote.log.manager.copy.max.bytes.per.second"] = fmt.Sprint(2 * segmentBytes)
	settings["min.insync.replicas"], settings["auto.leader.rebalance.enable"] = "2", "false"
	c := harness.StartCluster(t, settings, harness.Klamm, harness.Klamm, harness.Klamm)
	p := newTopic(t, c, "faults", segmentBytes, 0, 1, 2)
	for round := range 3 {
		store.Kill()
		leader := c.Brokers[c.AwaitInSync(t, p.name)[0].Leader]
		p.transact(12)
		awaitAbove(t, leader, "klamm_tier_failing_partitions", 0)
		require.GreaterOrEqual(t, len(p.localSegments(leader)), 12)
		uploaded := metric(t, leader, "klamm_tier_uploaded_bytes_total")
		store.Restart(t)

		awaitAbove(t, leader, "klamm_tier_uploaded_bytes_total", uploaded+float64(round+2)*segmentBytes)
		require.Positive(t, metric(t, leader, "klamm_tier_backlog_bytes"), "the leader is in the middle of its uploads")
		leader.Kill()
		c.AwaitGone(t, leader)
		p.transact(4)
		leader.Start(t, harness.Klamm)
		c.AwaitInSync(t, p.name)
	}
	p.awaitTiered()
	require.Greater(t, len(p.all)*len(p.all[0].Value), 10*2*segmentBytes)
	require.Greater(t, p.offsetAt(earliestLocal), p.all[len(p.all)*8/10].Offset)
	t.Logf("%d segments are in the store", awaitNoLitter(t, store, "faults/"))
	p.requireJavaReads()
}

func TestFullTierSharesABucketAndListsManyPages(t *testing.T) {
	store, zooKeeper := s3test.Start(t), zktest.Start(t)
	var topics []*topic
	for _, segments := range []int{360, 10} {
		c := harness.NewCluster(zooKeeper, brisk(store.Settings("shared")))
		c.Start(t, harness.Klamm)
		p := newTopic(t, c, "same-name", 2048, 0)
		for range segments / 10 {
			p.write(10)
			p.awaitTiered()
		}
		topics = append(topics, p)
	}
	large, small := topics[0], topics[1]
	require.Greater(t, len(store.Keys(t, "shared/")), 1050, "S3 lists 1000 at a time")

	// A new leader reads the manifest with its page, and sweeps the folder.
	large.Brokers[0].Shutdown(t)
	large.Brokers[0].Start(t, harness.Klamm)
	large.write(10)
	large.awaitTiered()
	large.requireWhole()
	large.DeleteTopic(t, large.name)
	harness.Eventually(t, "the deleted topic's objects to go", func() error { return atMost(40, len(store.Keys(t, "shared/"))) })
	small.requireWhole()
}

func TestFullTierKeepsTheRoadToJavaOpen(t *testing.T) {
	settings := inDirectory(t.TempDir())
	settings["transaction.state.log.replication.factor"], settings["transaction.state.log.min.isr"] = "1", "1"
	c := harness.StartCluster(t, settings, harness.Klamm)
	p := newTopic(t, c, "back", smallSegments, 0)
	p.transact(20)
	untier := func(b *harness.Broker) *harness.Broker {
		delete(b.Settings, "remote.log.storage.system.enable")
		delete(b.Settings, "klamm.remote.storage.url")
		return b
	}
	p.awaitTiered()
	java := untier(c.Add(t))
	java.Launch(t, harness.Java)
	require.NotZero(t, java.Wait(t))
	require.Contains(t, java.Output(), "remote.storage.enable=true", "Kafka does not stay in a cluster with a tiered topic")

	p.turnOff()
	c.Brokers[0].Shutdown(t)
	untier(c.Brokers[0]).Start(t, harness.Java)
	c.AwaitInSync(t, p.name)
	p.requireJavaReads()
}
