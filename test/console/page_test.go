//go:build full

package console

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
)

func TestFullConsoleTypes(t *testing.T) {
	tsc := filepath.Join(harness.Fetch(t, "fetch-browser"), "node_modules/.bin/tsc")
	result := harness.Program(tsc, "-p", filepath.Join(harness.Root(t), "broker/internal/console/page")).Try(t)
	require.Zero(t, result.Code, result.Stdout+result.Stderr)
}

func TestFullConsoleShowsAJavaBroker(t *testing.T) {
	checkRoutes(t, harness.StartCluster(t, nil, harness.Klamm, harness.Klamm, harness.Java))
}

func TestFullConsoleOutlastsWhatHangs(t *testing.T) {
	c := harness.StartCluster(t, map[string]string{"zookeeper.session.timeout.ms": "120000"}, harness.Klamm, harness.Klamm)
	c.CreateTopic(t, "here", nil, []int32{0})
	c.CreateTopic(t, "there", nil, []int32{1})
	get := site(c.Brokers[0].Get)

	c.Brokers[1].Pause(t)
	awaitText(t, get, "status", "broker 1 is not answering", "Figures from broker 1 are missing")
	awaitText(t, get, "topic?name=here", `"start":0,"end":0`)
	c.Brokers[1].Resume(t)
	awaitText(t, get, "status", "Healthy")

	c.ZooKeeper.Pause(t)
	defer c.ZooKeeper.Resume(t)
	requireRefusal(t, get, "znode", http.StatusBadGateway, "ZooKeeper is not answering")
	awaitText(t, get, "topic?name=there", `"start":0,"end":0`)
}

func TestFullConsolePage(t *testing.T) {
	// The default port would pass to any broker that starts once the page's own is dead.
	c := harness.StartCluster(t, map[string]string{"klamm.http.listener": "127.0.0.1:0"}, harness.Klamm, harness.Klamm, harness.Klamm)
	b := openBrowser(t, c.Brokers[0].URL(t))
	t.Run("empty", func(t *testing.T) {
		b.visit(t, "", "Healthy: 3 brokers", "No topics to show")
		b.shoot(t, "overview")
		b.visit(t, "groups", "No groups to show")
		b.visit(t, "reassignments", "No partition is moving")
		b.visit(t, "records", "Choose a topic")
		b.visit(t, "nowhere", "no such page")
		b.visit(t, "topic?name=absent", `There is no topic "absent"`)
		b.shoot(t, "error")
	})
	openShop(t, c)
	t.Run("markup is text", func(t *testing.T) { showMarkup(t, c, b) })
	t.Run("a reassignment", func(t *testing.T) { showReassignment(t, c, b) })
	t.Run("keyboard", func(t *testing.T) { useKeyboard(t, b) })
	t.Run("tour", func(t *testing.T) {
		for _, stop := range [][3]string{
			{"topics", "topics", "payments"}, {"topic", "topic?name=orders", "Groups that read it"},
			{"groups", "groups", "billing"}, {"group", "group?name=billing", "Member id"},
			{"znode", "znodes?name=/brokers/topics/payments", "topic_id"}, {"overview", "", "Broker 2"},
		} {
			b.visit(t, stop[1], stop[2])
			b.shoot(t, stop[0])
		}
	})
	t.Run("a broker is killed", func(t *testing.T) {
		c.Brokers[2].Kill()
		b.see(t, "#status", "Degraded", "under-replicated", "broker 2 is down")
		b.see(t, "tbody tr:nth-child(3)", "down")
		b.click(t, "#status summary")
		b.see(t, "#status", "Start broker 2.")
		b.shoot(t, "killed")
		c.Brokers[2].Start(t, harness.Klamm)
		b.see(t, "#status", "Healthy: 3 brokers")
	})
	t.Run("its own broker is killed", func(t *testing.T) {
		c.Brokers[0].Kill()
		b.see(t, "#status", "This broker is not answering. What you see is from")
		b.see(t, "main", "Broker 2")
		b.shoot(t, "lost")
	})
}

// openShop makes some topics, and keeps a producer and a slow group busy on them.
func openShop(t *testing.T, c *harness.Cluster) {
	sizes := map[string]int32{"orders": 12, "payments": 6, "page-views": 24, "inventory": 9}
	for name, size := range sizes {
		var replicas [][]int32
		for i := range size {
			replicas = append(replicas, []int32{i % 3, (i + 1) % 3, (i + 2) % 3})
		}
		c.CreateTopic(t, name, map[string]string{"min.insync.replicas": "2"}, replicas...)
	}
	writer := producer(t, c)
	reader := c.Client(t, kgo.ConsumerGroup("billing"), kgo.ClientID("billing-1"), kgo.ConsumeTopics("orders", "payments"), kgo.AutoCommitInterval(time.Second))
	var busy sync.WaitGroup
	t.Cleanup(busy.Wait)
	every := func(period time.Duration, work func(ctx context.Context, tick int)) {
		busy.Go(func() {
			for tick, ticker := 0, time.Tick(period); t.Context().Err() == nil; tick++ {
				<-ticker
				work(t.Context(), tick)
			}
		})
	}
	every(200*time.Millisecond, func(ctx context.Context, tick int) {
		for name, size := range sizes {
			for i := range int32(100 + 40*math.Sin(float64(tick)/25)) {
				record := textRecord(name, i%size, fmt.Sprintf(`{"id":%d,"item":"rope","quantity":%d}`, tick*1000+int(i), i%7+1))
				record.Key = fmt.Append(nil, "customer-", i)
				writer.TryProduce(ctx, record, nil)
			}
		}
	})
	every(200*time.Millisecond, func(ctx context.Context, _ int) { reader.PollRecords(ctx, 210) })
}

