package replica

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/broker/internal/metadata"
	"klamm/config"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/logstore"
)

// tieredRig is broker 1, with a replica of a tiered topic.
type tieredRig struct {
	*Manager
	settings *config.Topic
	reviews  int
}

func newTieredRig(t *testing.T, archive Archive) *tieredRig {
	broker, _, err := config.FromMap(nil)
	require.NoError(t, err)
	r := new(tieredRig)
	r.settings, err = broker.Topic(nil)
	require.NoError(t, err)
	r.settings.Tiering.Enabled = true
	dirs, err := logstore.Lock(vfs.NewMem(), []string{"/data"})
	require.NoError(t, err)
	logs, err := dirs.Open(t.Context(), logstore.Options{
		Identity: logstore.Identity{ClusterID: "cluster", BrokerID: 1}, Settings: func(string) *config.Topic { return r.settings },
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, logs.Close()) })
	r.Manager = NewManager(Options{
		Self: 1, Logs: logs, Cluster: metadata.NewCache(), Logger: zap.NewNop(), Archive: archive,
		Config: func() *config.Broker { return broker }, DriveFetcher: func(kafka.BrokerID, *Fetcher) {},
		RolesChanged: func() {}, Ailing: func() { r.reviews++ },
	})
	return r
}

func (r *tieredRig) assign(leader, epoch int32, isr ...int32) (err error) {
	state := &kmsg.LeaderAndISRRequestTopicPartition{Leader: leader, LeaderEpoch: epoch, ISR: isr, Replicas: []int32{1, 2}}
	if refused := r.Control(Sender{BrokerEpoch: kafka.NoBrokerEpoch}, func(o Orders) {
		err = o.Assign(time.Now(), "orders", kafka.TopicID{1}, state)
	}); refused != nil {
		return refused
	}
	return err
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
