//go:build full

package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/test/internal/proc"
)

const sandboxVariable = "KLAMM_TEST_SANDBOX"

// sandbox lets a test use the fixed ports and paths that the manual gives. First
// prepare fills a directory. The test then runs again with a network and processes
// of its own, and that directory as /tmp and as its working directory, and calls inside.
func sandbox(t *testing.T, prepare func(dir string), inside func()) {
	if dir := os.Getenv(sandboxVariable); dir != "" {
		run(t, "ip", "link", "set", "lo", "up")
		run(t, "mount", "--bind", dir, "/tmp")
		t.Chdir("/tmp")
		inside()
		return
	}
	dir := t.TempDir()
	prepare(dir)
	self, err := os.Executable()
	require.NoError(t, err)
	// The shell is process 1, and so reaps the daemons.
	again := exec.Command("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child",
		"bash", "-c", `"$@"; exit`, "bash", self, "-test.v", "-test.run", "^"+t.Name()+"$")
	again.Env = append(os.Environ(), sandboxVariable+"="+dir, "TMPDIR=/tmp", "KLAMM_BIN=")
	proc.DieWithParent(again)
	output, err := again.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
}

func run(t *testing.T, args ...string) string {
	t.Helper()
	return harness.Program(args...).Run(t)
}

// runLong is for a build, which may take longer than the harness waits.
func runLong(t *testing.T, dir string, env []string, args ...string) {
	t.Helper()
	cmd := harness.Command{Args: args, Env: env}.Cmd()
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func start(t *testing.T, name string, command harness.Command) *proc.Server {
	t.Helper()
	server := proc.NewServer(t, name)
	server.Start(t, command.Cmd())
	return server
}

func startZooKeeper(t *testing.T, name, config string) *proc.Server {
	t.Helper()
	args := append(append([]string{"java"}, proc.QuickJVM...), "-Dzookeeper.jmx.log4j.disable=true",
		"-cp", zktest.Classpath(), "org.apache.zookeeper.server.quorum.QuorumPeerMain", config)
	return start(t, name, harness.Program(args...))
}

const (
	usualZooKeeper = "127.0.0.1:2181"
	usualBroker    = "127.0.0.1:9092"
)

func awaitZooKeeper(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "ZooKeeper", func() error { return zktest.Serving(usualZooKeeper) })
}

func brokerServing() error {
	_, err := harness.MetadataAt(usualBroker)
	return err
}

// produceAndConsume takes a record through the broker at the usual address. Tool
// gives the command line of one of the operator's tools.
func produceAndConsume(t *testing.T, tool func(name string) []string) {
	t.Helper()
	harness.Eventually(t, "the broker", brokerServing)
	command := func(name string, args ...string) harness.Command {
		return harness.Program(append(append(tool(name), "--bootstrap-server", usualBroker, "--topic", "hello"), args...)...)
	}
	command("topics", "--create").Run(t)
	producer := command("console-producer")
	producer.Stdin = "grüezi\n"
	producer.Run(t)
	require.Equal(t, "grüezi\n", command("console-consumer", "--from-beginning", "--max-messages", "1").Run(t))
}

func scriptsIn(bin string) func(string) []string {
	return func(name string) []string { return []string{filepath.Join(bin, "kafka-"+name+".sh")} }
}

func subcommandsOf(binary string) func(string) []string {
	return func(name string) []string { return []string{binary, name} }
}

func onlyMatch(t *testing.T, pattern string) string {
	t.Helper()
	matches, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.Len(t, matches, 1, pattern)
	return matches[0]
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}
