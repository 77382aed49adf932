package reassign

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

func planOf(topic, replicas string) string {
	return fmt.Sprintf(`{"version":1,"partitions":[{"topic":%q,"partition":0,"replicas":%s}]}`, topic, replicas)
}

// reassign is the tool with a plan.
func (r *rig) reassign(t *testing.T, plan string, args ...string) harness.Command {
	return r.klamm(t, append([]string{"reassign-partitions", "--reassignment-json-file", r.file(t, plan)}, args...)...)
}

func TestToolsOnKlamm(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]string{"auto.leader.rebalance.enable": "true", "leader.imbalance.check.interval.seconds": "1"},
		harness.Klamm, harness.Klamm, harness.Klamm)
	r.testTools(t, harness.Klamm)

	t.Run("a restarted broker gets its leaders back", func(t *testing.T) {
		r.CreateTopic(t, "led", nil, []int32{1, 0})
		r.Brokers[1].Shutdown(t)
		r.AwaitPartitions(t, "led", "a new leader", func(p harness.Partition) bool { return p.Leader == 0 })
		r.Brokers[1].Start(t, harness.Klamm)
		r.AwaitPartitions(t, "led", "its old leader", func(p harness.Partition) bool { return p.Leader == 1 })
	})
	t.Run("an interrupted drain is taken up again", r.testInterruption)
	t.Run("a dead broker is drained", r.testDeadBroker)
}

// testTools holds for both kinds of cluster.
func (r *rig) testTools(t *testing.T, kind harness.Kind) {
	r.CreateTopic(t, "t", nil, []int32{0})
	r.fill(t, "t")
	t.Run("output is Kafka's", r.testBesideKafkasTools)
	t.Run("a bad plan starts nothing", r.testBadPlans)
	t.Run("a move that only adds is cancelled", func(t *testing.T) {
		r.reassign(t, planOf("t", "[0,1]"), "--execute", "--throttle", "1").Run(t)
		if kind == harness.Klamm { // Java's throttle lets the first megabyte through.
			require.Contains(t, r.reassign(t, planOf("t", "[0,2]"), "--execute").Try(t).Stdout, "existing partition assignment")
			require.Contains(t, r.reassign(t, planOf("t", "[0,1]"), "--cancel").Run(t), "Successfully cancelled partition reassignment for: t-0\n")
			r.awaitReplicas(t, "t", 0)
		}
		r.reassign(t, planOf("t", "[0]"), "--execute", "--additional", "--wait").Run(t)
		r.awaitTidy(t)
	})
	t.Run("log_dirs", func(t *testing.T) { r.testLogDirs(t, kind) })
}

func (r *rig) testBesideKafkasTools(t *testing.T) {
	there, back := r.file(t, planOf("t", "[1,0]")), r.file(t, planOf("t", "[0]"))
	play := func(tool func(name string, args ...string) harness.Command) (transcript string) {
		run := func(name string, args ...string) { transcript += tool(name, args...).Run(t) + "|\n" }
		run("reassign-partitions", "--generate", "--broker-list", "2", "--topics-to-move-json-file", r.file(t, `{"version":1,"topics":[{"topic":"t"}]}`))
		run("reassign-partitions", "--execute", "--reassignment-json-file", there, "--throttle", fast)
		r.AwaitInSync(t, "t")
		r.awaitReplicas(t, "t", 1, 0)
		r.klamm(t, "preferred-replica-election").Run(t) // The timer may have done it already.
		run("leader-election", "--election-type", "preferred", "--topic", "t", "--partition", "0")
		run("reassign-partitions", "--verify", "--reassignment-json-file", back)
		run("reassign-partitions", "--cancel", "--reassignment-json-file", there)
		r.reassign(t, planOf("t", "[0]"), "--execute", "--wait").Run(t)
		r.awaitReplicas(t, "t", 0)
		return transcript
	}
	classes := map[string]string{"reassign-partitions": "reassign.ReassignPartitionsCommand", "leader-election": "LeaderElectionCommand"}
	kafkas := play(func(name string, args ...string) harness.Command {
		return harness.Reference(t, "org.apache.kafka.tools."+classes[name], append(args, "--bootstrap-server", r.Bootstrap())...)
	})
	klamms := play(func(name string, args ...string) harness.Command {
		return r.klamm(t, append([]string{name}, args...)...)
	})
	require.Equal(t, kafkas, klamms)
}