func showMarkup(t *testing.T, c *harness.Cluster, b *browser) {
	const script, image = `<script>window.ran = true</script>`, `<img src=x onerror="window.ran = true">`
	c.CreateTopic(t, "comments", nil, []int32{1, 2, 0})
	teller := producer(t, c, kgo.TransactionalID("teller"))
	require.NoError(t, teller.BeginTransaction())
	produce(t, teller, textRecord("comments", 0, "taken back"))
	require.NoError(t, teller.EndTransaction(harness.Context(t), kgo.TryAbort))
	b.visit(t, "records?topic=comments", "No records", "1 more, aborted or not yet stable")
	produce(t, producer(t, c), textRecord("comments", 0, "\x00\x00\x00\x01\x07\x10Grüße\xff"), &kgo.Record{
		Topic: "comments", Key: []byte(image), Value: []byte(script), Headers: []kgo.RecordHeader{{Key: "<b>", Value: []byte(image)}},
	})
	commit(t, c.Admin(t), image, "comments", 1)
	requireInert := func() {
		require.False(t, run(t, b, chromedp.Evaluate[bool](`'ran' in window || !!document.querySelector('main :is(script, img, b)')`)))
	}

	b.visit(t, "records?topic=comments&uncommitted=true", script, "Grüße", "abort marker")
	b.see(t, ".record.aborted", "taken back", "aborted")
	b.click(t, ".record summary")
	b.see(t, ".record .whole", script, image, "Header <b>")
	requireInert()
	b.shoot(t, "records")
	b.visit(t, "records?topic=comments&as=hex", "00 00 00 01 07 10 47 72 c3 bc")
	b.visit(t, "groups", image)
	requireInert()
}

func showReassignment(t *testing.T, c *harness.Cluster, b *browser) {
	admin := c.Admin(t)
	c.CreateTopic(t, "archive", throttled, []int32{0, 1})
	fill(t, producer(t, c), "archive", 0, 16)
	throttle(t, admin, "1")
	move(t, admin, "archive", 0, 0, 2)
	b.visit(t, "reassignments", "running", "of 8 MB", "1 partition moving")
	b.shoot(t, "running")
	throttle(t, admin, "100000000")
	b.see(t, "main", "finished", "8 MB of 8 MB")
}

func useKeyboard(t *testing.T, b *browser) {
	b.press(t, "2", chromedp.ModifierAlt)
	b.see(t, "main", "page-views")
	b.search(t, "pay")
	b.see(t, "h1", "Topics 1")
	b.press(t, "1", chromedp.ModifierAlt)
	b.see(t, "main", "Broker 2")
	b.search(t, "pay")
	b.see(t, ".lane", "0\n6 replicas")
	b.press(t, kb.Tab+kb.ArrowRight+kb.ArrowDown)
	b.see(t, ".caption", "payments-1")

	// Focus and the cursor outlive a poll, which the chart's clock gives away.
	clock := chromedp.Evaluate[string](`document.querySelector('.times').innerText`)
	before := run(t, b, clock)
	harness.Eventually(t, "a poll", func() error {
		if run(t, b, clock) == before {
			return fmt.Errorf("the chart is still at %s", before)
		}
		return nil
	})
	b.press(t, kb.Enter)
	b.see(t, "h1", "payments")
	b.press(t, kb.Tab+kb.Enter)
	b.see(t, "main", "customer-")
	b.search(t, "customer-59"+kb.Enter)
	b.see(t, "main", "found among")
	b.press(t, kb.Tab+kb.Tab+kb.Tab+kb.Tab+kb.Enter)
	b.see(t, ".record[open]", "customer-59", "Compression")
	b.shoot(t, "search")
}

func TestFullConsoleLogin(t *testing.T) {
	s := startWithUsers(t)
	// The test's authority is not among Chromium's. Opening http:// leads to https://.
	b := openBrowser(t, s.Brokers[0].URL(t), chromedp.IgnoreCertErrors)
	b.visit(t, "topics", "Log in")
	require.Equal(t, s.root(t)+"/#/topics", run(t, b, chromedp.Location()))
	b.press(t, "alice"+kb.Tab+"alice"+kb.Enter)
	b.see(t, "main", "The user, password or token is wrong.")
	b.shoot(t, "login")
	b.press(t, "-secret"+kb.Enter)
	b.see(t, "body", "User:alice", "Topics 2", "shared", "listed")
	b.root = s.root(t)
	b.visit(t, "", "2 topics")
	b.shoot(t, "alice")
	b.visit(t, "znodes", "Only super users")
	b.click(t, "#logout")
	b.see(t, "main", "Log in")
	require.NotContains(t, run(t, b, chromedp.Evaluate[string]("document.body.textContent")), "Healthy")
}
