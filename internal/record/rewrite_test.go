package record

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/internal/record/recordtest"
)

func TestOnlyALargeRewriteTakesATurn(t *testing.T) {
	for size, wantTurns := range map[int][2]int{largeScratchSize: {0, 0}, largeScratchSize + 1: {1, 0}, hugeRewriteSize + 1: {0, 1}} {
		turns, err := rewrite(maxExpansion, func(limit int) ([2]int, error) {
			if size > limit {
				return [2]int{}, errTooExpanded
			}
			return [2]int{len(largeRewrites), len(hugeRewrites)}, nil
		})
		require.NoError(t, err)
		require.Equal(t, wantTurns, turns)
		require.Zero(t, len(largeRewrites)+len(hugeRewrites))
	}
}

func TestALargeRewriteLosesAndRepeatsNothing(t *testing.T) {
	value := strings.Repeat("v", largeScratchSize/2)
	messages := bytes.Repeat(recordtest.Messages(1, int16(Gzip), 0, recordtest.Record{Value: value}), 3)
	batch, err := Check(messages, firstBatchVersion-1, topic(t), 0)
	require.NoError(t, err)
	recompressed, err := Check(batch, firstZstdVersion, topic(t, "compression.type=lz4"), 0)
	require.NoError(t, err)
	old, err := DownConvert(nil, recompressed, 1, 0)
	require.NoError(t, err)
	require.Equal(t, []recordtest.Record{{Value: value}, {Offset: 1, Value: value}, {Offset: 2, Value: value}}, decode(t, old, 0))
}
