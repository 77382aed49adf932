package harness

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/internal/proc"
)

// Load is an idempotent producer with acks=all that writes to every partition of
// a topic until it is verified. A partition's records hold 0, 1, 2, ... so with
// nothing lost, repeated or reordered, each record's value is its offset.
type Load struct {
	cluster    *Cluster
	topic      string
	partitions int
	outcomes   func() []outcome // So far.
	stop       func()
}

// outcome is what the producer was told about one record.
type outcome struct {
	partition     int
	value, offset int64
	err           error
}

// loadPause between rounds of records leaves the brokers most of the machine.
const loadPause = 5 * time.Millisecond

// loadBatchBytes is the Java producer's limit. A topic under load needs segments
// at least this large: records pile up while a broker is out, and a batch that
// fits no segment is refused.
const loadBatchBytes = 16384

// StartLoad runs franz-go's producer on an empty topic.
func StartLoad(t T, c *Cluster, topic string) *Load {
	t.Helper()
	l := &Load{cluster: c, topic: topic, partitions: len(c.AwaitInSync(t, topic))}
	client := c.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(-1),
		kgo.ProduceRequestTimeout(2*time.Second), kgo.RequestTimeoutOverhead(time.Second),
		kgo.ProducerBatchMaxBytes(loadBatchBytes),
		kgo.AlwaysRetryEOF()) // A broker that stops just as it is dialled is otherwise taken for one that wants TLS.
	var (
		mu       sync.Mutex
		outcomes []outcome
		writer   sync.WaitGroup
	)
	ctx, cancel := context.WithCancel(context.Background())
	writer.Go(func() {
		for value := int64(0); ctx.Err() == nil; value++ {
			for partition := range l.partitions {
				record := &kgo.Record{Topic: topic, Partition: int32(partition), Value: strconv.AppendInt(nil, value, 10)}
				client.Produce(ctx, record, func(record *kgo.Record, err error) {
					mu.Lock()
					defer mu.Unlock()
					if err == nil || ctx.Err() == nil {
						outcomes = append(outcomes, outcome{partition, value, record.Offset, err})
					}
				})
			}
			time.Sleep(loadPause)
		}
	})
	l.outcomes = func() []outcome {
		mu.Lock()
		defer mu.Unlock()
		return outcomes
	}
	l.stop = func() {
		cancel()
		client.Close()
		writer.Wait()
	}
	t.Cleanup(l.stop)
	l.AwaitProgress(t)
	return l
}

// StartJavaLoad runs Kafka's own producer on an empty topic.
func StartJavaLoad(t T, c *Cluster, topic string) *Load {
	t.Helper()
	l := &Load{cluster: c, topic: topic, partitions: len(c.AwaitInSync(t, topic))}
	args := javaArgs(t, proc.QuickJVM, "ERROR", ReferenceClasspath(t), filepath.Join(Root(t), "test", "harness", "Load.java"),
		c.Bootstrap(), topic, fmt.Sprint(l.partitions), fmt.Sprint(loadPause.Milliseconds()))
	producer := proc.NewServer(t, "the Java producer")
	producer.Start(t, exec.Command(args[0], args[1:]...))
	var outcomes []outcome
	read := 0
	l.outcomes = func() []outcome {
		output := producer.Output()
		whole := strings.LastIndexByte(output, '\n') + 1
		for line := range strings.Lines(output[read:whole]) {
			var o outcome
			if _, err := fmt.Sscanf(line, "%d %d %d", &o.partition, &o.value, &o.offset); err != nil {
				o.err = errors.New(line)
			}
			outcomes = append(outcomes, o)
		}
		read = whole
		return outcomes
	}
	l.stop = producer.Kill
	l.AwaitProgress(t)
	return l
}

// acknowledged counts each partition's records, and checks what the producer was told.
func (l *Load) acknowledged(t T) []int64 {
	t.Helper()
	counts := make([]int64, l.partitions)
	for _, o := range l.outcomes() {
		// A retried batch that was already in the log may be answered without an offset.
		if o.err != nil || (o.offset >= 0 && o.offset != o.value) {
			require.FailNow(t, "a write went wrong", "%s-%d: record %d got offset %d and error %v", l.topic, o.partition, o.value, o.offset, o.err)
		}
		counts[o.partition] = max(counts[o.partition], o.value+1)
	}
	return counts
}

// AwaitProgress waits until every partition has acknowledged some more records.
func (l *Load) AwaitProgress(t T) {
	t.Helper()
	const some = 20
	before := l.acknowledged(t)
	Eventually(t, "writes to "+l.topic, func() error {
		for partition, count := range l.acknowledged(t) {
			if count < before[partition]+some {
				return fmt.Errorf("partition %d stands at %d records", partition, count)
			}
		}
		return nil
	})
}

// Verify stops the load, and checks that every acknowledged record can be read
// once and in order, and that the replicas end identical.
func (l *Load) Verify(t T) {
	t.Helper()
	l.AwaitProgress(t)
	l.stop()
	counts := l.acknowledged(t)
	l.cluster.AwaitIdenticalReplicas(t, l.topic)
	for partition, records := range l.cluster.Read(t, l.topic, counts...) {
		for i, record := range records {
			if record.Offset != int64(i) || string(record.Value) != strconv.Itoa(i) {
				require.FailNow(t, "a record is lost, repeated or out of order",
					"%s-%d: record %d has offset %d and value %q", l.topic, partition, i, record.Offset, record.Value)
			}
		}
	}
}
