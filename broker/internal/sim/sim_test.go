package sim

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"

	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

var (
	seeds    = flag.String("seeds", os.Getenv("KLAMM_SIM_SEEDS"), "one seed, or a range such as 1000-1999")
	failures = flag.Int("failures", 1, "how many seeds may fail before the run stops")
	trace    = flag.Bool("trace", false, "have TestSeeds print the whole trace of each seed")
)

const (
	ordinarySeeds = 200
	// seedsPerReport is how many seeds run between two lines of progress.
	seedsPerReport = 50
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // A run keeps little, and makes much garbage.
	os.Exit(m.Run())
}

// seedRange returns what -seeds asks for, or else the first count.
func seedRange(t *testing.T, count uint64) (first, last uint64) {
	t.Helper()
	if *seeds == "" {
		return 0, count - 1
	}
	from, to, isRange := strings.Cut(*seeds, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 63)
	last, lastErr := strconv.ParseUint(to, 10, 63)
	require.True(t, firstErr == nil && lastErr == nil && first <= last, "give one seed or a range such as 1000-1999, not %q", *seeds)
	return first, last
}

// runSeeds prints its progress, so that a run that was cut short can be resumed.
func runSeeds(t *testing.T, count uint64) Tally {
	t.Helper()
	first, last := seedRange(t, count)
	total, failed := Tally{}, 0
	for from := first; from <= last; from += seedsPerReport {
		outcomes := runTogether(from, min(from+seedsPerReport-1, last))
		for _, o := range outcomes {
			for what, times := range o.tally {
				total[what] += times
			}
			if o.err == nil {
				continue
			}
			fmt.Println(explain(t, o))
			t.Fail()
			if failed++; failed >= *failures {
				t.FailNow()
			}
		}
		fmt.Printf("seeds %d-%d have run, and %d failed\n", first, outcomes[len(outcomes)-1].seed, failed)
	}
	return total
}

type outcome struct {
	seed  uint64
	tally Tally
	err   error
}

func runTogether(first, last uint64) []outcome {
	outcomes := make([]outcome, last-first+1)
	var runs errgroup.Group
	runs.SetLimit(runtime.GOMAXPROCS(0))
	for i := range outcomes {
		runs.Go(func() error {
			o, options := &outcomes[i], Options{Seed: first + uint64(i)}
			if *trace {
				options.Trace = os.Stdout
			}
			o.seed = options.Seed
			o.tally, o.err = Run(options)
			return nil
		})
	}
	_ = runs.Wait()
	return outcomes
}

func traceOf(seed uint64) string {
	var trace bytes.Buffer
	_, _ = Run(Options{Seed: seed, Trace: &trace}) // The trace ends with any violation.
	return trace.String()
}

// explain plays a failed seed again for its trace, and shows the faults and the end.
func explain(t *testing.T, failed outcome) string {
	t.Helper()
	const tail = 30
	trace := traceOf(failed.seed)
	path := filepath.Join(cmp.Or(os.Getenv("KLAMM_SIM_TRACES"), os.TempDir()), fmt.Sprintf("klamm-sim-%d.txt", failed.seed))
	require.NoError(t, os.WriteFile(path, []byte(trace), 0o600))
	lines := strings.SplitAfter(trace, "\n")
	return fmt.Sprintf("seed %d: %v\nReplay: go test ./broker/internal/sim -run TestSeeds -seeds %[1]d\nThe trace is in %[3]s, and ends:\n%s",
		failed.seed, failed.err, path, strings.Join(lines[max(0, len(lines)-tail):], ""))
}

func TestSeeds(t *testing.T) {
	tally := runSeeds(t, ordinarySeeds)
	for _, what := range Happenings {
		t.Logf("%8d %s", tally[what], what)
		if *seeds == "" && tally[what] == 0 {
			t.Errorf("no seed had this: %s", what)
		}
	}
}

func TestASeedGivesOneHistory(t *testing.T) {
	first, last := seedRange(t, 4)
	traces := map[string]bool{}
	for seed := first; seed <= last; seed++ {
		var trace bytes.Buffer
		traced, _ := Run(Options{Seed: seed, Trace: &trace})
		untraced, _ := Run(Options{Seed: seed})
		require.Equal(t, traced, untraced, "seed %d", seed)
		if again := traceOf(seed); again != trace.String() {
			require.Equal(t, strings.Split(trace.String(), "\n"), strings.Split(again, "\n"), "seed %d", seed)
		}
		require.False(t, traces[trace.String()], "seed %d repeats another", seed)
		traces[trace.String()] = true
	}
}

// With acks=1 a leader acknowledges what only it has, so some seed must lose a
// record. If none does, the faults are too mild or the checker is blind.
func TestTheCheckerCatchesWhatAcksOneLoses(t *testing.T) {
	for seed := range uint64(ordinarySeeds) {
		if _, err := Run(Options{Seed: seed, TrustAcksOne: true}); err != nil {
			require.ErrorContains(t, err, "was acknowledged")
			return
		}
	}
	t.Fatal("no seed lost a record")
}
