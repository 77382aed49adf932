package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/kafka"
)

func TestMillisecondsWinOverMinutesOverHours(t *testing.T) {
	for settings, want := range map[string]time.Duration{
		"":                      168 * time.Hour,
		"log.retention.hours=2": 2 * time.Hour,
		"log.retention.hours=2 log.retention.minutes=3":                    3 * time.Minute,
		"log.retention.hours=2 log.retention.minutes=3 log.retention.ms=4": 4 * time.Millisecond,
		"log.retention.hours=-1":                                           Forever,
		"log.retention.ms=-5":                                              Forever,
		"log.retention.hours=2147483647":                                   Forever,
	} {
		require.Equal(t, want, broker(t, strings.Fields(settings)...).DefaultTopic.Retention, settings)
	}
}

func TestOverridesLieOnTheBrokersDefaults(t *testing.T) {
	b := broker(t, "min.insync.replicas=2", "log.segment.bytes=1000", "log.message.timestamp.after.max.ms=5")
	got, err := b.Topic(pairs("cleanup.policy=compact, delete", "segment.bytes= 2000", "retention.ms=-1", "message.timestamp.difference.max.ms=9"))
	require.NoError(t, err)
	want := *b.DefaultTopic
	want.Compact, want.SegmentBytes, want.Retention, want.TimestampBeforeMax = true, 2000, Forever, 9*time.Millisecond
	want.Tiering.LocalRetention = Forever
	require.Equal(t, &want, got)
	require.EqualValues(t, 2, got.MinInsyncReplicas)
	require.Equal(t, 5*time.Millisecond, got.TimestampAfterMax)
}

func TestThrottledReplicas(t *testing.T) {
	topic, err := broker(t).Topic(pairs("leader.replication.throttled.replicas=0:1, 2:3", "follower.replication.throttled.replicas=*"))
	require.NoError(t, err)
	require.True(t, topic.LeaderThrottledReplicas.Includes(2, 3))
	require.False(t, topic.LeaderThrottledReplicas.Includes(3, 2))
	require.True(t, topic.FollowerThrottledReplicas.Includes(3, 2))
	require.False(t, broker(t).DefaultTopic.LeaderThrottledReplicas.Includes(0, 0))
}

func TestBadOverridesAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		"retention.ms=7d":                                 "give milliseconds: 604800000",
		"retention.ms=-2":                                 "at least -1",
		"retension.ms=1":                                  "did you mean retention.ms?",
		"log.retention.hours=1":                           "did you mean retention.ms?",
		"compression.gzip.level=0":                        "from 1 to 9, or -1",
		"remote.storage.enable=true":                      "tiered storage is off",
		"leader.replication.throttled.replicas=*,0:1":     "partition:broker",
		"min.compaction.lag.ms=2 max.compaction.lag.ms=1": "cannot be above max.compaction.lag.ms",
	} {
		_, err := broker(t).Topic(pairs(strings.Fields(settings)...))
		require.ErrorIs(t, err, kafka.InvalidConfig, settings)
		require.ErrorContains(t, err, want, settings)
	}
}

func TestAnErrorFitsInAReply(t *testing.T) {
	overrides := map[string]string{}
	for i := range 1000 {
		overrides[fmt.Sprint(i, strings.Repeat("\n", 5000))] = "1"
	}
	_, err := broker(t).Topic(overrides)
	require.Less(t, len(err.Error()), 1<<15)
	require.Equal(t, maxListedProblems-1, strings.Count(err.Error(), "\n"))
}

func TestStoredOverridesAreSkippedOneByOne(t *testing.T) {
	topic, skipped := broker(t).StoredTopic(pairs("segment.bytes=big", "cleanup.policy=compact"))
	require.True(t, topic.Compact)
	require.EqualValues(t, 1<<30, topic.SegmentBytes)
	require.Equal(t, []string{`segment.bytes: "big" is not valid: it must be a whole number in plain digits`}, lines(skipped))
}
