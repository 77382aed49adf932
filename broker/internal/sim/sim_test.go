package sim

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/broker/internal/replica"
)

var (
	firstSeed = flag.Uint64("first-seed", 0, "the first seed to run")
	seeds     = flag.Uint64("seeds", 100, "how many seeds to run")
)

func mustRun(t *testing.T, options Options) Result {
	t.Helper()
	result, err := Run(options)
	if err != nil {
		trace := filepath.Join(os.TempDir(), "klamm-sim-trace.txt")
		require.NoError(t, os.WriteFile(trace, []byte(result.Trace), 0o600))
		t.Fatalf("%v\nThe trace is in %s. To run it again, add: -args -first-seed %d -seeds 1", err, trace, options.Seed)
	}
	return result
}

func TestNoAcknowledgedRecordIsLost(t *testing.T) {
	t.Parallel()
	var acknowledged, elections int
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		result := mustRun(t, Options{Seed: seed, Acks: replica.AcksAll, Flush: seed%4 == 3})
		require.Positive(t, result.Acknowledged, "seed %d", seed)
		acknowledged, elections = acknowledged+result.Acknowledged, elections+result.Elections
	}
	require.Positive(t, elections)
	t.Logf("%d records acknowledged across %d leader epochs", acknowledged, elections)
}

func TestTransactionsAreAtomicAndEnd(t *testing.T) {
	t.Parallel()
	committed := 0
	for seed := *firstSeed; seed < *firstSeed+(*seeds+9)/10; seed++ { // These runs cost more.
		committed += mustRun(t, Options{Seed: seed, Acks: replica.AcksAll, Transactions: true}).Committed
	}
	require.Positive(t, committed)
	t.Logf("%d transactions committed", committed)
}

func TestASeedGivesOneHistory(t *testing.T) {
	t.Parallel()
	traces := map[string]bool{}
	const distinct = 5
	for run := range uint64(2 * distinct) {
		result, err := Run(Options{Seed: run % distinct, Acks: replica.AcksAll, Transactions: run%distinct == 0})
		require.NoError(t, err)
		traces[result.Trace] = true
	}
	require.Equal(t, distinct, len(traces)) //nolint:testifylint // Len would print the traces.
}

// With acks=1 a leader acknowledges what only it has, so some seed must lose a
// record. If none does, the faults are too mild or the checker is blind.
func TestTheCheckerCatchesWhatAcksOneLoses(t *testing.T) {
	t.Parallel()
	for seed := range uint64(100) {
		if _, err := Run(Options{Seed: seed, Acks: replica.AcksLeader}); err != nil && strings.Contains(err.Error(), "lost") {
			return
		}
	}
	t.Fatal("no seed lost a record")
}
