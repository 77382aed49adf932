package stored_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
	"klamm/zkstore"
)

var keepAs = flag.String("keep", "", "keep the sample of this build as testdata/`NAME`")

func TestThisBuildOpensItsOwnSample(t *testing.T) {
	t.Parallel()
	sample := filepath.Join(t.TempDir(), "sample")
	if *keepAs != "" {
		sample = filepath.Join("testdata", *keepAs)
	}
	require.NoError(t, os.Mkdir(sample, 0o750))
	dir := t.TempDir()
	d, home := startDev(t, dir), filepath.Join(dir, embeddedHome)
	fill(t, d, home)
	require.Zero(t, d.Stop(t))
	saveZnodes(t, home, sample)
	saveFiles(t, home, sample)
	requireWhole(t, startDev(t, unpack(t, sample, embeddedHome)))
}

func fill(t *testing.T, d dev, home string) {
	create := func(topic, replicas string, settings ...string) {
		args := []string{"--create", "--topic", topic, "--replica-assignment", replicas, "--config", "segment.bytes=1024"}
		for _, setting := range settings {
			args = append(args, "--config", setting)
		}
		d.tool(t, "topics", args...)
	}
	create(plain, "0:1:2", "index.interval.bytes=1")
	create(tiered, "2:0", "remote.storage.enable=true", "local.retention.bytes=0")
	create(moving, "1:0", "follower.replication.throttled.replicas=*", "leader.replication.throttled.replicas=*")
	create(compacted, "1:2", "cleanup.policy=compact", "min.cleanable.dirty.ratio=0", "segment.ms=1")
	d.tool(t, "acls", "--add", "--allow-principal", "User:"+user, "--operation", "Read", "--topic", plain)
	d.tool(t, "configs", "--alter", "--user", user, "--add-config", "producer_byte_rate=1000")
	d.tool(t, "configs", "--alter", "--user", user, "--add-config", "SCRAM-SHA-256=[password=sample]")
	d.tool(t, "configs", "--alter", "--broker-defaults", "--add-config", "log.cleaner.min.cleanable.ratio=0.25")
	for _, id := range []string{"0", "1", "2"} {
		d.tool(t, "configs", "--alter", "--broker", id, "--add-config", "follower.replication.throttled.rate=1,leader.replication.throttled.rate=1")
	}
	writeRecords(t, d)

	ctx, admin := harness.Context(t), kadm.NewClient(d.client(t))
	require.NoError(t, admin.CommitAllOffsets(ctx, group, kadm.Offsets{plain: {0: {Topic: plain, At: committedOffset}}}))
	moved, err := admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{moving: {0: {0, 2}}})
	require.NoError(t, errors.Join(err, moved.Error()))
	harness.Eventually(t, "tiering and compaction", func() error {
		if first, _ := filepath.Glob(filepath.Join(home, "*", tiered+"-0", "00000000000000000000.log")); len(first) > 0 {
			return fmt.Errorf("%s is still there", first[0])
		}
		if first := d.read(t, compacted, 1)[0]; first != valueOf(recordCount-2) {
			return fmt.Errorf("%q is still there", first)
		}
		return nil
	})
}

// writeRecords commits each value, and aborts a transaction after every tenth.
func writeRecords(t *testing.T, d dev) {
	ctx := harness.Context(t)
	client, keyed := d.client(t, kgo.TransactionalID(transactionalID), kgo.ProducerBatchCompression(kgo.NoCompression())), d.client(t)
	transact := func(value string, end kgo.TransactionEndTry) {
		require.NoError(t, client.BeginTransaction())
		for _, topic := range []string{plain, tiered, moving} {
			require.NoError(t, client.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr())
		}
		require.NoError(t, client.EndTransaction(ctx, end))
	}
	for n := range recordCount {
		if transact(valueOf(n), kgo.TryCommit); n%10 == 0 {
			transact("aborted", kgo.TryAbort)
		}
		require.NoError(t, keyed.ProduceSync(ctx, &kgo.Record{Topic: compacted, Key: []byte("key"), Value: []byte(valueOf(n))}).FirstErr())
	}
}

// saveZnodes first adds the notice that a broker leaves after a power cut.
func saveZnodes(t *testing.T, home, sample string) {
	tree, err := zkstore.OpenEmbedded(filepath.Join(home, "tree"))
	require.NoError(t, err)
	store, err := tree.Connect(t.Context())
	require.NoError(t, err)
	require.NoError(t, store.DeclareLoss(2))
	znodes := map[string]string{}
	for pending := []string{"/"}; len(pending) > 0; pending = pending[1:] {
		names, err := store.Raw().Children(pending[0])
		require.NoError(t, err)
		for _, name := range names {
			child := path.Join(pending[0], name)
			node, err := store.Raw().Get(child)
			require.NoError(t, err)
			znodes[child], pending = string(node.Data), append(pending, child)
		}
	}
	store.Close()
	content, err := json.MarshalIndent(znodes, "", "  ")
	require.NoError(t, errors.Join(err, tree.Close(), os.WriteFile(filepath.Join(sample, znodesName), content, 0o600)))
}

func saveFiles(t *testing.T, home, sample string) {
	ownLogs, err := filepath.Glob(filepath.Join(home, "*.log"))
	require.NoError(t, err)
	for _, log := range ownLogs {
		require.NoError(t, os.Remove(log))
	}
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	require.NoError(t, errors.Join(archive.AddFS(os.DirFS(home)), archive.Close()))
	require.NoError(t, os.WriteFile(filepath.Join(sample, filesName), content.Bytes(), 0o600))
}
