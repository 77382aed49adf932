package test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/test/internal/proc"
)

// The sample files, with only their ports and directories changed, through the
// scripts as an operator types them.
func TestServerScripts(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "with space")
	script := func(name string, args ...string) harness.Command {
		command := harness.Script(t, name, args...)
		// With pid files of their own, the stop scripts reach only this test's servers.
		command.Env = append(command.Env, "LOG_DIR="+dir, "KLAMM_PID_DIR="+dir, "KAFKA_HEAP_OPTS="+strings.Join(proc.QuickJVM, " "))
		return command
	}
	t.Cleanup(func() {
		for _, name := range []string{"kafka-server-stop.sh", "zookeeper-server-stop.sh"} {
			kill := script(name)
			kill.Env = append(kill.Env, "SIGNAL=KILL")
			kill.Try(t)
		}
	})
	awaitNothingToStop := func(want string, name string, args ...string) {
		harness.Eventually(t, want, func() error {
			probe := script(name, args...)
			probe.Env = append(probe.Env, "SIGNAL=0")
			if result := probe.Try(t); result != (harness.Result{Stdout: want + "\n", Code: 1}) {
				return fmt.Errorf("%+v", result)
			}
			return nil
		})
	}

	usage := script("kafka-server-start.sh").Try(t)
	require.Equal(t, 1, usage.Code)
	require.Contains(t, usage.Stdout, "USAGE:")
	require.Equal(t, harness.Result{Stderr: "kafka-server-start.sh: cannot read missing.properties\n", Code: 1},
		script("kafka-server-start.sh", "-daemon", "missing.properties").Try(t))

	zooKeeper := proc.FreeAddress(t)
	_, port, _ := net.SplitHostPort(zooKeeper)
	sample, err := os.ReadFile("../config/zookeeper.properties")
	require.NoError(t, err)
	zooKeeperFile := filepath.Join(t.TempDir(), "zookeeper.properties")
	require.NoError(t, os.WriteFile(zooKeeperFile, fmt.Appendf(sample, "clientPort=%s\ndataDir=%s/zookeeper\n", port, dir), 0o600))
	script("zookeeper-server-start.sh", "-daemon", zooKeeperFile).Run(t)
	harness.Eventually(t, "ZooKeeper", func() error { return zktest.Serving(zooKeeper) })

	addresses := []string{proc.FreeAddress(t), proc.FreeAddress(t)}
	brokerArgs := func(id int) []string {
		return []string{
			"../config/server.properties", "--override", fmt.Sprint("broker.id=", id), "--override", "zookeeper.connect=" + zooKeeper,
			"--override", "listeners=PLAINTEXT://" + addresses[id], "--override", fmt.Sprint("log.dirs=", dir, "/", id),
		}
	}
	awaitBrokers := func(count int) {
		harness.Eventually(t, fmt.Sprint(count, " brokers"), func() error {
			metadata, err := harness.MetadataAt(addresses[0])
			if err == nil && len(metadata.Brokers) != count {
				return errors.New("another number is listed")
			}
			return err
		})
	}
	start := script("kafka-server-start.sh", brokerArgs(0)...)
	cmd := exec.Command(start.Args[0], start.Args[1:]...)
	cmd.Env = append(os.Environ(), start.Env...)
	foreground := proc.NewServer(t, "the broker in the foreground")
	foreground.Start(t, cmd)
	script("kafka-server-start.sh", append([]string{"-daemon"}, brokerArgs(1)...)...).Run(t)
	awaitBrokers(2)

	script("kafka-server-stop.sh", "--node-id=1").Run(t)
	awaitNothingToStop("No kafka server to stop", "kafka-server-stop.sh", "--node-id=1")
	awaitBrokers(1)
	require.FileExists(t, filepath.Join(dir, "1", ".kafka_cleanshutdown"))
	log, err := os.ReadFile(filepath.Join(dir, "kafkaServer.out"))
	require.NoError(t, err)
	require.Contains(t, string(log), addresses[1])

	script("kafka-server-stop.sh").Run(t)
	require.Zero(t, foreground.Wait(t))
	script("zookeeper-server-stop.sh").Run(t)
	awaitNothingToStop("No zookeeper server to stop", "zookeeper-server-stop.sh")

	// A pid file left by a dead broker must not harm the process that has its id now.
	innocent := proc.NewServer(t, "sleep")
	innocent.Start(t, exec.Command("sleep", "600"))
	stale := filepath.Join(dir, fmt.Sprintf("kafkaServer.0.%d.pid", innocent.PID()))
	require.NoError(t, os.WriteFile(stale, []byte("server server.properties\n"), 0o600))
	require.Equal(t, harness.Result{Stdout: "No kafka server to stop\n", Code: 1}, script("kafka-server-stop.sh").Try(t))
	require.True(t, innocent.Running())
	require.NoFileExists(t, stale)
}
