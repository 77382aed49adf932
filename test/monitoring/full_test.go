//go:build full

package monitoring_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
)

func promtool(t *testing.T, args ...string) harness.Command {
	t.Helper()
	prepare := filepath.Join(harness.Root(t), "scripts", "lib", "prepare.sh")
	path := harness.Program("bash", "-c", `source "$0" && promtool_path`, prepare).Run(t)
	return harness.Program(append([]string{strings.TrimSpace(path)}, args...)...)
}

func TestFullMonitoringRules(t *testing.T) {
	promtool(t, "check", "rules", "--lint-fatal", filepath.Join(harness.Root(t), "monitoring", "alerts.yml")).Run(t)
	promtool(t, "test", "rules", filepath.Join("testdata", "alerts_test.yml")).Run(t)
}

// promtool parses queries only in rules, so each of the dashboard's becomes one.
func TestFullMonitoringDashboardQueries(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(fileText(t, "monitoring/dashboard.json")), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for _, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets)
		for _, target := range panel.Targets {
			rules += "  - record: query\n    expr: |\n      " + strings.ReplaceAll(target.Expr, "$__rate_interval", "1m") + "\n"
		}
	}
	file := filepath.Join(t.TempDir(), "rules.yml")
	require.NoError(t, os.WriteFile(file, []byte(rules), 0o600))
	promtool(t, "check", "rules", "--lint=none", file).Run(t)
}

func TestFullMonitoringMixedCluster(t *testing.T) {
	c := harness.StartCluster(t, nil, harness.Klamm, harness.Java)
	klamm, java := c.Brokers[0], c.Brokers[1]
	c.CreateTopic(t, "__consumer_offsets", nil, []int32{0}) // So that Klamm coordinates the group.
	testLag(t, c, int32(java.ID), klamm)

	lint := promtool(t, "check", "metrics")
	lint.Stdin = scrape(t, klamm)
	lint.Run(t)

	awaitStatus(t, java, 0, "Healthy: 2 brokers, 3 partitions, all in sync.")
	klamm.Kill()
	awaitStatus(t, java, 3, "Failing: 1 partition is without a leader; 2 partitions are under-replicated; broker 0 is down.")
}

func TestFullMonitoringABrokerThatHangs(t *testing.T) {
	c := harness.StartCluster(t, map[string]string{"zookeeper.session.timeout.ms": "40000", "replica.lag.time.max.ms": "2000"}, harness.Klamm)
	c.Start(t, harness.Klamm)
	leader, follower := c.Brokers[0], c.Brokers[1]
	c.CreateTopic(t, "orders", nil, []int32{0, 1})

	follower.Pause(t)
	produce(t, c.Client(t, kgo.SeedBrokers(leader.Addr), kgo.DisableIdempotentWrite()), &kgo.Record{Topic: "orders"})
	awaitSome(t, "klamm_isr_shrinks_total", leader)
	awaitStatus(t, leader, 2, "Degraded: 1 partition is under-replicated; broker 1 is not answering.")
	c.AwaitGone(t, follower)
	follower.Resume(t)
	await(t, "klamm_zookeeper_session_expirations_total", 1, follower)
	awaitStatus(t, leader, 0, "Healthy")
}
