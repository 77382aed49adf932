// Package tools_test holds Klamm's scripts to the output of Kafka's own tools,
// by giving both the same commands on one cluster.
package tools_test

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"klamm/test/harness"
	"klamm/test/internal/proc"
)

var mainClasses = map[string]string{
	"kafka-topics.sh":           "org.apache.kafka.tools.TopicCommand",
	"kafka-console-producer.sh": "kafka.tools.ConsoleProducer",
	"kafka-console-consumer.sh": "org.apache.kafka.tools.consumer.ConsoleConsumer",
	"kafka-configs.sh":          "kafka.admin.ConfigCommand",
	"kafka-acls.sh":             "kafka.admin.AclCommand",
	"kafka-get-offsets.sh":      "org.apache.kafka.tools.GetOffsetShell",
	"kafka-delete-records.sh":   "org.apache.kafka.tools.DeleteRecordsCommand",
	"kafka-log-dirs.sh":         "org.apache.kafka.tools.LogDirsCommand",
	"kafka-consumer-groups.sh":  "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",

	"kafka-producer-perf-test.sh":  "org.apache.kafka.tools.ProducerPerformance",
	"kafka-consumer-perf-test.sh":  "org.apache.kafka.tools.ConsumerPerformance",
	"kafka-verifiable-consumer.sh": "org.apache.kafka.tools.VerifiableConsumer",
	"kafka-transactions.sh":        "org.apache.kafka.tools.TransactionsCommand",
	"kafka-cluster.sh":             "org.apache.kafka.tools.ClusterTool",
	"kafka-broker-api-versions.sh": "kafka.admin.BrokerApiVersionsCommand",
}

type result = harness.Result

// rig runs command lines, which are split at blanks and get --bootstrap-server
// added, unless they have BROKER where the address goes.
type rig struct {
	*testing.T
	cluster *harness.Cluster
	calls   io.Writer // To the JVM that runs Kafka's tools.
	results *json.Decoder
}

func newRig(t *testing.T, brokers harness.Kind) rig {
	r := rig{T: t}
	jvm := r.process(harness.Reference(t, filepath.Join("testdata", "ToolRunner.java")))
	calls, err := jvm.StdinPipe()
	require.NoError(t, err)
	results, err := jvm.StdoutPipe()
	require.NoError(t, err)
	jvm.Stderr = t.Output()
	require.NoError(t, jvm.Start())
	t.Cleanup(func() { _ = jvm.Wait() }) // The end of the test's context has killed it.
	cluster := harness.StartCluster(t, map[string]string{
		"authorizer.class.name":                     "kafka.security.authorizer.AclAuthorizer",
		"super.users":                               "User:ANONYMOUS",
		"auto.create.topics.enable":                 "true",
		"transaction.state.log.num.partitions":      "3",
		"transaction.partition.verification.enable": "false", // So that a transaction can be left hanging.
	}, brokers, brokers, brokers)
	return rig{t, cluster, calls, json.NewDecoder(results)}
}

// process prepares a command that the test talks to while it runs.
func (r rig) process(command harness.Command) *exec.Cmd {
	cmd := exec.CommandContext(r.Context(), command.Args[0], command.Args[1:]...)
	cmd.Env = append(os.Environ(), command.Env...)
	proc.DieWithParent(cmd)
	return cmd
}

func (r rig) split(line string) (script string, args []string) {
	words := strings.Fields(strings.ReplaceAll(line, "BROKER", r.cluster.Brokers[0].Addr))
	if strings.Contains(line, "BROKER") {
		return words[0], words[1:]
	}
	if words[0] == "kafka-producer-perf-test.sh" {
		return words[0], append(words[1:], "--producer-props", "linger.ms=1", "bootstrap.servers="+r.cluster.Brokers[0].Addr)
	}
	return words[0], append([]string{"--bootstrap-server", r.cluster.Brokers[0].Addr}, words[1:]...)
}

