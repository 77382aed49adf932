package config

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/internal/properties"
	"klamm/kafka"
)

func entry(t *testing.T, entries []Entry, name string) Entry {
	t.Helper()
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })
	require.NotEqual(t, -1, i, "%s is not described", name)
	return entries[i]
}

func TestLiveSettingsLieOnTheFile(t *testing.T) {
	static := broker(t, "log.retention.hours=1", "max.connections=5", "ssl.key.password=secret")
	b, warnings := static.WithDynamic(pairs("log.retention.ms=2000", "max.connections=6"), pairs("log.retention.ms=3000"))
	require.Empty(t, warnings)
	require.Equal(t, 3*time.Second, b.DefaultTopic.Retention)
	require.EqualValues(t, 6, b.MaxConnections)

	retention := entry(t, b.DescribeTopic(pairs("retention.ms=04000")), "retention.ms")
	require.Equal(t, new("4000"), retention.Value)
	require.Equal(t, fromTopic, retention.Source)
	require.Equal(t, []Synonym{
		{"retention.ms", new("4000"), fromTopic},
		{"log.retention.ms", new("3000"), fromThisBroker},
		{"log.retention.ms", new("2000"), fromClusterDefault},
		{"log.retention.hours", new("1"), fromFile},
		{"log.retention.hours", new("168"), fromDefault},
	}, retention.Synonyms)
	require.Equal(t, new("2000"), entry(t, b.DescribeClusterDefault(), "log.retention.ms").Value)
	password := entry(t, b.Describe(), "ssl.key.password")
	require.True(t, password.Sensitive)
	require.Nil(t, password.Value)
	require.Equal(t, []Synonym{{"ssl.key.password", nil, fromFile}}, password.Synonyms)

	cleared, _ := b.WithDynamic(nil, nil)
	require.Equal(t, static.Describe(), cleared.Describe())
	require.Equal(t, time.Hour, cleared.DefaultTopic.Retention)
}

func TestStoredSettingsThatCannotApplyAreReported(t *testing.T) {
	b, warnings := broker(t).WithDynamic(
		pairs("log.retention.ms=0", "message.max.bytes=5"), pairs("listeners=PLAINTEXT://:1", "num.io.threads=4", "max.connections=x"))
	var reported []string
	for _, warning := range warnings {
		reported = append(reported, warning.Setting)
	}
	require.Equal(t, []string{"listeners", "max.connections", "num.io.threads", "log.retention.ms"}, reported)
	require.Equal(t, 168*time.Hour, b.DefaultTopic.Retention)
	require.EqualValues(t, 5, b.DefaultTopic.MaxMessageBytes)
	require.EqualValues(t, 9092, b.Listeners[0].Port)
	require.Equal(t, fromThisBroker, entry(t, b.Describe(), "num.io.threads").Source, "so that it can be found and removed")
}

func TestLiveChangesAreCheckedFirst(t *testing.T) {
	b, _ := broker(t).WithDynamic(pairs("log.cleaner.min.compaction.lag.ms=10"), pairs("num.io.threads=4"))
	require.NoError(t, b.CheckThisBroker(pairs("num.io.threads=4", "leader.replication.throttled.rate=1000")))
	require.NoError(t, b.CheckClusterDefault(pairs("log.cleaner.max.compaction.lag.ms=5")))
	for setting, want := range map[string]string{
		"num.io.threads=5":                    "no effect in Klamm",
		"log.dirs=/a":                         "set it in server.properties and restart",
		"log.retention.hours=1":               "use log.retention.ms",
		"max.conections=1":                    "did you mean max.connections?",
		"max.connections=-1":                  "at least 0",
		"log.cleaner.max.compaction.lag.ms=5": "cannot be above",
	} {
		err := b.CheckThisBroker(pairs(setting))
		require.ErrorIs(t, err, kafka.InvalidConfig, setting)
		require.ErrorContains(t, err, want, setting)
	}
}

func TestDoublesAreWrittenAsJavaWritesThem(t *testing.T) {
	for x, want := range map[float64]string{0: "0.0", 1: "1.0", 0.001: "0.001", 0.0001: "1.0E-4", 9999999: "9999999.0", 1.5e7: "1.5E7"} {
		require.Equal(t, want, properties.FormatDouble(x))
	}
}
