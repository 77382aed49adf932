package replica

import (
	"cmp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/broker/internal/metadata"
	"klamm/config"
	"klamm/internal/record/recordtest"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/logstore"
)

// rig is broker 1, on a disk in memory.
type rig struct {
	*Manager
	settings *config.Topic
	reviews  int
}

func newRig(t *testing.T, disk *vfs.Mem, archive Archive) *rig {
	broker, _, err := config.FromMap(nil)
	require.NoError(t, err)
	r := new(rig)
	r.settings, err = broker.Topic(nil)
	require.NoError(t, err)
	dirs, err := logstore.LockOn(disk, []string{"/data"})
	require.NoError(t, err)
	logs, err := dirs.Open(t.Context(), logstore.Options{
		Identity: logstore.Identity{ClusterID: "cluster", BrokerID: 1}, Settings: func(string) *config.Topic { return r.settings },
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = logs.Close() }) // Some tests fail the disk.
	r.Manager = NewManager(Options{
		Self: 1, Logs: logs, Cluster: metadata.NewCache(), Logger: zap.NewNop(), Archive: archive,
		Config: func() *config.Broker { return broker }, DriveFetcher: func(kafka.BrokerID, *Fetcher) {},
		BrokerEpoch: func() kafka.BrokerEpoch { return 0 }, RolesChanged: func() {}, Ailing: func() { r.reviews++ },
	})
	return r
}

// order returns the refusal of the whole request, or else of its one partition.
func (r *rig) order(from Sender, give func(Orders) error) (err error) {
	refused := r.Control(from, func(o Orders) { err = give(o) })
	return cmp.Or(refused, err)
}

func (r *rig) assignAs(from Sender, id kafka.TopicID, a Assignment) error {
	a.Replicas = []kafka.BrokerID{1, 2}
	return r.order(from, func(o Orders) error { return o.Assign(time.Now(), kafka.TopicPartition{Topic: "orders"}, id, a) })
}

func (r *rig) assign(leader kafka.BrokerID, epoch kafka.LeaderEpoch, isr ...kafka.BrokerID) error {
	return r.assignAs(Sender{}, kafka.TopicID{1}, Assignment{PartitionState: kafka.PartitionState{Leader: leader, LeaderEpoch: epoch, ISR: isr}})
}

func (r *rig) erase(from Sender) error {
	return r.order(from, func(o Orders) error { return o.Stop(kafka.TopicPartition{Topic: "orders"}, -2, true) })
}

func TestADeletedLogStaysDeletedAfterAPowerCut(t *testing.T) {
	disk := vfs.NewMem()
	r := newRig(t, disk, nil)
	require.NoError(t, r.assign(1, 0, 1, 2))
	require.NoError(t, disk.SyncAll("/"))
	require.NoError(t, r.erase(Sender{}))
	require.Empty(t, newRig(t, disk.AfterPowerCut(nil), nil).options.Logs.Logs())
}

func TestAReplicaThatFoundNoSpaceIsAskedForAgain(t *testing.T) {
	disk := vfs.NewMem()
	r := newRig(t, disk, nil)
	disk.SetCapacity("/data", 0)
	for range 2 {
		require.ErrorIs(t, r.assign(2, 0, 1, 2), kafka.StorageError)
		post, _ := r.ReviewFitness()
		require.True(t, post)
	}
	require.Equal(t, 1, r.reviews, "a review at each refusal would never pause")

	disk.SetCapacity("/data", 1<<30)
	require.NoError(t, r.assign(2, 1, 2))
	post, _ := r.ReviewFitness()
	require.False(t, post)
}

func TestALogOfADeletedTopicMakesWayForANewOne(t *testing.T) {
	disk := vfs.NewMem()
	r := newRig(t, disk, nil)
	require.NoError(t, r.assign(2, 5, 1, 2))
	established := Assignment{PartitionState: kafka.PartitionState{Leader: 2, ISR: []kafka.BrokerID{2}}}
	fresh, later := established, Sender{BrokerEpoch: 7}
	fresh.IsNew = true
	require.ErrorIs(t, r.assignAs(Sender{}, kafka.TopicID{2}, fresh), kafka.InconsistentTopicID, "the broker has not been away")
	require.ErrorIs(t, r.assignAs(later, kafka.TopicID{2}, established), kafka.InconsistentTopicID, "only the id may have changed")

	require.NoError(t, r.assignAs(later, kafka.TopicID{2}, fresh))
	require.Equal(t, kafka.TopicID{2}, r.Hosted()[0].Log().TopicID())
	entries, err := disk.List("/data")
	require.NoError(t, err)
	require.True(t, slices.ContainsFunc(entries, func(e vfs.Entry) bool { return strings.HasSuffix(e.Name, "-stray") }))
}

func TestALateOrderDoesNotUndoALaterOne(t *testing.T) {
	r := newRig(t, vfs.NewMem(), nil)
	state := Assignment{PartitionState: kafka.PartitionState{Leader: 2, ISR: []kafka.BrokerID{1, 2}}}
	require.NoError(t, r.assignAs(Sender{Connection: 2}, kafka.TopicID{1}, state))
	require.NoError(t, r.erase(Sender{Connection: 2}))
	require.ErrorIs(t, r.assignAs(Sender{Connection: 1}, kafka.TopicID{1}, state), ErrOlderConnection)
	require.Empty(t, r.Hosted())
	require.NoError(t, r.assignAs(Sender{ControllerEpoch: 1, Connection: 1}, kafka.TopicID{1}, state), "a new controller may have any connection")
}

func TestAFollowerHearsTheWatermarkAgainOnceItHasCutItsLog(t *testing.T) {
	e := &fetchEntry{result: FetchResult{HighWatermark: 9, Diverging: EpochEnd{Epoch: 1, End: 9}}}
	e.handOver()
	e.result.Diverging = NoEpochEnd
	require.True(t, e.hasNews())
	e.handOver()
	require.False(t, e.hasNews())
	e.position.leaderEpoch++
	require.True(t, e.hasNews(), "and in a new epoch")
}

func TestAFollowerWhoseSyncHasFailedFetchesNoMore(t *testing.T) {
	disk := vfs.NewMem()
	r := newRig(t, disk, nil)
	require.NoError(t, r.assign(2, 0, 2))
	log := r.Hosted()[0].Log()
	require.NoError(t, log.AppendReplicated(recordtest.Batch{Records: []recordtest.Record{{Value: "unsynced"}}}.Bytes(), 0, time.Now()))
	log.SetHighWatermark(1)
	disk.Intercept(func(vfs.Op) error { return syscall.EIO })
	require.Error(t, log.Sync())
	request, _ := r.fetchers[2].Next(time.Now())
	require.IsType(t, new(kmsg.ListOffsetsRequest), request, "a fetch would say that it has the record")
}
