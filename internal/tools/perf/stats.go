package perf

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"
)

const produceWindow = 5 * time.Second

// tally counts records and their bytes since a moment.
type tally struct {
	since          time.Time
	records, bytes int64
}

func (t *tally) add(bytes int) { t.records, t.bytes = t.records+1, t.bytes+int64(bytes) }

func (t tally) megabytes() float64 { return float64(t.bytes) / megabyte }

// rates are per second. A span too short to measure counts as a millisecond.
func (t tally) rates(span time.Duration) (megabytes, records float64) {
	seconds := max(span, time.Millisecond).Seconds()
	return t.megabytes() / seconds, float64(t.records) / seconds
}

// timedTally adds the records' latencies, in milliseconds.
type timedTally struct {
	tally
	sum, worst float64
}

func (t *timedTally) add(bytes int, millis float64) {
	t.tally.add(bytes)
	t.sum, t.worst = t.sum+millis, max(t.worst, millis)
}

func (t timedTally) average() float64 { return t.sum / float64(max(t.records, 1)) }

// produceStats prints a line for each window, and one for the whole run.
type produceStats struct {
	out io.Writer

	mu            sync.Mutex // Guards the rest.
	total, window timedTally
	latencies     map[int64]int64 // How many records took each number of whole milliseconds.
	failures      int64
	firstFailure  error
}

func newProduceStats(out io.Writer, start time.Time) *produceStats {
	empty := timedTally{tally: tally{since: start}}
	return &produceStats{out: out, total: empty, window: empty, latencies: map[int64]int64{}}
}

func (s *produceStats) settled(sent, now time.Time, bytes int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		if s.failures++; s.failures == 1 {
			s.firstFailure = err
		}
		return
	}
	millis := float64(now.Sub(sent)) / float64(time.Millisecond)
	s.total.add(bytes, millis)
	s.window.add(bytes, millis)
	s.latencies[int64(millis)]++
	if span := now.Sub(s.window.since); span >= produceWindow {
		megabytes, records := s.window.rates(span)
		fmt.Fprintf(s.out, "%d records sent, %.1f records/sec (%.2f MB/sec), %.1f ms avg latency, %.1f ms max latency.\n",
			s.window.records, records, megabytes, s.window.average(), s.window.worst)
		s.window = timedTally{tally: tally{since: now}}
	}
}

func (s *produceStats) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failures == 0 {
		return nil
	}
	return fmt.Errorf("records that were not acknowledged: %d; the first failed with %w", s.failures, s.firstFailure)
}

func (s *produceStats) printTotal(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	megabytes, records := s.total.rates(now.Sub(s.total.since))
	fmt.Fprintf(s.out, "%d records sent, %f records/sec (%.2f MB/sec), %.2f ms avg latency, %.2f ms max latency, "+
		"%d ms 50th, %d ms 95th, %d ms 99th, %d ms 99.9th.\n",
		s.total.records, records, megabytes, s.total.average(), s.total.worst,
		s.quantile(500), s.quantile(950), s.quantile(990), s.quantile(999))
}

// quantile is the least latency that more than so many thousandths of the records kept to.
func (s *produceStats) quantile(thousandths int64) int64 {
	faster := s.total.records * thousandths / 1000
	for _, millis := range slices.Sorted(maps.Keys(s.latencies)) {
		if faster -= s.latencies[millis]; faster < 0 {
			return millis
		}
	}
	return 0
}
