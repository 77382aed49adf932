// Package bench_test is what scripts/bench runs: the same work on Klamm and on
// the reference Kafka, in alternating rounds. docs/performance.md has the method.
package bench_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

var (
	rounds    = flag.Int("rounds", 5, "rounds of each row on each side")
	roundTime = flag.Duration("round", 2*time.Second, "the length of a round")
	warmUp    = flag.Duration("warm-up", 20*time.Second, "Kafka's warm-up for each row; three brokers get twice this, and a cluster's first row four times")
	sideNames = flag.String("sides", "Klamm,Java", "the brokers to measure")
	chartFile = flag.String("chart", "", "an SVG file to draw the advantages in")
)

// overrides are settings for every broker, of both kinds.
var overrides = map[string]string{}

func init() {
	flag.Func("set", "a `name=value` for every broker; may be repeated", func(setting string) error {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return errors.New("want name=value")
		}
		overrides[name] = value
		return nil
	})
}

// kafkasJVM are the flags of Kafka's own start script.
var kafkasJVM = []string{
	"-Xmx1G", "-Xms1G", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
	"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15", "-Djava.awt.headless=true",
}

func TestMain(m *testing.M) {
	if dir := os.Getenv(bareDirVariable); dir != "" {
		fmt.Fprintln(os.Stderr, serveBare(os.Args[1], dir))
		os.Exit(1)
	}
	code := m.Run()
	printReport()
	if err := drawChart(*chartFile); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// side is a cluster of one kind of broker.
type side struct {
	*harness.Cluster
	kind harness.Kind
	// name is the side's column in a table.
	name   string
	topics int
	warmed bool
}

func kinds() (all []harness.Kind) {
	for kind := range strings.SplitSeq(*sideNames, ",") {
		all = append(all, harness.Kind(kind))
	}
	return all
}

// newSide makes a cluster on Kafka's defaults and settings, and starts nothing.
func newSide(b *testing.B, zooKeeper *zktest.Server, kind harness.Kind, brokers int, settings map[string]string) *side {
	s := &side{Cluster: harness.NewCluster(zooKeeper, nil), kind: kind, name: strings.Replace(string(kind), "Java", "Kafka", 1)}
	replicas := strconv.Itoa(brokers)
	s.Settings = map[string]string{
		"log.segment.delete.delay.ms": "0", "log.initial.task.delay.ms": "0", "auto.leader.rebalance.enable": "false",
		"offsets.topic.replication.factor": replicas, "offsets.topic.num.partitions": "8",
		"transaction.state.log.replication.factor": replicas, "transaction.state.log.num.partitions": "8",
		"transaction.state.log.min.isr": "1",
		"socket.receive.buffer.bytes":   "-1", // Klamm's default, which helps Kafka too.
	}
	maps.Copy(s.Settings, settings)
	maps.Copy(s.Settings, overrides)
	for range brokers {
		s.Add(b).JVM = kafkasJVM
	}
	return s
}

func (s *side) start(b *testing.B) *side {
	for _, broker := range s.Brokers {
		broker.Start(b, s.kind)
	}
	s.AwaitBrokers(b)
	return s
}

// discard ends a side before the benchmark does, so that it disturbs no other.
func (s *side) discard(b *testing.B) {
	for _, broker := range s.Brokers {
		broker.Kill()
		folders, err := filepath.Glob(filepath.Join(broker.Dir, "*"))
		require.NoError(b, err)
		var removals errgroup.Group
		removals.SetLimit(32) // Each waits for the disk.
		for _, folder := range folders {
			removals.Go(func() error { return os.RemoveAll(folder) })
		}
		require.NoError(b, removals.Wait())
	}
}

// startSides starts a cluster of each kind.
func startSides(b *testing.B, brokers int, settings map[string]string) (sides []*side) {
	zooKeeper := zktest.Start(b)
	for _, kind := range kinds() {
		sides = append(sides, newSide(b, zooKeeper, kind, brokers, settings).start(b))
	}
	return sides
}

// work is done on a side for about length, and returns what it measured.
type work func(b *testing.B, s *side, length time.Duration) sample

// row is one kind of work, and the figures to report of it.
type row struct {
	name, title string
	run         work
	figures     []figure
}

// measure warms Kafka up on each row, and then takes the sides in turn.
func measure(b *testing.B, in table, sides []*side, rows ...row) {
	for _, r := range rows {
		b.Run(r.name, func(b *testing.B) {
			for _, s := range sides {
				s.warm(b, r)
			}
			for range *rounds {
				for _, s := range sides {
					note(in, r.title, s.name, r.run(b, s, *roundTime), r.figures...)
				}
			}
		})
	}
}

// warm takes longer for three JVMs, whose compilers compete for the cores. It
// prints how the work for each CPU-second went, to show whether it became flat.
func (s *side) warm(b *testing.B, r row) {
	if s.kind != harness.Java {
		return
	}
	length := *warmUp * time.Duration(1+len(s.Brokers)) / 2
	if !s.warmed {
		length, s.warmed = 4*length, true
	}
	var trend []string
	for end := time.Now().Add(length); time.Now().Before(end); {
		trend = append(trend, number(perCPU.of(r.run(b, s, min(time.Until(end)+time.Second, 3**roundTime)))))
	}
	fmt.Fprintf(os.Stderr, "Kafka's warm-up on %q: %s\n", r.title, strings.Join(trend, ", "))
}
