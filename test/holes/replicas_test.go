//go:build full

package holes

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/logfile"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

var twoInSync = settings{"min.insync.replicas": "2"}

// delayJoining holds up broker 1's request to take broker 2 into the ISR, while that
// comes back on an empty disk. Its fetches are held too. It returns the two relays.
func (r *rig) delayJoining() (controller, leader *relay) {
	r.open(3, settings{"controller.socket.timeout.ms": "120000", "replica.lag.time.max.ms": "600000", "replica.fetch.max.bytes": "100"})
	r.CreateTopic(r.t, topic, nil, []int32{1, 2})
	r.write(kgo.AllISRAcks(), records(100, "key", "value")...)
	r.stop(2)
	controller, leader = r.fromPeers[0], r.fromPeers[1]
	controller.hold(kmsg.AlterPartition)
	r.start(2)
	controller.await("a request to widen the ISR", &controller.holding)

	r.stop(2)
	r.wipe(2)
	leader.hold(kmsg.Fetch)
	r.start(2)
	return controller, leader
}

// The delayed request arrives, and then the leader dies (KIP-903).
func emptyDiskJoins(r *rig) string {
	controller, leader := r.delayJoining()
	controller.release()
	controller.await("its answer", &controller.answered)

	r.kill(1)
	r.awaitState("a change of leader", func(s state) bool { return s.Leader != 1 })
	leader.release()
	r.start(1)
	return r.survivors(100)
}

func TestFullHolesALeaderUndoesWhatAJavaControllerAdmits(t *testing.T) {
	r := newRig(t, zktest.Start(t), harness.Klamm)
	r.java = []int{0}
	controller, leader := r.delayJoining()
	leader.await("the empty follower's fetch", &leader.holding)
	leader.hold(kmsg.Fetch)
	leader.await("its next", &leader.holding)

	before := r.stateIn(r.Znodes(t))
	controller.release()
	r.awaitState("the follower to join and leave", func(s state) bool { return s.version == before.version+2 && len(s.ISR) == 1 })
}

// leaveOneStanding stops the followers one after the other, and kills the leader.
func (r *rig) leaveOneStanding() {
	r.open(3, nil)
	r.CreateTopic(r.t, topic, twoInSync, []int32{0, 1, 2})
	r.write(kgo.AllISRAcks(), records(50, "key", "value")...)
	r.stop(1)
	r.write(kgo.AllISRAcks(), records(50, "key", "value")...)
	r.stop(2)
	r.awaitState("an ISR of one", func(s state) bool { return len(s.ISR) == 1 })
	r.kill(0)
}

// The last member of the ISR comes back first, on an empty disk (KIP-966).
func lastReplicaStanding(r *rig) string {
	r.leaveOneStanding()
	r.wipe(0)
	r.start(0)
	r.start(1, 2)
	return r.survivors(100)
}

func TestFullHolesWaitOnlyInDoubt(t *testing.T) {
	r := newRig(t, zktest.Start(t), harness.Klamm)
	r.leaveOneStanding()
	r.start(0)
	r.awaitLeader(0) // A kill loses nothing.

	// A power cut does, and broker 1 never returns.
	r.kill(0)
	require.NoError(t, os.Truncate(r.file(0, "00000000000000000000.log"), 1000))
	require.NoError(t, os.WriteFile(filepath.Join(r.Brokers[0].Dir, logfile.Custody), []byte(`{"version":1,"boot":"an earlier one"}`), 0o600))
	r.start(0)
	r.start(2)
	r.awaitLeader(-1)
	status, metrics := r.Brokers[2].Get(t, "/metrics")
	require.Equal(t, http.StatusOK, status)
	require.Contains(t, metrics, "klamm_partitions_awaiting_replicas 1\n")

	// The doubt outlasts the controller, and an orderly restart.
	r.stop(0)
	r.start(0)
	r.awaitLeader(-1)
	harness.Eventually(t, "the controller to say whom it waits for", func() error {
		if !logged(r.Brokers[2], "until a broker says what it has") {
			return errors.New("it is not in the log")
		}
		return nil
	})
	_, err := r.Admin(t).ElectLeaders(harness.Context(t), kadm.ElectLiveReplica, kadm.TopicsSet{topic: {0: {}}})
	require.NoError(t, err)
	r.AwaitPartitions(t, topic, "two in sync", func(p harness.Partition) bool { return len(p.ISR) == 2 })
	require.Len(t, r.readAll(), 100)
	r.Znodes(t).AwaitAbsent(t, "/klamm/losses/0")
}

// reassign starts a move, or with no replicas cancels it.
func (r *rig) reassign(replicas ...int32) error {
	answers, err := r.Admin(r.t).AlterPartitionAssignments(harness.Context(r.t), kadm.AlterPartitionAssignmentsReq{topic: {0: replicas}})
	require.NoError(r.t, err)
	return answers[topic][0].Err
}

// A move is cancelled when only a replica that it added is in sync.
func cancelledMove(r *rig) string {
	r.open(3, nil)
	r.CreateTopic(r.t, topic, nil, []int32{1})
	r.fromPeers[2].cut() // It never hears of its replica.
	require.NoError(r.t, r.reassign(0, 2))
	r.awaitState("broker 0 to catch up", func(s state) bool { return slices.Contains(s.ISR, 0) })
	r.Brokers[2].Kill()
	r.stop(1)
	r.awaitLeader(0)
	r.write(kgo.AllISRAcks(), records(100, "key", "value")...)

	err := r.reassign()
	if errors.Is(err, kerr.InvalidReplicaAssignment) {
		require.Len(r.t, r.readAll(), 100)
		return "the cancel is refused"
	}
	require.NoError(r.t, err)
	r.start(1)
	leader := r.stateIn(r.Znodes(r.t)).Leader
	return either(leader < 0, "the partition has no leader", fmt.Sprintf("broker %d leads", leader))
}
