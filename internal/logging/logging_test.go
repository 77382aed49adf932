package logging

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"klamm/kafka"
)

func newLogs(t *testing.T) (*Logs, *strings.Builder) {
	var out strings.Builder
	logs, err := New(&out, "INFO")
	require.NoError(t, err)
	return logs, &out
}

func TestLevelsChangeOnLoggersInUse(t *testing.T) {
	logs, out := newLogs(t)
	disk, network := logs.Logger("disk").With(zap.Int("n", 1)), logs.Logger("network")
	require.NoError(t, logs.SetLevel("disk", "TRACE"))
	require.NoError(t, logs.SetLevel(Root, "ERROR"))
	require.Equal(t, map[string]string{Root: "ERROR", "disk": "TRACE", "network": "ERROR"}, logs.Levels())
	disk.Debug("shown")
	network.Warn("hidden")
	logs.Logger("late").Warn("hidden")
	require.NoError(t, logs.SetLevel("disk", ""))
	disk.Warn("hidden")
	require.Regexp(t, `^\S+ DEBUG disk shown \{"n": 1\}\n$`, out.String())

	require.ErrorIs(t, logs.SetLevel("nobody", "INFO"), kafka.InvalidConfig)
	require.ErrorIs(t, logs.SetLevel("disk", "LOUD"), kafka.InvalidConfig)
	require.ErrorIs(t, logs.SetLevel(Root, ""), kafka.InvalidRequest)
}

func TestEveryEntryIsOneLine(t *testing.T) {
	logs, out := newLogs(t)
	logger := logs.Logger("api").With(zap.String("client", "a\nb"))
	for range 500 {
		logger.Error("topic x\nERROR \x1b[2J", zap.String("name", "c\r\nd"))
	}
	require.Equal(t, 500, strings.Count(out.String(), "\n"))
	require.False(t, strings.ContainsAny(out.String(), "\r\x1b"))
}
