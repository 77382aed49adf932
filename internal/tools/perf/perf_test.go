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

func TestFormatDate(t *testing.T) {
	at := time.Date(2024, 3, 9, 17, 4, 5, 60e6, time.FixedZone("CET", 3600))
	for pattern, want := range map[string]string{
		"yyyy-MM-dd HH:mm:ss:SSS":      "2024-03-09 17:04:05:060",
		"yyyy-MM-dd'T'HH:mm:ss.SSSXXX": "2024-03-09T17:04:05.060+01:00",
		"h 'o''clock' a, 1 März":       "",
		"h 'o''clock' a, 2006 €":       "5 o'clock PM, 2006 €",
	} {
		got, err := formatDate(pattern, at)
		require.Equal(t, want, got, pattern)
		require.Equal(t, want == "", err != nil, pattern)
	}
}