func (r rig) kafka(line, stdin string) (got result) {
	script, args := r.split(line)
	require.NoError(r, json.NewEncoder(r.calls).Encode(struct {
		MainClass string   `json:"mainClass"`
		Args      []string `json:"args"`
		Stdin     string   `json:"stdin"`
	}{mainClasses[script], args, stdin}))
	require.NoError(r, r.results.Decode(&got), line)
	return got
}

func (r rig) script(line string) harness.Command {
	script, args := r.split(line)
	return harness.Script(r, script, args...)
}

func (r rig) klamm(line, stdin string) result {
	command := r.script(line)
	command.Stdin = stdin
	return command.Try(r)
}

// must runs Klamm's script, wants it to succeed, and returns its output.
func (r rig) must(line, stdin string) string {
	r.Helper()
	got := r.klamm(line, stdin)
	require.Zero(r, got.Code, "%s: %+v", line, got)
	return got.Stdout
}

// await repeats a command until its output has the text.
func (r rig) await(line, text string) {
	r.Helper()
	r.until(line, func(got result) bool { return strings.Contains(got.Stdout, text) })
}

func (r rig) until(line string, done func(result) bool) {
	r.Helper()
	harness.Eventually(r, line, func() error {
		if got := r.klamm(line, ""); !done(got) {
			return fmt.Errorf("it gives %+v", got)
		}
		return nil
	})
}

// create makes a topic and waits until its partitions answer.
func (r rig) create(topic, flags string) {
	r.Helper()
	r.must("kafka-topics.sh --create --topic "+topic+" "+flags, "")
	r.cluster.AwaitInSync(r, topic)
	r.until("kafka-get-offsets.sh --topic "+topic, func(got result) bool { return got.Code == 0 && got.Stderr == "" })
}

// same wants the given status, and equal output, from both tools. Where a
// command changes something, WHO in it names each tool's own copy.
func (r rig) same(status int, line string, normalize ...func(string) string) (stdout string) {
	r.Helper()
	run := func(who string, tool func(line, stdin string) result) string {
		got := tool(strings.ReplaceAll(line, "WHO", who), "")
		assert.Equal(r, status, got.Code, "%s by %s: %+v", line, who, got)
		text := strings.NewReplacer("-by-kafka", "-by-WHO", "-by-klamm", "-by-WHO").Replace(got.Stdout)
		for _, change := range normalize {
			text = change(text)
		}
		return text
	}
	want := run("kafka", r.kafka)
	assert.Equal(r, want, run("klamm", r.klamm), line)
	return want
}

// inAnyOrder is for where Kafka prints in the order of a hash table.
func inAnyOrder(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

func (r rig) file(content string) string { return r.fileAt(r.TempDir(), "file", content) }

func (r rig) fileAt(dir, name, content string) string {
	path := filepath.Join(dir, name)
	require.NoError(r, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// compareTools runs every step on one cluster. The last step stops broker 2.
func compareTools(t *testing.T, brokers harness.Kind) {
	shared := newRig(t, brokers)
	for _, step := range []struct {
		name string
		test func(rig)
	}{
		{"topics", testTopics},
		{"console formats", testConsoleFormats},
		{"console delivery", testConsoleDelivery},
		{"console signals", testConsoleSignals},
		{"zookeeper shell", testZooKeeperShell},
		{"offsets", testOffsets},
		{"configs", testConfigs},
		{"acls", testACLs},
		{"quotas", testQuotas},
		{"delete records", testDeleteRecords},
		{"log dirs", testLogDirs},
		{"group resets", testGroupResets},
		{"live groups", testLiveGroups},
		{"console in a group", testConsoleInGroup},
		{"perf", testPerf},
		{"verifiable", testVerifiable},
		{"verifiable rebalance", testVerifiableRebalance},
		{"mirror", testMirror},
		{"transactions", testTransactions},
		{"cluster facts", testClusterFacts},
		{"replica verification", testReplicaVerification},
		{"a broker down", testBrokerDown},
	} {
		t.Run(step.name, func(t *testing.T) {
			r := shared
			r.T = t
			step.test(r)
		})
	}
}
