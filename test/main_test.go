// Package test shows, across real processes, what Klamm promises of a cluster.
package test

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
)

var onReference = flag.Bool("reference", false,
	"run the tests of clients and faults on Java brokers, to check a test itself")

// subjects gives the kinds of n brokers under test.
func subjects(n int) (kinds []harness.Kind) {
	for range n {
		kinds = append(kinds, map[bool]harness.Kind{false: harness.Klamm, true: harness.Java}[*onReference])
	}
	return kinds
}

// quickFailover makes a cluster notice a dead broker within seconds.
var quickFailover = map[string]string{"zookeeper.session.timeout.ms": "3000", "replica.lag.time.max.ms": "4000"}

// everyLeader assigns three partitions so that each of brokers 0 to 2 leads one.
var everyLeader = [][]int32{{0, 1, 2}, {1, 2, 0}, {2, 0, 1}}

// write sends records to the partitions that they name, and waits for the answers.
func write(t *testing.T, c *harness.Cluster, records []*kgo.Record, options ...kgo.Opt) {
	t.Helper()
	client := c.Client(t, append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	defer client.Close()
	require.NoError(t, client.ProduceSync(harness.Context(t), records...).FirstErr())
}
