package tools_test

import (
	"bufio"
	"os"
	"os/exec"
	"regexp"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

// interrupt presses Ctrl-C, and wants status 0.
func (r rig) interrupt(cmd *exec.Cmd) {
	r.Helper()
	require.NoError(r, cmd.Process.Signal(os.Interrupt))
	require.NoError(r, cmd.Wait())
}

func testClusterFacts(r rig) {
	require.Regexp(r, `^Cluster ID: \S{22}\n$`, r.same(0, "kafka-cluster.sh cluster-id -b BROKER"))
	require.Contains(r, r.same(0, "kafka-broker-api-versions.sh", inAnyOrder), "\tMetadata(3): 0 to 12 [usable: 12],\n")
}

func testReplicaVerification(r rig) {
	r.create("copied", "--replica-assignment 0:1:2")
	r.must(producer+"--topic copied --sync", "1\n2\n3\n")
	script, args := r.split("kafka-replica-verification.sh --broker-list BROKER --topics-include cop.* --time -2 --report-interval-ms 1 --max-wait-ms 100")
	const caughtUp = "max lag is 0 for partition copied-0 at offset 3 among 1 partitions"
	stamped := regexp.MustCompile(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3}: (.*)$`)

	// Kafka's tool never returns, so it gets a JVM of its own.
	kafkas := r.process(harness.Reference(r, "org.apache.kafka.tools.ReplicaVerificationTool", args...))
	klamms := r.process(harness.Script(r, script, args...))
	for _, tool := range []*exec.Cmd{kafkas, klamms} {
		stdout, err := tool.StdoutPipe()
		require.NoError(r, err)
		tool.Stderr = r.Output()
		require.NoError(r, tool.Start())
		lines := bufio.NewScanner(stdout)
		next := func() string {
			require.True(r, lines.Scan(), "%s has ended", tool.Path)
			require.Regexp(r, stamped, lines.Text())
			return stamped.FindStringSubmatch(lines.Text())[1]
		}
		require.Equal(r, "verification process is started", next())
		for line := next(); line != caughtUp; line = next() {
			require.Contains(r, line, "max lag is")
		}
	}
	r.interrupt(klamms)
	require.NoError(r, kafkas.Process.Kill())
	_ = kafkas.Wait() // It was killed.
	r.fails("kafka-replica-verification.sh --topic-white-list absent", "No topics found")
}
