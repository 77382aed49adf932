package tier_test

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
	"klamm/test/harness"
)

const smallSegments = 16 << 10

// shared is one cluster for all of the tests that use a directory as the store.
type shared struct {
	*harness.Cluster
	store string
}

func TestTieringToADirectory(t *testing.T) {
	store := filepath.Join(t.TempDir(), "store")
	require.NoError(t, os.Mkdir(store, 0o750))
	s := shared{harness.StartCluster(t, inDirectory(store), harness.Klamm, harness.Klamm, harness.Klamm), store}
	t.Run("both tiers read as one log", s.oneLog)
	t.Run("a new replica copies only the tail", s.newReplica)
	t.Run("retention and deletion remove objects", s.deletion)
	t.Run("a damaged object is an error", s.damage)
	t.Run("nothing is deleted while the store is down", s.outage)
	t.Run("a restore brings all back", s.restore)
	t.Run("the only replica loses its disk", s.lostDisk)
	t.Run("an unclean leader takes over the tiered records", s.uncleanElection)
	t.Run("a stale pointer loses nothing, and can be repaired", s.stalePointer)
	t.Run("what cannot work is refused", s.refusals)
}

// objects lists the topic's objects whose names end so, in order of offset.
func (s shared) objects(p *topic, suffix string) func() []string {
	metadata, err := s.Brokers[0].Metadata(p.name)
	require.NoError(p.t, err)
	return func() []string {
		found, err := filepath.Glob(filepath.Join(s.store, "v1", *metadata.ClusterID, kafka.TopicID(metadata.Topics[0].TopicID).String(), "0", "*", "*"+suffix))
		require.NoError(p.t, err)
		return found
	}
}

func (s shared) oneLog(t *testing.T) {
	p := newTopic(t, s.Cluster, "whole", smallSegments, 0, 1, 2)
	p.write(12) // Before any marker, whose time is the broker's.
	p.transact(16)
	p.awaitTiered()
	p.requireWhole()

	local, tiered := p.offsetAt(earliestLocal), p.offsetAt(latestTiered)
	require.Zero(t, p.offsetAt(earliest))
	require.Greater(t, local, p.all[len(p.all)/2].Offset)
	require.GreaterOrEqual(t, tiered+1, local)
	require.Less(t, tiered, p.offsetAt(latest))
	for _, record := range []*kgo.Record{p.all[0], p.all[37], p.all[90]} {
		require.Equal(t, record.Offset, p.offsetAt(record.Timestamp.UnixMilli()))
	}
	require.EqualValues(t, -1, p.offsetAt(time.Now().Add(time.Hour).UnixMilli()))

	p.tierAll()
	p.requireWhole()
}

// tierAll has the last segment follow too, by making it older than the local retention.
func (p *topic) tierAll() {
	require.NoError(p.t, p.alter("local.retention.ms", "1"))
	harness.Eventually(p.t, "all to be tiered", func() error { return atMost(0, int(p.offsetAt(latest)-p.offsetAt(earliestLocal))) })
}

func (s shared) newReplica(t *testing.T) {
	p := newTopic(t, s.Cluster, "moved", smallSegments, 0)
	p.transact(40)
	p.awaitTiered()
	const copied = "klamm_replication_bytes_in_total"
	before := metric(t, s.Brokers[1], copied)
	p.moveTo(0, 1)
	require.Less(t, metric(t, s.Brokers[1], copied)-before, 6.0*smallSegments)
	p.moveTo(1)
	p.transact(8)
	p.awaitTiered()
	p.requireWhole()
}

