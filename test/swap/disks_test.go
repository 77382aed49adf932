//go:build full

package swap

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/record/recordtest"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

func TestFullSwapDisks(t *testing.T) { passDisks(t, harness.Java, "3.9") }

func TestFullSwapDisksOfOldJava(t *testing.T) { passDisks(t, harness.OldJava, "2.8") }

// loneBroker has two disks and no replica to repair them from, so all that it
// serves after a swap is what it made of the other kind's files.
type loneBroker struct {
	*harness.Cluster
	*harness.Broker
	disks []string
}

// halfDone starts something on a topic of that name, and returns once it is under
// way. The broker is then swapped, and finish checks that its successor copes.
type halfDone func(t *testing.T, topic string) (finish func())

func passDisks(t *testing.T, java harness.Kind, protocol string) {
	c := harness.NewCluster(zktest.Start(t), map[string]string{
		"inter.broker.protocol.version": protocol, "log.cleaner.backoff.ms": "200", "log.cleaner.io.buffer.size": "65536",
		"offsets.topic.replication.factor": "1", "transaction.state.log.replication.factor": "1", "transaction.state.log.min.isr": "1",
		"transaction.state.log.num.partitions": "1", "log.segment.delete.delay.ms": "600000", "log.initial.task.delay.ms": "0",
	})
	b := loneBroker{Cluster: c, Broker: c.Add(t)}
	b.disks = []string{b.Dir, t.TempDir()}
	b.Broker.Settings["log.dirs"] = strings.Join(b.disks, ",")
	b.Broker.Start(t, java)
	jobs := []struct {
		topic string
		begin halfDone
	}{{"transaction", b.transact}, {"producer", b.produce}, {"deletion", b.remove}, {"move", b.move}, {"compaction", b.compact}}
	// Kafka 2.8 cannot start a move over, and its cleaner is done before its throttle first looks.
	copies := java != harness.OldJava
	if !copies {
		jobs = jobs[:len(jobs)-2]
	}

	for round, stop := range []stopping{byKill, byKill, cleanly, cleanly} {
		next := []harness.Kind{harness.Klamm, java}[round%2]
		t.Logf("round %d: from %s to %s", round, b.Kind, next)
		var finishes []func()
		for _, job := range jobs {
			finishes = append(finishes, job.begin(t, fmt.Sprint(job.topic, round)))
		}
		leavesCleaned := copies && round < 2 // A clean stop tidies up after the cleaner.
		if leavesCleaned {
			b.pauseWith(t, "compaction*/*.log.cleaned")
		}
		stop(t, b.Broker)
		require.Equal(t, copies, len(b.find("*.*-future")) > 0)
		require.NotEmpty(t, b.find("*.*-delete"))
		if leavesCleaned {
			require.NotEmpty(t, b.find("compaction*/*.cleaned"))
		}
		require.Empty(t, objections(t, b.Broker))
		z := c.Znodes(t)
		z.AwaitAbsent(t, "/brokers/ids/0")
		// The throttles go before the start: a new rate restarts Java's cleaner, which may then strand a file.
		put(t, z, "/config/brokers/0", `{"version":1,"config":{}}`)
		b.Broker.Start(t, next)
		for _, finish := range finishes {
			finish()
		}
	}
	// With no initial delay, Java's first retention can begin before its cleaner exists, and end after.
	requireNoNewJavaErrors(t, c, `OutOfOrderSequenceException.*: 7 `, `'kafka-log-retention'.*\n.*cannot be resumed since it is not paused`)
}

const moveRate, cleanerRate = "replica.alter.log.dirs.io.max.bytes.per.second", "log.cleaner.io.max.bytes.per.second"

func (b loneBroker) setRate(t *testing.T, name, rate string) {
	t.Helper()
	altered, err := b.Admin(t).AlterBrokerConfigs(harness.Context(t), []kadm.AlterConfig{{Name: name, Value: &rate}}, 0)
	require.NoError(t, err)
	require.NoError(t, altered[0].Err)
}

// find returns what matches a pattern on either disk.
func (b loneBroker) find(pattern string) (found []string) {
	for _, disk := range b.disks {
		matches, _ := filepath.Glob(filepath.Join(disk, pattern))
		found = append(found, matches...)
	}
	return found
}

func (b loneBroker) await(t *testing.T, pattern string, count int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(count, " of ", pattern), func() error {
		if found := b.find(pattern); len(found) != count {
			return fmt.Errorf("there are %q", found)
		}
		return nil
	})
}

// pauseWith freezes the broker at a moment when it has a file that comes and goes.
func (b loneBroker) pauseWith(t *testing.T, pattern string) {
	t.Helper()
	harness.Eventually(t, pattern, func() error {
		if b.Pause(t); len(b.find(pattern)) > 0 {
			return nil
		}
		b.Resume(t)
		return os.ErrNotExist
	})
}

func (b loneBroker) transact(t *testing.T, topic string) func() {
	b.CreateTopic(t, topic, nil, []int32{0})
	producer := openTransaction(t, b.Cluster, topic, 1)
	return func() {
		requireUndecided(t, b.Cluster, topic)
		commitAndRead(t, b.Cluster, producer, topic)
	}
}

