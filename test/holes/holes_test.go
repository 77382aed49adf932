//go:build full

package holes

import (
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

// A scenario says what came of it, and does not know which kind it plays on.
var holes = []struct {
	name         string
	play         func(*rig) string
	kafka, klamm string
}{
	{"empty-disk-joins", emptyDiskJoins, "0 of 100 records are left", "100 of 100 records are left"},
	{"last-replica-standing", lastReplicaStanding, "0 of 100 records are left", "100 of 100 records are left"},
	{"slow-leader", slowLeader, "followers are expelled", "the ISR stays"},
	{"hung-disk", hungDisk, "it keeps the lead", "another broker takes over"},
	{"missed-tombstone", missedTombstone, "the deleted key is back", "the key stays deleted"},
	{"missed-marker", missedMarker, "the transaction is over", "the transaction is over"},
	{"late-batch", lateBatch, "committed: [wanted late]", "committed: [wanted]"},
	{"late-commit", lateCommit, "committed: [first half]", "committed: [first]"},
	{"first-batch-lost", firstBatchLost, "stored: [second]", "stored: [first second]"},
	{"retry-after-restart", retryAfterRestart, "the retry is refused", "the retry is recognised"},
	{"cancelled-move", cancelledMove, "the partition has no leader", "the cancel is refused"},
	{"cut-off-leader", cutOffLeader, "it goes on acknowledging", "it stops acknowledging"},
	{"truncation-during-send", truncationDuringSend, "the reply has a later leader's records", "the reply has no foreign records"},
	{"cleaner-error", cleanerError, "compaction stays off", "compaction resumes"},
	{"lagging-zookeeper", laggingZooKeeper, "the defaults are in force", "the topic's settings are in force"},
}

func TestFullHoles(t *testing.T) {
	zooKeeper := zktest.Start(t)
	for _, hole := range holes {
		for _, side := range []struct {
			kind harness.Kind
			want string
		}{{harness.Klamm, hole.klamm}, {harness.Java, hole.kafka}} {
			t.Run(hole.name+"/"+string(side.kind), func(t *testing.T) {
				require.Equal(t, side.want, hole.play(newRig(t, zooKeeper, side.kind)))
			})
		}
	}
}

// The remedies that are said to hold beside Java brokers do.
func TestFullHolesBesideJava(t *testing.T) {
	zooKeeper := zktest.Start(t)
	for name, test := range map[string]struct {
		play func(*rig) string
		java []int
		want string
	}{
		"last-replica-standing": {lastReplicaStanding, []int{1, 2}, "100 of 100 records are left"},
		"empty-disk-joins":      {emptyDiskJoins, []int{1, 2}, "100 of 100 records are left"},
		"hung-disk":             {hungDisk, []int{0}, "another broker takes over"},
		"cut-off-leader":        {cutOffLeader, []int{0}, "it stops acknowledging"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, zooKeeper, harness.Klamm)
			r.java = test.java
			require.Equal(t, test.want, test.play(r))
		})
	}
}
