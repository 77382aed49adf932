package test

import (
	"errors"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/test/internal/proc"
)

func TestDevOnAnEnsembleDoesWhatItSuggests(t *testing.T) {
	connect, dev := zktest.Start(t).Chroot(), proc.NewServer(t, "klamm dev")
	dev.Start(t, harness.Program(harness.Binary(t), "dev", "--zookeeper", connect, "--port", "0", "--dir", t.TempDir()).Cmd())
	var address string
	dev.Await(t, "the welcome", func() error {
		if address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(dev.Output()); address == "" {
			return errors.New("it has printed no address")
		}
		return nil
	})
	require.Contains(t, harness.Script(t, "zookeeper-shell.sh", connect, "ls", "/brokers/ids").Run(t), "[0, 1, 2]")

	harness.Script(t, "kafka-topics.sh", "--bootstrap-server", address, "--create", "--topic", "hello").Run(t)
	producer := harness.Script(t, "kafka-console-producer.sh", "--bootstrap-server", address, "--topic", "hello")
	producer.Stdin = "hi\n"
	producer.Run(t)
	consumer := harness.Script(t, "kafka-console-consumer.sh", "--bootstrap-server", address, "--topic", "hello", "--from-beginning", "--max-messages", "1")
	require.Equal(t, "hi\n", consumer.Run(t))
	require.Zero(t, dev.Stop(t))
}
