package tally_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/internal/tally"
)

func TestABoundBelongsToItsBucket(t *testing.T) {
	var one, other tally.Durations
	one.Observe(-time.Second)
	one.Observe(tally.Bounds[0])
	other.Observe(tally.Bounds[0] + 1)
	other.Observe(time.Hour)
	reading := tally.Read(&one, &other)
	require.Equal(t, [len(tally.Bounds) + 1]uint64{0: 2, 1: 1, len(tally.Bounds): 1}, reading.Buckets)
	require.EqualValues(t, 4, reading.Count)
	require.InDelta(t, 3600.0002, reading.Seconds, 1e-9)
}

func BenchmarkObserve(b *testing.B) {
	var d tally.Durations
	b.ReportAllocs()
	for b.Loop() {
		d.Observe(3 * time.Millisecond)
	}
}
