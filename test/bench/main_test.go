// Package bench_test is what scripts/bench runs: the same work on Klamm and on
// the reference Kafka, in alternating rounds. docs/performance.md has the method.
package bench_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

var (
	rounds    = flag.Int("rounds", 3, "rounds of each row on each side")
	roundTime = flag.Duration("round", 3*time.Second, "the length of a round")
	warmUp    = flag.Duration("warm-up", 4*time.Minute, "Kafka's warm-up for each table of rows; three brokers get twice this")
	sideNames = flag.String("sides", "Klamm,Java", "the brokers to measure")
)

// kafkasJVM are the flags of Kafka's own start script.
var kafkasJVM = []string{
	"-Xmx1G", "-Xms1G", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
	"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15", "-Djava.awt.headless=true",
}

func TestMain(m *testing.M) {
	code := m.Run()
	printReport()
	os.Exit(code)
}

// side is a cluster of one kind of broker.
type side struct {
	*harness.Cluster
	kind   harness.Kind
	topics int
}

// startSides starts a cluster of each kind, on Kafka's defaults and settings.
func startSides(b *testing.B, brokers int, settings map[string]string) (sides []*side) {
	zooKeeper, replicas := zktest.Start(b), strconv.Itoa(brokers)
	for kind := range strings.SplitSeq(*sideNames, ",") {
		s := &side{Cluster: harness.NewCluster(zooKeeper, nil), kind: harness.Kind(kind)}
		s.Settings = map[string]string{
			"log.segment.delete.delay.ms": "0", "log.initial.task.delay.ms": "0", "auto.leader.rebalance.enable": "false",
			"offsets.topic.replication.factor": replicas, "offsets.topic.num.partitions": "8",
			"transaction.state.log.replication.factor": replicas, "transaction.state.log.num.partitions": "8",
			"transaction.state.log.min.isr": "1",
			"socket.receive.buffer.bytes":   "-1", // Klamm's default, which helps Kafka too.
		}
		maps.Copy(s.Settings, settings)
		for range brokers {
			broker := s.Add(b)
			broker.JVM = kafkasJVM
			broker.Start(b, s.kind)
		}
		s.AwaitBrokers(b)
		sides = append(sides, s)
	}
	return sides
}

// row is one kind of work.
type row struct {
	name, title string
	// run does the work for about length, and returns what it measured.
	run func(b *testing.B, s *side, length time.Duration) sample
}

// measure warms Kafka up on each row, and then takes the sides in turn.
func measure(b *testing.B, table string, sides []*side, rows []row) {
	for _, r := range rows {
		b.Run(r.name, func(b *testing.B) {
			for _, s := range sides {
				for end := time.Now().Add(warmUpFor(s) / time.Duration(len(rows))); time.Now().Before(end); {
					r.run(b, s, min(time.Until(end)+time.Second, 2**roundTime))
				}
			}
			for range *rounds {
				for _, s := range sides {
					note(table, r.title, s.kind, r.run(b, s, *roundTime))
				}
			}
		})
	}
}

// warmUpFor is longer for three JVMs, whose compilers compete for the cores.
func warmUpFor(s *side) time.Duration {
	if s.kind != harness.Java {
		return 0
	}
	return *warmUp * time.Duration(1+len(s.Brokers)) / 2
}

// sample is one round's outcome.
type sample struct {
	// count is of records, commits or transactions.
	count, bytes int64
	wall, cpu    time.Duration
	latencies    []time.Duration
	resident     int64 // Of all the side's brokers, at the round's end.
}

// timed adds the brokers' CPU time and memory to what work measures.
func (s *side) timed(b *testing.B, work func() sample) sample {
	cpu, started := s.cpuTime(b), time.Now()
	result := work()
	result.wall, result.cpu = time.Since(started), s.cpuTime(b)-cpu
	for _, broker := range s.Brokers {
		result.resident += procField(b, broker, "statm", 1) * int64(os.Getpagesize())
	}
	return result
}

func (s *side) cpuTime(b *testing.B) (total time.Duration) {
	const userTime, systemTime, tick = 13, 14, 10 * time.Millisecond
	for _, broker := range s.Brokers {
		total += time.Duration(procField(b, broker, "stat", userTime)+procField(b, broker, "stat", systemTime)) * tick
	}
	return total
}

func procField(b *testing.B, broker *harness.Broker, file string, index int) int64 {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", broker.PID(), file))
	require.NoError(b, err)
	value, err := strconv.ParseInt(strings.Fields(string(content))[index], 10, 64)
	require.NoError(b, err)
	return value
}

// partitions is how many a topic has. Each gets a connection of its own.
const partitions = 6

// topic is a topic whose partition i is led by broker i modulo their number.
type topic struct {
	*side
	name string
}

func (s *side) newTopic(b *testing.B, count int, settings map[string]string) topic {
	s.topics++
	t := topic{s, fmt.Sprint("bench-", s.topics)}
	assignment := make([][]int32, count)
	for partition := range assignment {
		for replica := range s.Brokers {
			assignment[partition] = append(assignment[partition], int32((partition+replica)%len(s.Brokers)))
		}
	}
	s.CreateTopic(b, t.name, settings, assignment...)
	return t
}

func (t topic) leader(partition int32) *harness.Broker {
	return t.Brokers[int(partition)%len(t.Brokers)]
}

// remove returns once the files are gone, so that the next round does not pay for them.
func (t topic) remove(b *testing.B) {
	_, err := t.Admin(b).DeleteTopic(harness.Context(b), t.name)
	require.NoError(b, err)
	harness.Eventually(b, "the topic's files go", func() error {
		for _, broker := range t.Brokers {
			if left, _ := filepath.Glob(filepath.Join(broker.Dir, t.name+"-*")); len(left) > 0 {
				return fmt.Errorf("%s is left", left[0])
			}
		}
		return nil
	})
}

// primePages writes and deletes a file. On a virtual machine a page's first use
// costs several times what its reuse does, which would be charged to the broker.
func primePages(b *testing.B, size int64) {
	file, err := os.Create(filepath.Join(b.TempDir(), "primer"))
	require.NoError(b, err)
	block := slices.Repeat([]byte{1}, 1<<20)
	for written := int64(0); written < size; written += int64(len(block)) {
		_, err := file.Write(block)
		require.NoError(b, err)
	}
	require.NoError(b, os.Remove(file.Name()))
	require.NoError(b, file.Close())
}
