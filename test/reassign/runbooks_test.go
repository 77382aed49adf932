package reassign

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"klamm/test/harness"
)

// runbooks returns the commands of docs/operations.md by heading.
func runbooks(t *testing.T) map[string]string {
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "operations.md"))
	require.NoError(t, err)
	scripts := map[string]string{}
	for _, section := range strings.Split(string(page), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, block := range strings.Split(section, "```sh\n")[1:] {
			script, _, _ := strings.Cut(block, "```")
			scripts[heading] += script
		}
	}
	return scripts
}

const fast = "100000000"

// throughFailover runs a script whose moves its throttle holds, kills the
// controller in their midst, and then lets them end.
func (r *rig) throughFailover(t *testing.T, script string, load *harness.Load) string {
	command, done := r.shell(t, script, "THROTTLE=1"), make(chan harness.Result, 1)
	go func() { done <- command.Try(t) }()
	r.awaitMoving(t)
	load.AwaitProgress(t)

	controller := r.Controller(t)
	controller.Kill()
	r.AwaitGone(t, controller)
	controller.Start(t, harness.Klamm)
	require.True(t, r.moving(t), "the moves ended before the controller did")

	r.setRates(t, fast)
	result := <-done
	require.Zero(t, result.Code, "%s%s", result.Stdout, result.Stderr)
	return result.Stdout
}

func (r *rig) count(t *testing.T) (replicas, leaders [4]int) {
	for _, topic := range r.topics(t).Names() {
		for _, p := range r.AwaitInSync(t, topic) {
			leaders[p.Leader]++
			for _, id := range p.Replicas {
				replicas[id]++
			}
		}
	}
	return replicas, leaders
}

func TestRunbooks(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]string{"min.insync.replicas": "2"}, harness.Klamm, harness.Klamm, harness.Klamm)
	r.CreateTopic(t, "orders", nil, []int32{0, 1, 2}, []int32{1, 2, 0}, []int32{2, 0, 1}, []int32{0, 2, 1})
	r.CreateTopic(t, "audit", nil, []int32{2})
	orders, audit := harness.StartLoad(t, r.Cluster, "orders"), harness.StartLoad(t, r.Cluster, "audit")
	orders.AwaitProgress(t)
	r.Start(t, harness.Klamm)

	scripts := runbooks(t)
	follow := func(heading string, steps func(t *testing.T, script string)) {
		require.Contains(t, scripts, heading)
		require.True(t, t.Run(heading, func(t *testing.T) {
			steps(t, scripts[heading])
			r.awaitTidy(t)
		}))
		delete(scripts, heading)
	}

	follow("Move chosen topics", func(t *testing.T, script string) {
		r.throughFailover(t, script, orders)
		replicas, _ := r.count(t)
		require.Equal(t, [4]int{3, 3, 3 + 1, 3}, replicas)
	})
	follow("Raise a replication factor", func(t *testing.T, script string) {
		// Writes go on during the copy, although the ISR is below min.insync.replicas.
		require.Contains(t, r.throughFailover(t, script, audit), "(100%)")
		r.awaitReplicas(t, "audit", 2, 0, 1)
	})
	follow("Change or cancel a move", func(t *testing.T, script string) {
		output := r.shell(t, script).Run(t)
		require.Contains(t, output, "audit-0: replicas: 3,0,1,2. adding: 3. removing: 2.")
		require.Contains(t, output, `"replicas":[0,1,2]`, "the second rollback plan has the old replicas")
		r.awaitReplicas(t, "audit", 2, 0, 1)
	})
	follow("Move through ZooKeeper", func(t *testing.T, script string) {
		throttle := func(replicas, rate string) {
			_, err := r.Admin(t).AlterTopicConfigs(harness.Context(t), bothSides("replicas", replicas), "audit")
			require.NoError(t, err)
			r.setRates(t, rate)
		}
		throttle("*", "1")
		r.throughFailover(t, script, orders)
		r.awaitReplicas(t, "audit", 1, 3)
		throttle("", "")
	})
	follow("Elect leaders", func(t *testing.T, script string) {
		r.count(t)
		r.shell(t, script).Run(t)
		r.AwaitPartitions(t, "orders", "preferred leaders", func(p harness.Partition) bool { return p.Leader == p.Replicas[0] })
	})
	follow("Take a broker out for maintenance", func(t *testing.T, script string) {
		r.shell(t, script).Run(t)
		r.Brokers[1].Shutdown(t)
		r.Brokers[1].Start(t, harness.Klamm)
		r.count(t)
		r.klamm(t, "preferred-replica-election").Run(t)
		_, leaders := r.count(t)
		require.Zero(t, leaders[1])
	})
	follow("End the maintenance", func(t *testing.T, script string) {
		r.shell(t, script).Run(t)
		r.AwaitPartitions(t, "audit", "its leader back", func(p harness.Partition) bool { return p.Leader == 1 })
	})
	follow("Retire a broker", func(t *testing.T, script string) {
		r.throughFailover(t, script, orders)
		r.topics(t).EachPartition(func(p kadm.PartitionDetail) { require.NotContains(t, p.Replicas, int32(3)) })
		r.Brokers[3].Shutdown(t)
		orders.AwaitProgress(t)
		r.Brokers[3].Start(t, harness.Klamm)
	})
	follow("Even out the cluster", func(t *testing.T, script string) {
		r.shell(t, script, "THROTTLE="+fast).Run(t)
		replicas, _ := r.count(t)
		require.ElementsMatch(t, []int{3, 3, 4, 4}, replicas[:])
		verified := r.klamm(t, "reassign-partitions", "--verify", "--reassignment-json-file", filepath.Join(r.dir, "rebalance.json")).Run(t)
		require.NotContains(t, verified, "rather than", "it did what the saved plan says")
		require.Contains(t, r.klamm(t, "rebalance").Run(t), "No replica needs to move.")
	})
	require.Empty(t, slices.Collect(maps.Keys(scripts)), "runbooks that no test follows")
	orders.Verify(t)
	audit.Verify(t)
}
