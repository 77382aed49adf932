package test

import (
	"errors"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/test/internal/proc"
)

func TestDevOnAnEnsembleDoesWhatItSuggests(t *testing.T) {
	connect, dev, dir := zktest.Start(t).Chroot(), proc.NewServer(t, "klamm dev"), t.TempDir()
	dev.Start(t, harness.Program(harness.Binary(t), "dev", "--zookeeper", connect, "--port", "0", "--dir", dir, "--tiered").Cmd())
	var address string
	dev.Await(t, "the welcome", func() error {
		if address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(dev.Output()); address == "" {
			return errors.New("it has printed no address")
		}
		return nil
	})
	require.Contains(t, harness.Script(t, "zookeeper-shell.sh", connect, "ls", "/brokers/ids").Run(t), "[0, 1, 2]")

	harness.Script(t, "kafka-topics.sh", "--bootstrap-server", address, "--create", "--topic", "hello",
		"--config", "remote.storage.enable=true", "--config", "local.retention.ms=1").Run(t)
	producer := harness.Script(t, "kafka-console-producer.sh", "--bootstrap-server", address, "--topic", "hello")
	producer.Stdin = "hi\n"
	producer.Run(t)
	dev.Await(t, "the record to be tiered", func() error {
		if found, _ := filepath.Glob(filepath.Join(dir, "*/objects/v1/*/*/0/*/*.manifest")); len(found) == 0 {
			return errors.New("the store has no manifest")
		}
		return nil
	})
	consumer := harness.Script(t, "kafka-console-consumer.sh", "--bootstrap-server", address, "--topic", "hello", "--from-beginning", "--max-messages", "1")
	require.Equal(t, "hi\n", consumer.Run(t))
	require.Zero(t, dev.Stop(t))
}
