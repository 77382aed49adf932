package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/interbroker"
)

func TestAnOldProtocolGetsNothingThatItsBrokersLack(t *testing.T) {
	w := twoReplicas(t)
	w.settings.Protocol, _ = interbroker.Parse("2.8")
	w.settings.UncleanLeaderElection = true
	w.write("/feature", `{"version":1,"status":0,"features":{}}`)
	require.NoError(t, w.operator.VacateController())
	w.kill(3)
	w.run()
	feature, err := w.operator.Raw().Get("/feature")
	require.NoError(t, err)
	require.JSONEq(t, `{"version":1,"status":1,"features":{}}`, string(feature.Data))

	w.kill(2)
	w.start(3)
	w.run()
	require.EqualValues(t, 3, w.state(tp("t", 0)).Leader)
	require.False(t, w.state(tp("t", 0)).Recovering, "a leader of Kafka 2.8 could never report that it has recovered")

	w.create("u", replicas{1})
	require.NoError(t, w.operator.MarkForDeletion("t"))
	machine := w.controller().machine
	machine.Step(w.now.Add(time.Millisecond))
	versions := map[kmsg.Key]int16{}
	for _, message := range machine.Outbox() {
		versions[kmsg.Key(message.Request.Key())] = message.Request.GetVersion()
	}
	require.Equal(t, map[kmsg.Key]int16{kmsg.LeaderAndISR: 5, kmsg.UpdateMetadata: 7, kmsg.StopReplica: 3}, versions)
}
