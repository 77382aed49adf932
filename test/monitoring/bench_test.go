package monitoring_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"klamm/test/harness"
)

// BenchmarkScrape scrapes a broker with 10,000 partitions in 100 topics, in all
// of which a group has an offset.
func BenchmarkScrape(b *testing.B) {
	const topics, partitions = 100, 100
	c := harness.StartCluster(b, map[string]string{"offsets.topic.replication.factor": "1"}, harness.Klamm)
	admin := c.Admin(b)
	for i := range topics {
		topic, offsets := fmt.Sprint("topic", i), kadm.Offsets{}
		c.CreateTopic(b, topic, nil, slices.Repeat([][]int32{{0}}, partitions)...)
		for partition := range int32(partitions) {
			offsets.AddOffset(topic, partition, 0, -1)
		}
		require.NoError(b, admin.CommitAllOffsets(harness.Context(b), "reader", offsets))
	}
	var body string
	for b.Loop() {
		_, body = c.Brokers[0].Get(b, "/metrics")
	}
	require.Equal(b, topics, strings.Count(body, "\nklamm_consumer_lag_records{"))
	b.ReportMetric(float64(strings.Count(body, "\nklamm_")), "series")
}