func (s shared) deletion(t *testing.T) {
	p := newTopic(t, s.Cluster, "deleted", smallSegments, 1, 2)
	p.write(30)
	p.awaitTiered()
	segments, everything := s.objects(p, ".log"), s.objects(p, "")

	start := p.all[len(p.all)/2+1].Offset // In the middle of a batch.
	deleted, err := s.Admin(t).DeleteRecords(harness.Context(t), kadm.Offsets{p.name: {0: {Topic: p.name, At: start}}})
	require.NoError(t, cmp.Or(err, deleted.Error()))
	require.Equal(t, start, deleted[p.name][0].LowWatermark)
	p.moveTo(2)
	require.Equal(t, start, p.offsetAt(earliest))
	require.Equal(t, start, p.offsetAt(firstTime.UnixMilli()))
	p.requireReads(p.all[start:], kgo.ReadUncommitted())
	harness.Eventually(t, "deleted records to go", func() error { return atMost(15, len(segments())) })

	require.NoError(t, p.alter("retention.bytes", strconv.Itoa(5*smallSegments)))
	harness.Eventually(t, "expired segments to go", func() error { return atMost(7, len(segments())) })
	kept := p.all[p.offsetAt(earliest):]
	require.Greater(t, len(kept)*len(kept[0].Value), 4*smallSegments)
	p.requireReads(kept, kgo.ReadUncommitted())

	s.DeleteTopic(t, p.name)
	s.AwaitDeleted(t, p.name)
	again := newTopic(t, s.Cluster, p.name, smallSegments, 1, 2)
	again.write(10)
	harness.Eventually(t, "the old topic's objects to go", func() error { return atMost(0, len(everything())) })
	again.awaitTiered()
	again.requireWhole()
}

func (p *topic) fetchAt(b *harness.Broker, offset int64) error {
	metadata, err := b.Metadata(p.name)
	require.NoError(p.t, err)
	asked, request := kmsg.NewFetchRequestTopicPartition(), kmsg.NewPtrFetchRequest()
	asked.FetchOffset, asked.PartitionMaxBytes, request.MinBytes, request.MaxWaitMillis = offset, 1<<20, 1, 30_000
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.name, TopicID: metadata.Topics[0].TopicID, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	response, err := request.RequestWith(harness.Context(p.t), p.Client(p.t).Broker(int(b.ID)))
	require.NoError(p.t, err)
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

func (s shared) damage(t *testing.T) {
	p := newTopic(t, s.Cluster, "damaged", smallSegments, 0)
	p.write(12)
	p.awaitTiered()
	segments := s.objects(p, ".log")()
	flipped, missing := segments[0], segments[1]
	good, err := os.ReadFile(flipped)
	require.NoError(t, err)
	// A batch's own CRC does not cover its base offset.
	require.NoError(t, os.WriteFile(flipped, append([]byte{0, 0, 0, 0, 0, 0, 0, 1}, good[8:]...), 0o600))
	require.NoError(t, os.Rename(missing, missing+"-away"))
	second, err := strconv.ParseInt(filepath.Base(missing)[:20], 10, 64)
	require.NoError(t, err)
	require.ErrorIs(t, p.fetchAt(s.Brokers[0], 0), kerr.CorruptMessage)
	require.ErrorIs(t, p.fetchAt(s.Brokers[0], second), kerr.CorruptMessage)
	require.Positive(t, metric(t, s.Brokers[0], "klamm_tier_read_errors_total"))

	require.NoError(t, errors.Join(os.WriteFile(flipped, good, 0o600), os.Rename(missing+"-away", missing)))
	harness.Eventually(t, "the repair to show", func() error { return cmp.Or(p.fetchAt(s.Brokers[0], 0), p.fetchAt(s.Brokers[0], second)) })
	p.requireWhole()
}

func (s shared) outage(t *testing.T) {
	p, leader := newTopic(t, s.Cluster, "outage", smallSegments, 2, 0), s.Brokers[2]
	require.NoError(t, os.Rename(s.store, s.store+"-away"))
	p.write(12)
	awaitAbove(t, leader, "klamm_tier_errors_total", metric(t, leader, "klamm_tier_errors_total")+2)
	require.Positive(t, metric(t, leader, "klamm_tier_failing_partitions"))
	require.Positive(t, metric(t, leader, "klamm_tier_backlog_bytes"))
	leader.AwaitOutput(t, "Tiered storage is failing")
	require.Zero(t, p.offsetAt(earliestLocal))
	require.GreaterOrEqual(t, len(p.localSegments(s.Brokers[0])), 12)
	p.requireWhole()

	require.NoError(t, os.Rename(s.store+"-away", s.store))
	p.awaitTiered()
	p.requireWhole()
}

// turnOff follows the manual's way to end tiering with no loss.
func (p *topic) turnOff() {
	require.ErrorContains(p.t, p.alter("remote.storage.enable", "false"), "first set klamm.remote.storage.restore=true")
	require.NoError(p.t, p.alter("klamm.remote.storage.restore", "true"))
	harness.Eventually(p.t, "the restore", func() error { return p.alter("remote.storage.enable", "false") })
	_, err := p.Admin(p.t).AlterTopicConfigs(harness.Context(p.t), []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: "klamm.remote.storage.restore"}}, p.name)
	require.NoError(p.t, err)
}

