//go:build full

package console

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

// TestFullConsoleAtTenThousandPartitions logs times and costs, and judges none.
func TestFullConsoleAtTenThousandPartitions(t *testing.T) {
	c := harness.StartCluster(t, map[string]string{"zookeeper.session.timeout.ms": "60000"}, harness.Klamm, harness.Klamm, harness.Klamm)
	admin := c.Admin(t)
	for batch := range 10 {
		var names []string
		for i := range 20 {
			names = append(names, fmt.Sprintf("topic-%03d", batch*20+i))
		}
		created, err := admin.CreateTopics(harness.Context(t), 50, 3, nil, names...)
		require.NoError(t, err)
		require.NoError(t, created.Error())
	}
	awaitText(t, c.Brokers[0].Get, "status", "Healthy: 3 brokers, 10000 partitions", `"gaps":[]`)
	b := openBrowser(t, c.Brokers[0].URL(t))
	logCPU(t, c, "closed")
	b.visit(t, "", "200 topics", "10,000 partitions", "10,000 replicas")
	logCPU(t, c, "open")
	b.shoot(t, "overview")
	for _, view := range []string{"topics", "topic?name=topic-199", "znodes?name=/brokers/topics", ""} {
		before := threadTime(t, b)
		took := run(t, b, chromedp.Evaluate[float64](fmt.Sprintf(`new Promise((done) => {
			const start = performance.now();
			const drawn = () => requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
			new MutationObserver(drawn).observe(document.querySelector('main'), { childList: true });
			location.hash = %q;
		})`, "#/"+view), chromedp.EvalAwaitPromise))
		t.Logf("#/%s is drawn in %.0f ms, with %.0f ms of CPU on the page's thread", view, took, 1000*(threadTime(t, b)-before))
	}
	require.Less(t, run(t, b, chromedp.Evaluate[int](`document.querySelectorAll('*').length`)), 500, "no element for each partition")
	b.search(t, "topic-199")
	b.see(t, ".lane", "0\n50 replicas")
	b.visit(t, "topics", "1–100 of 200")
	b.click(t, ".pager a:last-child")
	b.see(t, "main", "101–200 of 200", "topic-199")
}

// threadTime is the page's CPU time in seconds, which a busy machine does not inflate.
func threadTime(t *testing.T, b *browser) float64 {
	_, err := chromedp.Call(b.ctx, performance.Enable, performance.EnableParams{})
	require.NoError(t, err)
	measured, err := chromedp.Call(b.ctx, performance.GetMetrics, cdp.Empty{})
	require.NoError(t, err)
	i := slices.IndexFunc(measured.Metrics, func(metric *performance.Metric) bool { return metric.Name == "ThreadTime" })
	return measured.Metrics[i].Value
}

// logCPU watches the brokers for five polls. Linux counts in hundredths of a second.
func logCPU(t *testing.T, c *harness.Cluster, console string) {
	const period = 30 * time.Second
	percent := make([]float64, len(c.Brokers))
	add := func(sign float64) {
		for i, b := range c.Brokers {
			stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", b.PID()))
			require.NoError(t, err)
			for _, field := range strings.Fields(string(stat))[13:15] { // In the process, and in the kernel.
				ticks, err := strconv.ParseFloat(field, 64)
				require.NoError(t, err)
				percent[i] += sign * ticks / period.Seconds()
			}
		}
	}
	add(-1)
	time.Sleep(period)
	add(+1)
	t.Logf("with broker 0's console %s, the brokers use %.1f percent of a core", console, percent)
}
