package replica

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/vfs"
	"klamm/kafka"
)

func newTieredRig(t *testing.T, archive Archive) *rig {
	r := newRig(t, vfs.NewMem(), archive)
	r.settings.Tiering.Enabled = true
	return r
}

type unusedArchive struct{ Archive }

func TestALeaderThatMissedAnEpochServesNothingUntilItIsCompared(t *testing.T) {
	r := newTieredRig(t, unusedArchive{})
	require.NoError(t, r.assign(1, 0, 1, 2))
	p := r.Hosted()[0]
	require.NoError(t, p.Lead(time.Now(), 0))
	require.NoError(t, r.assign(1, 1, 1))
	require.True(t, p.Standing().Leading)

	require.NoError(t, r.assign(1, 3, 1))
	require.True(t, p.Standing().Elected)
	_, err := p.admit(time.Now(), reader{replica: -1, anyReplica: true}, position{leaderEpoch: 3, offset: 100, lastEpoch: kafka.NoLeaderEpoch})
	require.ErrorIs(t, err, kafka.NotLeaderOrFollower)
}

func TestABrokerWithTieringOffYieldsAndStaysOut(t *testing.T) {
	r := newTieredRig(t, nil)
	require.NoError(t, r.assign(2, 0, 1, 2), "it may follow")
	require.NoError(t, r.assign(1, 1, 1, 2))
	require.Equal(t, 1, r.reviews)
	require.ErrorIs(t, r.assign(1, 1, 1, 2), kafka.StorageError)

	require.NoError(t, r.assign(2, 2, 2))
	request, _ := r.fetchers[2].Next(time.Now())
	require.IsType(t, new(kmsg.ListOffsetsRequest), request, "a fetch would put it back in the ISR")
	post, _ := r.ReviewFitness()
	require.False(t, post)

	r.settings.Tiering.Enabled = false
	require.NoError(t, r.Hosted()[0].handicap())
}
