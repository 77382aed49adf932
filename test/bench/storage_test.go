package bench_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/test/harness"
)

func BenchmarkStorage(b *testing.B) {
	// Both write the cleaner's checkpoint, which is how its end is seen, within this.
	sides := startSides(b, 1, map[string]string{
		"log.cleaner.backoff.ms": "50", "replica.high.watermark.checkpoint.interval.ms": "50",
		"zookeeper.session.timeout.ms": "4000", "zookeeper.connection.timeout.ms": "30000",
	})
	scale := func(name string, size int64, run func(*testing.B, *side, int64) sample) {
		b.Run(strings.ToLower(name), func(b *testing.B) {
			if name == "Compaction" { // A restart would undo the warm-up for recovery.
				for _, s := range sides {
					run(b, s, 4*size)
				}
			}
			for _, size := range []int64{size, 10 * size} {
				for range *rounds {
					for _, s := range sides {
						note(choreTable, fmt.Sprintf("%s of %d MB", name, size/1e6), s.name, run(b, s, size), seconds, cpuSeconds)
					}
				}
			}
		})
	}
	scale("Compaction", 40e6, compact)
	scale("Recovery", 150e6, recoverFromKill)
}

// compact cleans a log of 100 B records in which each key appears about ten times.
func compact(b *testing.B, s *side, size int64) sample {
	const perBatch = 128
	t := s.newTopic(b, 1, map[string]string{"segment.bytes": fmt.Sprint(size / 10)})
	defer t.remove(b)
	random, value, left := rand.New(rand.NewPCG(1, 0)), randomBytes(100), size
	written, err := pump(t.leader(0), perBatch, func(time.Time) []byte {
		frame := encode(produceRequest(t.name, 0, buildBatch(perBatch, func(int) ([]byte, []byte) {
			return binary.BigEndian.AppendUint64([]byte("customer"), random.Uint64N(uint64(size/1250))), value
		})))
		if left -= int64(len(frame)); left < 0 {
			return nil
		}
		return frame
	})
	require.NoError(b, err)

	admin := s.Admin(b)
	result := s.timed(b, func() sample {
		_, err := admin.AlterTopicConfigs(harness.Context(b), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, t.name)
		require.NoError(b, err)
		poll(b, func() bool {
			checkpoint, _ := os.ReadFile(filepath.Join(t.leader(0).Dir, "cleaner-offset-checkpoint")) // It may not exist yet.
			return strings.Contains(string(checkpoint), t.name+" 0 ") && !strings.Contains(string(checkpoint), t.name+" 0 0\n")
		})
		return sample{bytes: written.bytes}
	})
	dirs, err := admin.DescribeAllLogDirs(harness.Context(b), kadm.TopicsSet{t.name: {0: {}}})
	require.NoError(b, err)
	require.Less(b, dirs[0].Size(), size/4, "what is left is the keys' last values and the active segment")
	return result
}

// recoverFromKill times a start after kill -9, until all that was written can be read.
func recoverFromKill(b *testing.B, s *side, size int64) sample {
	t := s.newTopic(b, partitions, nil)
	defer t.remove(b)
	written := t.write(b, batchOf16KB(), never, size)
	s.crash(b, s.Brokers[0])
	result := t.timeStart(b, written.count)
	result.bytes = written.bytes
	return result
}

// timeStart times the start of a lone broker, until it shows so many records.
func (t topic) timeStart(b *testing.B, records int64) sample {
	broker, request := t.Brokers[0], endOffsetsRequest(t.name, []int32{0, 1, 2, 3, 4, 5})
	result := stopwatch(func() {
		broker.Launch(b, t.kind)
		poll(b, func() bool { return visibleOffsets(broker, request) == records })
	})
	result.cpu, result.resident = cpuTime(b, broker.PID()), residentBytes(b, broker.PID())
	broker.AwaitReady(b)
	return result
}

// visibleOffsets returns 0 while the broker does not answer.
func visibleOffsets(broker *harness.Broker, request *kmsg.ListOffsetsRequest) (total int64) {
	if response, ok := ask(broker, request).(*kmsg.ListOffsetsResponse); ok {
		for _, partition := range response.Topics[0].Partitions {
			total += partition.Offset
		}
	}
	return total
}

func endOffsetsRequest(topic string, partitions []int32) *kmsg.ListOffsetsRequest {
	request := &kmsg.ListOffsetsRequest{Version: 1, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: topic}}}
	for _, partition := range partitions {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: partition, Timestamp: -1})
	}
	return request
}
