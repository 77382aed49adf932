package bench_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// sample is one round's outcome.
type sample struct {
	// count is of records, commits or transactions.
	count, bytes int64
	wall, cpu    time.Duration
	latencies    []time.Duration
	resident     int64 // Of all the side's brokers, at the round's end.
}

// figure is one number that a sample gives.
type figure struct {
	name          string
	of            func(sample) float64
	lowerIsBetter bool
	goal          float64 // The advantage aimed at, if any.
}

func (f figure) aimingAt(goal float64) figure {
	f.goal = goal
	return f
}

func percentile(name string, share float64) figure {
	return figure{name: name, lowerIsBetter: true, of: func(s sample) float64 {
		slices.Sort(s.latencies)
		return float64(s.latencies[int(share*float64(len(s.latencies)))]) / float64(time.Millisecond)
	}}
}

var (
	rate       = figure{name: "a second", of: func(s sample) float64 { return float64(s.count) / s.wall.Seconds() }}
	perCPU     = figure{name: "a CPU-second", of: func(s sample) float64 { return float64(s.count) / s.cpu.Seconds() }}
	megabytes  = figure{name: "MB a second", of: func(s sample) float64 { return float64(s.bytes) / 1e6 / s.wall.Seconds() }}
	mbPerCPU   = figure{name: "MB a CPU-second", of: func(s sample) float64 { return float64(s.bytes) / 1e6 / s.cpu.Seconds() }}
	median     = percentile("p50, ms", 0.5)
	tail       = percentile("p99, ms", 0.99)
	seconds    = figure{name: "seconds", lowerIsBetter: true, of: func(s sample) float64 { return s.wall.Seconds() }}
	cpuSeconds = figure{name: "CPU-seconds", lowerIsBetter: true, of: func(s sample) float64 { return s.cpu.Seconds() }}
	coreShare  = figure{name: "% of a core", lowerIsBetter: true, of: func(s sample) float64 { return 100 * s.cpu.Seconds() / s.wall.Seconds() }}
	resident   = figure{name: "resident MB", lowerIsBetter: true, of: func(s sample) float64 { return float64(s.resident) / 1e6 }}
)

// timed adds the time that work takes, and the running brokers' CPU time and
// memory, to what it measures.
func (s *side) timed(b *testing.B, work func() sample) sample {
	var pids []int
	for _, broker := range s.Brokers {
		if broker.Running() {
			pids = append(pids, broker.PID())
		}
	}
	return timeProcesses(b, pids, work)
}

func timeProcesses(b *testing.B, pids []int, work func() sample) sample {
	cpu, started := cpuTime(b, pids...), time.Now()
	result := work()
	result.wall, result.cpu = time.Since(started), cpuTime(b, pids...)-cpu
	for _, pid := range pids {
		result.resident += residentBytes(b, pid)
	}
	return result
}

// cpuTime reads the processes' CPU clocks, which are finer than /proc's ticks.
func cpuTime(b *testing.B, pids ...int) (total time.Duration) {
	for _, pid := range pids {
		var used unix.Timespec
		require.NoError(b, unix.ClockGettime(int32(^pid<<3|2), &used)) // As clock_getcpuclockid makes the id.
		total += time.Duration(used.Nano())
	}
	return total
}

func residentBytes(b *testing.B, pid int) int64 {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	require.NoError(b, err)
	pages, err := strconv.ParseInt(strings.Fields(string(content))[1], 10, 64)
	require.NoError(b, err)
	return pages * int64(os.Getpagesize())
}

// poll waits for done at a pace that is fine enough to time by, and that takes
// little from the brokers.
func poll(b *testing.B, done func() bool) {
	for started := time.Now(); !done(); time.Sleep(time.Millisecond + time.Since(started)/40) {
		require.Less(b, time.Since(started), 5*time.Minute, "gave up waiting")
	}
}

// stopwatch times what happens outside a steady load.
func stopwatch(work func()) sample {
	started := time.Now()
	work()
	return sample{wall: time.Since(started)}
}
