package sim

import (
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/broker/internal/replica"
)

func TestTieringLosesNoRecordAndLeavesNoLitter(t *testing.T) {
	t.Parallel()
	var all TierCounts
	for seed := *firstSeed; seed < *firstSeed+(*seeds+9)/10; seed++ { // These runs cost more.
		run := mustRun(t, Options{Seed: seed, Acks: replica.AcksAll, Tiered: true, Flush: seed%4 == 3}).Tier
		require.Positive(t, run.Segments, "seed %d", seed)
		all = TierCounts{
			all.Segments + run.Segments, all.FailedUploads + run.FailedUploads, all.LateUploads + run.LateUploads,
			all.Wipes + run.Wipes, all.RemoteRecordsRead + run.RemoteRecordsRead,
		}
	}
	t.Logf("%+v", all)
	require.Positive(t, min(all.FailedUploads, all.LateUploads, all.RemoteRecordsRead))
}

func TestASeedGivesOneTieredHistory(t *testing.T) {
	t.Parallel()
	options := Options{Seed: *firstSeed, Acks: replica.AcksAll, Tiered: true}
	first, second := mustRun(t, options).Trace, mustRun(t, options).Trace
	require.True(t, first == second, "the traces differ") //nolint:testifylint // Equal would print them.
}
