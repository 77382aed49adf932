package storage

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/config"
	"klamm/internal/record"
	"klamm/internal/record/recordtest"
	"klamm/kafka"
	"klamm/logstore"
	"klamm/test/harness"
)

var sample = []recordtest.Record{{Time: 5, Key: "k", Value: "v", Header: "x"}, {Time: 9, Value: strings.Repeat("long ", 9)}, {Time: 7, Key: "gone"}}

// writeEverything has Klamm's log store write every format, codec and kind of file.
func writeEverything(t *testing.T) (files []string) {
	dir, now := t.TempDir(), time.UnixMilli(1000)
	broker, _, err := config.FromMap(map[string]string{"log.index.interval.bytes": "100", "log.segment.bytes": "1500"})
	require.NoError(t, err)
	dirs, err := logstore.Lock([]string{dir})
	require.NoError(t, err)
	store, err := dirs.Open(t.Context(), logstore.Options{Settings: func(string) *config.Topic { return broker.DefaultTopic }})
	require.NoError(t, err)
	log, err := store.Create(kafka.TopicPartition{Topic: "t"}, kafka.TopicID{1}, true)
	require.NoError(t, err)

	for magic := range int8(2) {
		for codec := range int16(4) { // As Klamm sends them to old consumers.
			batch := record.Batch(recordtest.Batch{Records: sample, Codec: codec}.Bytes())
			batch.Stamp(log.Offsets().End, 0)
			old, err := record.DownConvert(nil, batch, magic, 0)
			require.NoError(t, err)
			require.NoError(t, log.AppendReplicated(old, 0, now))
		}
	}
	for i, codec := range []config.Compression{"uncompressed", "gzip", "snappy", "lz4", "zstd"} {
		settings := *broker.DefaultTopic
		settings.Compression, settings.LogAppendTime, now = codec, i%2 == 1, now.Add(time.Second)
		producer := &recordtest.Producer{ID: int64(i), Sequence: 7, Transactional: true}
		batch, err := record.Check(recordtest.Batch{Records: sample, Producer: producer}.Bytes(), 11, &settings, kafka.TimestampOf(now))
		require.NoError(t, err)
		marker := record.Marker{Commit: i%2 == 0, CoordinatorEpoch: 2}.Batch(kafka.ProducerID(i+i/4), 0, kafka.TimestampOf(now))
		for _, b := range []record.Batch{batch, marker} {
			_, err = log.Append(b, 3, now)
			require.NoError(t, err)
		}
	}
	require.NoError(t, store.Close())
	files, err = filepath.Glob(filepath.Join(dir, "t-0", "0*"))
	require.NoError(t, err)
	return files
}

func writeSegment(t *testing.T, keysAndValues ...interface{ AppendTo([]byte) []byte }) string {
	records := []recordtest.Record{{Key: "\x00\x63unknown"}}
	for pair := range slices.Chunk(keysAndValues, 2) {
		key := string(pair[0].AppendTo(nil))
		records = append(records, recordtest.Record{Key: key, Value: string(pair[1].AppendTo(nil))}, recordtest.Record{Key: key})
	}
	path := filepath.Join(t.TempDir(), "00000000000000000000.log")
	require.NoError(t, os.WriteFile(path, append(recordtest.Batch{Records: records}.Bytes(), "a torn batch follows"...), 0o600))
	return path
}

func TestDumpLogMatchesKafka(t *testing.T) {
	t.Parallel()
	everything := strings.Join(writeEverything(t), ",")
	offsetKey, groupKey := &kmsg.OffsetCommitKey{Version: 1, Group: "<g>", Topic: "t"}, &kmsg.GroupMetadataKey{Version: 2, Group: "g"}
	members := []kmsg.GroupMetadataValueMember{{MemberID: "opaque", Subscription: []byte{1}, Assignment: []byte{2}}, {
		MemberID: "m", InstanceID: new("i"), ClientID: "c", ClientHost: "/h", SessionTimeoutMillis: 9,
		Subscription: (&kmsg.ConsumerMemberMetadata{
			Version: 3, Topics: []string{"t"}, Rack: new("r"),
			OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "t", Partitions: []int32{1}}},
		}).AppendTo(nil),
		Assignment: (&kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "t", Partitions: []int32{0, 1}}}}).AppendTo(nil),
	}}
	offsets := writeSegment(t,
		offsetKey, &kmsg.OffsetCommitValue{Version: 3, Offset: 5, LeaderEpoch: 2, Metadata: "m", CommitTimestamp: 7},
		offsetKey, &kmsg.OffsetCommitValue{Version: 1, Offset: 5, CommitTimestamp: 7, ExpireTimestamp: 9},
		groupKey, &kmsg.GroupMetadataValue{Version: 3, ProtocolType: "consumer", Generation: 2, Protocol: new("range"), Members: members},
		groupKey, &kmsg.GroupMetadataValue{Version: 0, ProtocolType: "connect", Members: members[:1]})
	transactions := writeSegment(t, &kmsg.TxnMetadataKey{TransactionalID: "x"}, &kmsg.TxnMetadataValue{
		ProducerID: 4, TimeoutMillis: 9, State: 1, Topics: []kmsg.TxnMetadataValueTopic{{Topic: "t", Partitions: []int32{0}}},
	})

	for _, args := range [][]string{
		{"--print-data-log", "--files", everything},
		{"--verify-index-only", "--max-bytes", "700", "--files", everything},
		{"--index-sanity-check", "--deep-iteration", "--files", everything},
		{"--offsets-decoder", "--files", offsets},
		{"--transaction-log-decoder", "--skip-record-metadata", "--files", transactions},
	} {
		want := harness.Reference(t, "kafka.tools.DumpLogSegments", args...).Try(t)
		require.Equal(t, harness.Result{Stdout: want.Stdout}, want, "Kafka finds nothing wrong in Klamm's files")
		require.Equal(t, want, harness.Script(t, "kafka-dump-log.sh", args...).Try(t), args[0])
	}
}

func TestDumpLogReportsAWrongIndex(t *testing.T) {
	t.Parallel()
	index := writeEverything(t)[0]
	entries, err := os.ReadFile(index)
	require.NoError(t, err)
	entries[3]++
	require.NoError(t, os.WriteFile(index, entries, 0o600))
	got := harness.Script(t, "kafka-dump-log.sh", "--files", index).Try(t)
	require.Contains(t, got.Stderr, "Mismatches in :"+index)
	require.Equal(t, harness.Reference(t, "kafka.tools.DumpLogSegments", "--files", index).Try(t), got)
}