// produce sends batches by hand, as a producer does whose last reply was lost.
func (b loneBroker) produce(t *testing.T, topic string) func() {
	b.CreateTopic(t, topic, nil, []int32{0})
	client := b.Client(t)
	id, epoch, err := client.ProducerID(harness.Context(t))
	require.NoError(t, err)
	send := func(sequence int32) (int64, error) {
		batch := recordtest.Batch{
			Records:  []recordtest.Record{{Time: time.Now().UnixMilli(), Value: "once"}},
			Producer: &recordtest.Producer{ID: id, Epoch: epoch, Sequence: sequence},
		}
		request := &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 30000, Topics: []kmsg.ProduceRequestTopic{{
			Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Bytes()}},
		}}}
		response, err := request.RequestWith(harness.Context(t), b.Client(t).SeedBrokers()[0])
		require.NoError(t, err)
		answer := response.Topics[0].Partitions[0]
		return answer.BaseOffset, kerr.ErrorForCode(answer.ErrorCode)
	}
	expect := func(sequences ...int32) {
		for _, sequence := range sequences {
			offset, err := send(sequence)
			require.NoError(t, err)
			require.EqualValues(t, sequence, offset)
		}
	}
	expect(0, 1, 2)
	return func() {
		b.AwaitInSync(t, topic)
		expect(2, 3)
		_, err := send(7)
		require.ErrorIs(t, err, kerr.OutOfOrderSequenceNumber)
	}
}

// remove leaves a folder waiting for deletion, beside a new topic of the same name.
func (b loneBroker) remove(t *testing.T, topic string) func() {
	b.CreateTopic(t, topic, nil, []int32{0})
	b.write(t, topic, 10)
	b.DeleteTopic(t, topic)
	b.AwaitDeleted(t, topic)
	b.CreateTopic(t, topic, nil, []int32{0})
	b.write(t, topic, 3)
	b.await(t, topic+"-0.*-delete", 1)
	return func() {
		ends, err := listed(b.Admin(t).ListEndOffsets(harness.Context(t), topic))
		require.NoError(t, err)
		require.EqualValues(t, 3, ends[topic][0].Offset)
	}
}

// write gives record i the key i%keys and the value i, padded to a kilobyte.
func (b loneBroker) write(t *testing.T, topic string, count int) {
	t.Helper()
	var records []*kgo.Record
	for i := range count {
		records = append(records, &kgo.Record{Topic: topic, Key: fmt.Append(nil, i%keys), Value: fmt.Appendf(nil, "%-1000d", i)})
	}
	client := b.Client(t, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(30_000))
	defer client.Close()
	require.NoError(t, client.ProduceSync(harness.Context(t), records...).FirstErr())
}

func (b loneBroker) move(t *testing.T, topic string) func() {
	const count = 10_000
	b.CreateTopic(t, topic, map[string]string{"segment.bytes": "500000"}, []int32{0})
	b.write(t, topic, count)
	target := b.disks[1-slices.Index(b.disks, filepath.Dir(b.find(topic + "-0")[0]))]
	b.setRate(t, moveRate, "20000")
	var request kadm.AlterReplicaLogDirsReq
	request.Add(target, kadm.TopicsSet{topic: {0: {}}})
	answers, err := b.Admin(t).AlterBrokerReplicaLogDirs(harness.Context(t), 0, request)
	require.NoError(t, err)
	require.NoError(t, answers[topic][0].Err)
	harness.Eventually(t, "the copy to begin", func() error {
		for _, file := range b.find(topic + "-0.*-future/*.log*") {
			if info, err := os.Stat(file); err == nil && info.Size() > 0 {
				return nil
			}
		}
		return os.ErrNotExist
	})
	return func() {
		b.await(t, topic+"-0.*-future", 0)
		b.await(t, topic+"-0", 1)
		require.DirExists(t, filepath.Join(target, topic+"-0"))
		for i, record := range b.Read(t, topic, count)[0] {
			require.Equal(t, fmt.Sprint(i, i), fmt.Sprint(record.Offset, " ", strings.TrimSpace(string(record.Value))))
		}
	}
}

// compact comes last, so that the broker stops while the cleaner is writing.
func (b loneBroker) compact(t *testing.T, topic string) func() {
	const count = 3000
	// Java's throttle looks only every 300 ms, so the writing must take longer than that.
	segmentBytes := map[harness.Kind]string{harness.Klamm: "1000000", harness.Java: "32000"}[b.Kind]
	b.CreateTopic(t, topic, map[string]string{"segment.bytes": segmentBytes, "min.cleanable.dirty.ratio": "0.01", "retention.ms": "-1"}, []int32{0})
	b.write(t, topic, count)
	b.setRate(t, cleanerRate, "200000")
	setOnTopic(t, b.Cluster, topic, "cleanup.policy", "compact")
	b.await(t, topic+"-0/*.log.cleaned", 1)
	return func() {
		awaitCompacted(t, b.find(topic + "-0")[0], keys, count)
		b.await(t, topic+"-0/*.cleaned", 0)
	}
}
