package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"klamm/internal/tools"
)

// startDev runs `klamm dev` until stop is called, and returns where it says to connect.
func startDev(t *testing.T, dir string) (brokers []string, stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- devCluster{dir: dir}.run(ctx, out)
		_ = out.Close()
	}()
	stop = func() {
		cancel()
		_, _ = io.Copy(io.Discard, printed)
		require.NoError(t, <-ended)
	}
	for lines := bufio.NewScanner(printed); lines.Scan(); {
		if line := strings.TrimSpace(lines.Text()); strings.HasPrefix(line, "127.0.0.1:") {
			return strings.Split(line, ","), stop
		}
	}
	require.FailNow(t, "it printed no addresses", "%v", <-ended)
	return nil, nil
}

func TestDevKeepsItsDataAcrossRestarts(t *testing.T) {
	defer goleak.VerifyNone(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	dir := t.TempDir()
	var written []string
	for _, value := range []string{"before", "after"} {
		brokers, stop := startDev(t, dir)
		require.Len(t, brokers, 3)
		require.ErrorContains(t, devCluster{dir: dir}.run(ctx, io.Discard), "its own --dir")

		client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.AllowAutoTopicCreation(), kgo.ConsumeTopics("hello"),
			kgo.MetadataMinAge(50*time.Millisecond), kgo.UnknownTopicRetries(-1))
		require.NoError(t, err)
		require.NoError(t, client.ProduceSync(ctx, &kgo.Record{Topic: "hello", Value: []byte(value)}).FirstErr())
		written = append(written, value)
		var read []string
		for len(read) < len(written) {
			client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { read = append(read, string(r.Value)) })
			require.NoError(t, ctx.Err())
		}
		require.Equal(t, written, read)
		client.Close()
		stop()
	}
}

func TestCheckListsEveryProblemAndChangesNothing(t *testing.T) {
	dir := t.TempDir()
	logs := filepath.Join(dir, "logs")
	check := func(content string) (string, error) {
		file := filepath.Join(dir, "server.properties")
		require.NoError(t, os.WriteFile(file, []byte("zookeeper.connect=zk:2181\nlog.dirs="+logs+"\n"+content), 0o600))
		var out strings.Builder
		command := rootCommand()
		command.SetArgs([]string{"check", file, "--offline"})
		command.SetOut(&out)
		err := command.Execute()
		return out.String(), err
	}

	out, err := check("num.partitions=many\nlog.segment.bytes=1GB\nmin.insync.replica=2\n")
	require.ErrorIs(t, err, tools.ErrReported)
	for _, want := range []string{"line 3: num.partitions", "1073741824", "did you mean min.insync.replicas?", "Errors: 2. Warnings: 1."} {
		require.Contains(t, out, want)
	}

	out, err = check("broker.id=1\n")
	require.NoError(t, err)
	require.Contains(t, out, "Errors: 0.")
	require.NoDirExists(t, logs)

	require.NoError(t, os.Mkdir(logs, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(logs, "meta.properties"), []byte("version=0\nbroker.id=2\ncluster.id=Zk3v8QpXRmy1c5dT0aB9wg\n"), 0o600))
	out, err = check("broker.id=1\n")
	require.ErrorIs(t, err, tools.ErrReported)
	require.Contains(t, out, "error: broker.id is 1, but the log directories")
	require.Contains(t, out, "belong to broker 2")
}
