package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLossesAreWhatOnlyKafkaWouldActOn(t *testing.T) {
	static, _, err := FromMap(map[string]string{
		"listeners": "PLAINTEXT://:9000", "num.io.threads": "16", "metrics.num.samples": "3",
		"metric.reporters": "com.example.StatsReporter, com.example.Tracer",
	})
	require.NoError(t, err)
	losses := static.Losses()
	require.Len(t, losses, 2)
	require.Contains(t, losses[0].Message, `"com.example.StatsReporter". Scrape`)
	require.True(t, losses[1].PlugIn)

	for _, live := range []struct {
		name, text   string
		lost, guards bool
	}{
		{"log.retention.ms", "1000", false, false},
		{"num.io.threads", "32", false, false},
		{"listeners", "PLAINTEXT://:9000", false, false},
		{"listeners", "SSL://:9000", true, true},
		{"advertised.listeners", "PLAINTEXT://a:9000", true, false},
		{"listener.name.plaintext.principal.builder.class", "com.example.Builder", true, true},
		{"listener.name.plaintext.ssl.client.auth", "always", true, true},
	} {
		b, _ := static.WithDynamic(nil, map[string]string{live.name: live.text})
		require.Equal(t, live.lost, len(b.Losses()) > len(losses), live)
		require.Equal(t, live.guards, b.CheckGuards() != nil, live)
	}
}