func (s shared) restore(t *testing.T) {
	p := newTopic(t, s.Cluster, "restored", smallSegments, 0)
	p.transact(16)
	p.awaitTiered()
	p.moveTo(0, 1)
	everything := s.objects(p, "")
	p.turnOff()
	harness.Eventually(t, "the objects to go", func() error { return atMost(0, len(everything())) })
	s.AwaitIdenticalReplicas(t, p.name)
	p.moveTo(1)
	require.Zero(t, p.offsetAt(earliestLocal))
	p.requireWhole()

	// Tiering can be turned on again, and then off at the cost of what it has moved.
	require.NoError(t, p.alter("remote.storage.enable", "true"))
	p.awaitTiered()
	p.requireWhole()
	require.NoError(t, errors.Join(p.alter("remote.log.delete.on.disable", "true"), p.alter("remote.storage.enable", "false")))
	harness.Eventually(t, "the objects to go", func() error { return atMost(0, len(everything())) })
	require.Positive(t, p.offsetAt(earliest))
}

func (s shared) lostDisk(t *testing.T) {
	p, only := newTopic(t, s.Cluster, "alone", smallSegments, 2), s.Brokers[2]
	p.write(12)
	p.tierAll()
	require.Equal(t, p.all[len(p.all)-1].Offset, p.offsetAt(largestTime))
	only.Shutdown(t)
	require.NoError(t, os.RemoveAll(only.Dir))
	only.Start(t, harness.Klamm)
	p.write(2)
	p.requireWhole()
}

func (s shared) uncleanElection(t *testing.T) {
	p, first, second := newTopic(t, s.Cluster, "unclean", smallSegments, 1, 2), s.Brokers[1], s.Brokers[2]
	require.NoError(t, p.alter("unclean.leader.election.enable", "true"))
	p.write(3)
	second.Shutdown(t)
	p.write(9)
	p.tierAll()
	first.Shutdown(t)
	second.Start(t, harness.Klamm)
	p.write(6)
	first.Start(t, harness.Klamm)
	p.awaitTiered()
	p.requireWhole()
	p.moveTo(1)
	p.requireWhole()
}

func (s shared) refusals(t *testing.T) {
	p := newTopic(t, s.Cluster, "refusing", smallSegments, 0)
	require.ErrorContains(t, p.alter("cleanup.policy", "compact,delete"), "cannot be compacted")
	require.ErrorContains(t, p.alter("retention.bytes", "1"), "cannot be above retention.bytes")

	stranger := s.Add(t)
	delete(stranger.Settings, "remote.log.storage.system.enable")
	delete(stranger.Settings, "klamm.remote.storage.url")
	stranger.Start(t, harness.Klamm)
	requirePaused(p, stranger)
}

// requirePaused checks all that a broker without tiered storage holds up, and then stops it.
func requirePaused(p *topic, stranger *harness.Broker) {
	t, leader, on := p.t, p.Brokers[0], "true"
	awaitAbove(t, leader, "klamm_tier_paused", 0)
	tiered := p.offsetAt(latestTiered)
	p.write(10)
	awaitAbove(t, leader, "klamm_tier_backlog_bytes", float64(4*p.segmentBytes))
	refused, _ := p.Admin(t).CreateTopic(harness.Context(t), 1, 1, map[string]*string{"remote.storage.enable": &on}, "another")
	require.ErrorIs(t, refused.Err, kerr.InvalidConfig)
	check := harness.Program(harness.Binary(t), "check", "--skip-logs", stranger.File(t)).Try(t)
	require.Equal(t, 1, check.Code)
	require.Regexp(t, `(?m)^error: Klamm has tiered .*`+p.name+`.*\[tiered-by-klamm\]$`, strings.TrimSpace(check.Stdout+check.Stderr))
	require.Equal(t, tiered, p.offsetAt(latestTiered))

	stranger.Shutdown(t)
	p.awaitTiered()
	p.requireWhole()
}
