//go:build full

package holes

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/kafka"
	"klamm/test/harness"
	"klamm/test/internal/byhand"
)

var eagerCompaction = settings{"cleanup.policy": "compact", "segment.bytes": "300", "delete.retention.ms": "1", "min.cleanable.dirty.ratio": "0"}

// probe writes a key twice, and returns whether compaction has dropped the first.
func (r *rig) probe(key string) (compacted func() bool) {
	r.write(kgo.AllISRAcks(), kgo.KeyStringRecord(key, "old "+key), kgo.KeyStringRecord(key, "new"))
	r.write(kgo.AllISRAcks(), records(2, "filler", strings.Repeat("f", 150))...)
	return func() bool { return !slices.Contains(r.values(), "old "+key) }
}

// compactWithout has broker 1 sit out enough passes for records to go, for their
// tombstone or marker to be given its time, and for that to run out. It then leads.
func (r *rig) compactWithout(deletion func()) {
	r.stop(1)
	deletion()
	for pass := range 4 {
		require.True(r.t, soon(r.probe(fmt.Sprint("probe", pass))), "compaction runs")
	}
	r.start(1)
	r.AwaitInSync(r.t, topic)
	r.stop(0)
	r.awaitLeader(1)
}

// A key is deleted, and the tombstone compacted away, while a replica is down.
func missedTombstone(r *rig) string {
	r.open(2, nil)
	r.CreateTopic(r.t, topic, eagerCompaction, []int32{0, 1})
	r.write(kgo.AllISRAcks(), kgo.KeyStringRecord("doomed", "value"))
	r.compactWithout(func() { r.write(kgo.AllISRAcks(), &kgo.Record{Key: []byte("doomed")}) })
	table := map[string][]byte{}
	for _, record := range r.readAll() {
		table[string(record.Key)] = record.Value
	}
	return either(table["doomed"] != nil, "the deleted key is back", "the key stays deleted")
}

// A transaction is aborted, and compaction runs, while a replica is down. Kafka
// comes through this too: the producer has not expired.
func missedMarker(r *rig) string {
	r.open(2, nil)
	conn, producer := r.transact(eagerCompaction, 0, 1)
	conn.OK(producer.Add(0))
	conn.OK(producer.Write(0, 0, "aborted"))
	r.compactWithout(func() { conn.Finish(producer, abort) })
	r.write(kgo.AllISRAcks(), records(1, "key", "value")...)
	stable, err := r.Admin(r.t).ListCommittedOffsets(harness.Context(r.t), topic)
	require.NoError(r.t, errors.Join(err, stable.Error()))
	return either(stable[topic][0].Offset == 0, "read_committed is stuck", "the transaction is over")
}

// transact creates the topic, and a producer for it whose coordinator is broker 0.
func (r *rig) transact(of settings, replicas ...int32) (byhand.Conn, byhand.Producer) {
	r.CreateTopic(r.t, kafka.TransactionsTopic, settings{"cleanup.policy": "compact"}, []int32{0})
	r.CreateTopic(r.t, topic, of, replicas)
	conn := byhand.Dial(r.t, r.Brokers[0])
	return conn, conn.Start(topic)
}

// The cleaner meets a byte that reads wrong for a while (KAFKA-19895).
func cleanerError(r *rig) string {
	r.open(1, nil)
	r.CreateTopic(r.t, topic, settings{"segment.bytes": "300", "min.cleanable.dirty.ratio": "0"}, []int32{0})
	compacted := r.probe("probe")
	segment, err := os.OpenFile(r.file(0, "00000000000000000000.log"), os.O_WRONLY, 0)
	require.NoError(r.t, err)
	setFormat := func(version byte) {
		const magicAt = 16
		_, err := segment.WriteAt([]byte{version}, magicAt)
		require.NoError(r.t, err)
	}
	setFormat(99)
	_, err = r.Admin(r.t).AlterTopicConfigs(harness.Context(r.t), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, topic)
	require.NoError(r.t, err)
	require.True(r.t, soon(func() bool {
		return logged(r.Brokers[0], "Compaction failed") || logged(r.Brokers[0], "as uncleanable")
	}))
	setFormat(2)
	require.NoError(r.t, segment.Close())
	return either(soon(compacted), "compaction resumes", "compaction stays off")
}
