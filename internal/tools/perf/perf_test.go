package perf

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestProduceStats(t *testing.T) {
	var out strings.Builder
	start := time.Unix(0, 0)
	stats := newProduceStats(&out, start)
	for i := range 1000 { // One every 10 ms, with latencies of 0 to 999 ms.
		now := start.Add(time.Duration(i+1) * 10 * time.Millisecond)
		stats.settled(now.Add(-time.Duration(i)*time.Millisecond), now, megabyte/4, nil)
	}
	require.NoError(t, stats.failure())
	refused := errors.New("refused")
	stats.settled(start, start.Add(time.Hour), megabyte, refused)
	require.ErrorIs(t, stats.failure(), refused)
	stats.printTotal(start.Add(10 * time.Second))
	require.Equal(t, "500 records sent, 100.0 records/sec (25.00 MB/sec), 249.5 ms avg latency, 499.0 ms max latency.\n"+
		"500 records sent, 100.0 records/sec (25.00 MB/sec), 749.5 ms avg latency, 999.0 ms max latency.\n"+
		"1000 records sent, 100.000000 records/sec (25.00 MB/sec), 499.50 ms avg latency, 999.00 ms max latency, "+
		"500 ms 50th, 950 ms 95th, 990 ms 99th, 999 ms 99.9th.\n", out.String())
}
