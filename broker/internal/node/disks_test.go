package node

import (
	"errors"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/zkstore"
)

// A failed disk may drop unsynced writes, and cannot be relied on to keep a note
// of that. So the broker must leave one in ZooKeeper before it ends.
func TestTheLastDiskToFailIsDeclaredALoss(t *testing.T) {
	for name, before := range map[string]func(*lone){
		"at once":      func(*lone) {},
		"after a hang": (*lone).leaveForAHungDisk,
	} {
		t.Run(name, func(t *testing.T) {
			settings := loneSettings(t)
			settings.LogDirs = []string{"/a"}
			l := startLone(t, settings)
			before(l)
			require.Empty(t, l.losses())

			l.disk.Intercept(func(vfs.Op) error { return syscall.EIO })
			_, err := l.Logs.Create(kafka.TopicPartition{Topic: "orders"}, kafka.TopicID{1}, true)
			require.ErrorIs(t, err, kafka.StorageError)

			l.Logs.Maintain(l.now)
			_, err = l.Node.Step(l.now)
			require.ErrorContains(t, err, "every log directory has failed")
			require.Equal(t, []string{"0"}, l.losses())
		})
	}
}

// leaveForAHungDisk ends the session and opens the next, as a broker's loops would.
func (l *lone) leaveForAHungDisk() {
	l.Cluster.Update(&kmsg.UpdateMetadataRequest{LiveBrokers: []kmsg.UpdateMetadataRequestLiveBroker{{ID: 0}, {ID: 1}}})
	l.Member.StayAwayFor("/a")
	store, err := l.tree.Connect(l.t.Context())
	require.NoError(l.t, err)
	l.Member.Attach(store)
}

// losses lists the brokers whose notice stands.
func (l *lone) losses() []string {
	brokers, err := l.Member.Store().Raw().Children("/klamm/losses")
	if !errors.Is(err, zkstore.ErrNoNode) {
		require.NoError(l.t, err)
	}
	return brokers
}
