// Package stored_test opens what each release has stored. A sample under testdata
// is the folder of a stopped `klamm dev --tiered`: three log directories, the
// embedded tree and the object store. Beside it are its znodes, for a real
// ZooKeeper. A sample is written once, and never changed.
package stored_test

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/test/internal/proc"
)

// What every sample holds.
const (
	plain, compacted, tiered, moving = "plain", "compacted", "tiered", "moving"
	group, transactionalID, user     = "readers", "writer", "alice"
	recordCount, committedOffset     = 30, 7

	filesName, znodesName = "files.zip", "znodes.json"
	embeddedHome          = "embedded"
)

// valueOf is the value of the nth committed record, in every topic.
func valueOf(n int) string { return fmt.Sprint(n, strings.Repeat(" and so on", 10)) }

// dev is a running `klamm dev`.
type dev struct {
	*proc.Server
	address string
}

func startDev(t *testing.T, dir string, more ...string) dev {
	args := []string{harness.Binary(t), "dev", "--tiered", "--port", "0", "--dir", dir}
	for _, setting := range []string{
		// Nothing may expire, however old the sample is.
		"log.retention.ms=-1", "offsets.retention.minutes=2147483647", "transactional.id.expiration.ms=2147483647",
		"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1", "log.cleaner.backoff.ms=100", "log.segment.delete.delay.ms=0",
		"authorizer.class.name=kafka.security.authorizer.AclAuthorizer", "super.users=User:ANONYMOUS", "klamm.http.listener=off",
	} {
		args = append(args, "--override", setting)
	}
	d := dev{Server: proc.NewServer(t, "klamm dev")}
	d.Start(t, harness.Program(append(args, more...)...).Cmd())
	d.Await(t, "the welcome", func() error {
		if d.address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(d.Output()); d.address == "" {
			return errors.New("it has printed no address")
		}
		return nil
	})
	return d
}

func (d dev) client(t *testing.T, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(d.address), kgo.MetadataMinAge(50*time.Millisecond))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func (d dev) tool(t *testing.T, name string, args ...string) string {
	return harness.Program(append([]string{harness.Binary(t), name, "--bootstrap-server", d.address}, args...)...).Run(t)
}

func TestEverySampleOpensWhole(t *testing.T) {
	t.Parallel()
	samples, err := filepath.Glob("testdata/*")
	require.NoError(t, err)
	require.NotEmpty(t, samples)
	for _, sample := range samples {
		t.Run(filepath.Base(sample)+" on the embedded tree", func(t *testing.T) {
			requireWhole(t, startDev(t, unpack(t, sample, embeddedHome)))
		})
		t.Run(filepath.Base(sample)+" on ZooKeeper", func(t *testing.T) {
			server := zktest.Start(t)
			znodes := restoreZnodes(t, server.Addr, sample)
			requireWhole(t, startDev(t, unpack(t, sample, url.QueryEscape(server.Addr)), "--zookeeper", server.Addr))
			harness.Eventually(t, "the controller to have dealt with the loss", func() error {
				if losses, _, err := znodes.Children("/klamm/losses"); err != nil || len(losses) > 0 {
					return fmt.Errorf("%v are left: %w", losses, err)
				}
				return nil
			})
		})
	}
}

func unpack(t *testing.T, sample, home string) (dir string) {
	files, err := zip.OpenReader(filepath.Join(sample, filesName))
	require.NoError(t, err)
	defer files.Close()
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(dir, home), files))
	return dir
}

func restoreZnodes(t *testing.T, address, sample string) *zk.Conn {
	content, err := os.ReadFile(filepath.Join(sample, znodesName))
	require.NoError(t, err)
	var znodes map[string]string
	require.NoError(t, json.Unmarshal(content, &znodes))
	conn, _, err := zk.Connect([]string{address}, 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	for _, path := range slices.Sorted(maps.Keys(znodes)) {
		_, err := conn.Create(path, []byte(znodes[path]), 0, zk.WorldACL(zk.PermAll))
		require.NoError(t, err, path)
	}
	return conn
}

func requireWhole(t *testing.T, d dev) {
	var all []string
	for n := range recordCount {
		all = append(all, valueOf(n))
	}
	for _, topic := range []string{plain, tiered, moving} {
		require.Equal(t, all, d.read(t, topic, recordCount), topic)
	}
	require.Equal(t, all[recordCount-2:], d.read(t, compacted, 2))

	ctx, admin := harness.Context(t), kadm.NewClient(d.client(t))
	offsets, err := admin.FetchOffsets(ctx, group)
	require.NoError(t, err)
	require.EqualValues(t, committedOffset, offsets[plain][0].At)
	producer := d.client(t, kgo.TransactionalID(transactionalID))
	id, _, err := producer.ProducerID(ctx)
	require.NoError(t, err)
	require.Regexp(t, fmt.Sprintf(`(?m)^%d\s`, id), d.tool(t, "transactions", "describe-producers", "--topic", plain, "--partition", "0"))

	require.Contains(t, d.tool(t, "acls", "--list"), "principal=User:"+user)
	require.Regexp(t, `(?s)producer_byte_rate=1000.*SCRAM-SHA-256`, d.tool(t, "configs", "--describe", "--user", user))
	require.Contains(t, d.tool(t, "configs", "--describe", "--broker-defaults"), "log.cleaner.min.cleanable.ratio=0.25")

	// Only Klamm's own note says in what order the replicas were.
	cancelled, err := admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{moving: {0: nil}})
	require.NoError(t, errors.Join(err, cancelled.Error()))
	harness.Eventually(t, "the move to be undone", func() error {
		if described := d.tool(t, "topics", "--describe", "--topic", moving); !strings.Contains(described, "Replicas: 1,0\t") {
			return errors.New(described)
		}
		return nil
	})
	require.Zero(t, d.Stop(t))
}

// read returns the values of a topic's first committed records.
func (d dev) read(t *testing.T, topic string, count int) (values []string) {
	ctx, client := harness.Context(t), d.client(t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	for len(values) < count {
		fetches := client.PollRecords(ctx, count-len(values))
		require.NoError(t, fetches.Err(), topic)
		fetches.EachRecord(func(record *kgo.Record) { values = append(values, string(record.Value)) })
	}
	return values
}