func (r *rig) testBadPlans(t *testing.T) {
	r.CreateTopic(t, "u", nil, []int32{1, 2})
	for second, want := range map[string]string{
		`{"topic":"u","partition":0,"replicas":[2,7]}`:                   "Error: Unknown broker id 7; the live brokers are 0,1,2",
		`{"topic":"u","partition":1,"replicas":[2]}`:                     "line 2: u-1 does not exist",
		`{"topic":"x","partition":0,"replicas":[2]}`:                     `line 2: topic "x" does not exist`,
		`{"topic":"u","partition":0,"replicas":[2],"log_dirs":["/not"]}`: `broker 2 has no working log directory "/not"`,
	} {
		result := r.reassign(t, `{"partitions":[{"topic":"t","partition":0,"replicas":[1]},`+"\n"+second+"]}", "--execute", "--throttle", "1").Try(t)
		require.Equal(t, 1, result.Code)
		require.Contains(t, result.Stdout, want)
	}
	r.awaitReplicas(t, "t", 0)
	r.awaitTidy(t)
}

func (r *rig) testLogDirs(t *testing.T, kind harness.Kind) {
	b, second := r.Brokers[2], filepath.Join(r.dir, "second-disk")
	b.Shutdown(t)
	b.Settings["log.dirs"] = b.Dir + "," + second
	b.Start(t, kind)
	onDisk := func(dir string) string {
		return fmt.Sprintf(`{"partitions":[{"topic":"t","partition":0,"replicas":[0,2],"log_dirs":["any",%q]}]}`, dir)
	}

	if kind == harness.Klamm {
		r.shell(t, `zookeeper-shell.sh "$ZOOKEEPER" create /admin/reassign_partitions "$PLAN"`, "PLAN="+onDisk(second)).Run(t)
		r.awaitReplicas(t, "t", 0, 2)
		r.AwaitInSync(t, "t")
	} else {
		r.reassign(t, onDisk(second), "--execute", "--wait").Run(t)
	}
	require.DirExists(t, filepath.Join(second, "t-0"))

	output := r.reassign(t, onDisk(b.Dir), "--execute", "--additional", "--wait", "--replica-alter-log-dirs-throttle", fast).Run(t)
	require.Contains(t, output, "Successfully started moving log directory to "+b.Dir+" for replica t-0 with broker 2 \n")
	require.Contains(t, r.reassign(t, onDisk(b.Dir), "--verify").Run(t), "Reassignment of replica t-0-2 completed successfully.")
	r.awaitTidy(t)
}

func (r *rig) testInterruption(t *testing.T) {
	var output bytes.Buffer
	args := r.klamm(t, "drain", "0", "--execute", "--throttle", "1", "--batch-size", "1").Args
	drain := exec.CommandContext(t.Context(), args[0], args[1:]...)
	drain.Stdout, drain.Stderr = &output, &output
	require.NoError(t, drain.Start())
	r.AwaitPartitions(t, "t", "its move", func(p harness.Partition) bool { return len(p.Replicas) == 3 })
	require.NoError(t, drain.Process.Signal(os.Interrupt))
	require.Error(t, drain.Wait())
	require.Contains(t, output.String(), "interrupted")

	require.Contains(t, r.klamm(t, "drain", "0", "--execute", "--throttle=-1").Run(t), "Under way, and counted above as done: 1 move.")
	replicas, _ := r.count(t)
	require.Zero(t, replicas[0])
	r.awaitTidy(t)
}

func (r *rig) testDeadBroker(t *testing.T) {
	r.CreateTopic(t, "lone", nil, []int32{1})
	dead := r.Brokers[1]
	dead.Kill()
	r.AwaitGone(t, dead)
	require.Contains(t, r.klamm(t, "rebalance").Try(t).Stderr, "klamm drain 1")

	result := r.klamm(t, "drain", "1", "--execute", "--by", "bytes").Try(t)
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stderr, "no leader to copy from, and stay where they are: lone-0")
	r.AwaitPartitions(t, "t", "no replica on the dead broker", func(p harness.Partition) bool { return !slices.Contains(p.Replicas, 1) })

	dead.Start(t, harness.Klamm)
	r.awaitTidy(t)
}
