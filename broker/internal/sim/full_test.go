//go:build full

package sim

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const fullSeeds = 10_000

func TestFullSimSeeds(t *testing.T) { runSeeds(t, fullSeeds) }

// plantedBug is a small change to the broker's source that breaks a promise.
type plantedBug struct {
	name, file   string
	right, wrong string
	// caughtAs matches the start of the violation that it must lead to.
	caughtAs string
}

var plantedBugs = []plantedBug{
	{
		"acknowledging before replication", "broker/internal/replica/write.go",
		"case p.log.Offsets().HighWatermark > w.Last:", "case p.log.Offsets().End > w.Last:", "lost|torn",
	},
	{
		"a follower that does not truncate", "broker/internal/replica/read.go",
		"if epoch < from.lastEpoch || end < from.offset {", "if epoch < 0 || offsets.End < from.offset {", "diverged",
	},
	{
		"a broker that obeys a deposed controller", "broker/internal/replica/control.go",
		"if from.ControllerEpoch < last.ControllerEpoch {", "if false {", "two controllers",
	},
	{
		"a controller whose writes are not fenced", "zkstore/election.go",
		"tree.Check(controllerEpochPath, last.version+1)", "tree.Check(controllerEpochPath, AnyVersion)", "two controllers",
	},
	{
		"a broker that keeps quiet about a power cut", "broker/internal/node/node.go",
		"doubt != nil {", "doubt != nil && false {", "lost",
	},
	{
		"a repeated batch that is stored again", "logstore/internal/producer/producer.go",
		"return kept, true, nil", "return Written{}, false, nil", "doubled",
	},
	{
		"a marker that is not sent again", "broker/internal/txn/end.go",
		"t.delivery.failure = err\n\t\treturn false", "return true", "torn|lost|stuck",
	},
	{
		"an abort that readers are not told of", "logstore/internal/producer/producer.go",
		"return abort, !marker.Commit", "return abort, false", "torn",
	},
}

// The bugs are planted in an overlay, so the broker has no switch for them. Each
// must be caught by the seeds that scripts/test runs.
func TestFullSimCatchesPlantedBugs(t *testing.T) {
	for _, bug := range plantedBugs {
		t.Run(bug.name, func(t *testing.T) {
			run := exec.CommandContext(t.Context(), "go", "test", "-overlay", bug.overlay(t), "-vet=off", "-count=1", "-run", "^TestSeeds$", ".")
			run.Env = append(os.Environ(), "KLAMM_SIM_SEEDS=", "KLAMM_SIM_TRACES="+t.TempDir())
			output, err := run.CombinedOutput()
			require.Error(t, err, "no seed caught it")
			caught := regexp.MustCompile(`(?m)^seed \d+: (` + bug.caughtAs + `).*`).Find(output)
			require.NotNil(t, caught, "%s", output)
			t.Logf("%s", caught)
		})
	}
}

// overlay writes the changed file, and returns the path of an overlay for go build.
func (bug plantedBug) overlay(t *testing.T) string {
	t.Helper()
	original, err := filepath.Abs(filepath.Join("../../..", bug.file))
	require.NoError(t, err)
	source, err := os.ReadFile(original)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), bug.right), "%s must have this once: %s", bug.file, bug.right)

	changed, overlay := filepath.Join(t.TempDir(), "changed.go"), filepath.Join(t.TempDir(), "overlay.json")
	require.NoError(t, os.WriteFile(changed, []byte(strings.Replace(string(source), bug.right, bug.wrong, 1)), 0o600))
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {original: changed}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, replacements, 0o600))
	return overlay
}
