package replica

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"klamm/internal/vfs"
	"klamm/kafka"
)

func TestAThrottleThatNoMoveNeedsIsReportedAtIntervals(t *testing.T) {
	r := newRig(t, vfs.NewMem(), nil)
	core, warnings := observer.New(zap.WarnLevel)
	r.options.Logger = zap.New(core)
	var held throttle
	start := time.Now()
	warningsAfter := func(elapsed time.Duration) int {
		p, err := r.Partition(kafka.TopicPartition{Topic: "orders"})
		require.NoError(t, err)
		held.warnIfForgotten(start.Add(elapsed), p, 2)
		return warnings.FilterMessageSnippet("--verify").Len()
	}

	moving := Assignment{Adding: []kafka.BrokerID{2}}
	moving.Leader, moving.ISR = 1, []kafka.BrokerID{1}
	require.NoError(t, r.assignAs(Sender{}, kafka.TopicID{1}, moving))
	require.Zero(t, warningsAfter(0))

	require.NoError(t, r.assign(1, 1, 1))
	require.Equal(t, 1, warningsAfter(0))
	require.Equal(t, 1, warningsAfter(forgottenThrottleInterval-time.Second))
	require.Equal(t, 2, warningsAfter(forgottenThrottleInterval))
}
