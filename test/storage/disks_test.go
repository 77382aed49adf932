package storage

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

const loaded = "loaded"

// startWithSpareDisk starts three brokers under load. Broker 0 leads both
// partitions, and has partition 0 on the spare disk.
func startWithSpareDisk(t *testing.T, spare string) (*harness.Cluster, *harness.Load) {
	c := harness.NewCluster(zktest.Start(t), map[string]string{"replica.high.watermark.checkpoint.interval.ms": "200"})
	first := c.Add(t)
	first.Settings["log.dirs"] = spare + "," + first.Dir
	first.Start(t, harness.Klamm)
	c.Start(t, harness.Klamm, harness.Klamm)
	c.CreateTopic(t, loaded, map[string]string{"min.insync.replicas": "2", "segment.bytes": "200000"}, []int32{0, 1, 2}, []int32{0, 2, 1})
	require.DirExists(t, filepath.Join(spare, loaded+"-0"))
	load := harness.StartLoad(t, c, loaded)
	load.AwaitProgress(t)
	return c, load
}

// moveTo has broker 0 move partition 0, and waits until it has.
func moveTo(t *testing.T, c *harness.Cluster, dir string) {
	admin, ctx := c.Admin(t), harness.Context(t)
	var request kadm.AlterReplicaLogDirsReq
	request.Add(dir, kadm.TopicsSet{loaded: {0: {}}})
	responses, err := admin.AlterBrokerReplicaLogDirs(ctx, 0, request)
	require.NoError(t, err)
	require.NoError(t, responses[loaded][0].Err)
	harness.Eventually(t, "the move ends", func() error {
		dirs, err := admin.DescribeBrokerLogDirs(ctx, 0, nil)
		if replica, ok := dirs.Lookup(dir, loaded, 0); err != nil || !ok || replica.IsFuture {
			return fmt.Errorf("the replica is %+v: %w", replica, err)
		}
		return nil
	})
}

func TestMovesUnderLoadLoseNothing(t *testing.T) {
	t.Parallel()
	spare := t.TempDir()
	c, load := startWithSpareDisk(t, spare)
	for _, dir := range []string{c.Brokers[0].Dir, spare, c.Brokers[0].Dir} {
		moveTo(t, c, dir)
		load.AwaitProgress(t)
	}
	require.EqualValues(t, 0, c.AwaitInSync(t, loaded)[0].Leader)
	load.Verify(t)
}

func TestFailedDirectoryTakesOnlyItsPartitionOffline(t *testing.T) {
	t.Parallel()
	spare := filepath.Join(t.TempDir(), "spare")
	c, load := startWithSpareDisk(t, spare)
	require.NoError(t, os.Rename(spare, spare+"-gone"))
	c.AwaitPartitions(t, loaded, "only partition 0 leaves broker 0", func(p harness.Partition) bool {
		if p.Partition == 0 {
			return p.Leader > 0 && slices.Equal(p.OfflineReplicas, []int32{0})
		}
		return p.Leader == 0 && len(p.ISR) == 3
	})
	load.AwaitProgress(t)

	// The broker returns without that disk, and fetches the partition again.
	first := c.Brokers[0]
	first.Shutdown(t)
	first.Settings["log.dirs"] = first.Dir
	first.Start(t, harness.Klamm)
	c.AwaitInSync(t, loaded)
	load.Verify(t)
}
