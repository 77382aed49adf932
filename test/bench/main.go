// Bench measures Klamm and Apache Kafka in turn, with the same client and the
// same settings. Tables go to standard output, and progress to standard error.
//
// Every figure is checked: a round fails unless its records arrived.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

// bench is one run, as its flags describe it.
type bench struct {
	rows      *regexp.Regexp
	sides     []harness.Kind
	rounds    int
	duration  time.Duration
	warmUp    time.Duration
	heap      string
	scale     float64
	zooKeeper *zktest.Server
}

var sideNames = map[harness.Kind]string{harness.Klamm: "Klamm", harness.Java: "Kafka"}

func main() {
	log.SetFlags(log.Ltime)
	b, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if !runAsTest(b.run) {
		os.Exit(1)
	}
}

func rowNames() (names []string) {
	for _, factor := range replicationFactors {
		for _, w := range workloads {
			names = append(names, w.rowName(factor))
		}
	}
	return append(names, "compaction-1x", "compaction-10x", "recovery-1x", "recovery-10x", "throttle")
}

func parseFlags() (*bench, error) {
	b := &bench{}
	rows := flag.String("rows", ".", "a regular expression that picks from: "+strings.Join(rowNames(), " "))
	sides := flag.String("sides", "klamm,kafka", "the brokers to measure")
	flag.IntVar(&b.rounds, "rounds", 3, "rounds of each row; the median is shown")
	flag.DurationVar(&b.duration, "duration", 3*time.Second, "the length of a round of writing or reading")
	flag.DurationVar(&b.warmUp, "warmup", 45*time.Second, "the load before Kafka is measured; twice this at RF 3")
	flag.StringVar(&b.heap, "heap", "1G", "Kafka's heap")
	flag.Float64Var(&b.scale, "scale", 1, "multiplies the data of the read, compaction, recovery and throttle rows")
	flag.Parse()

	var err error
	if b.rows, err = regexp.Compile(*rows); err != nil {
		return nil, err
	}
	for side := range strings.SplitSeq(strings.ToLower(*sides), ",") {
		kind, known := map[string]harness.Kind{"klamm": harness.Klamm, "kafka": harness.Java}[side]
		if !known {
			return nil, fmt.Errorf("-sides takes klamm and kafka, not %q", side)
		}
		b.sides = append(b.sides, kind)
	}
	switch {
	case flag.NArg() > 0:
		return nil, fmt.Errorf("%q is not a flag; pick rows with -rows", flag.Arg(0))
	case !b.wantsAny(rowNames()...):
		return nil, fmt.Errorf("-rows matches none of: %s", strings.Join(rowNames(), " "))
	case b.rounds < 1 || b.duration <= 0 || b.scale < 0.1:
		return nil, errors.New("-rounds must be at least 1, -duration above 0, and -scale at least 0.1")
	case runtime.GOOS != "linux":
		return nil, errors.New("reading another process's CPU time needs Linux")
	}
	return b, nil
}

func (b *bench) wantsAny(rows ...string) bool { return slices.ContainsFunc(rows, b.rows.MatchString) }

func (b *bench) run(t *scope) {
	b.zooKeeper = zktest.Start(t)
	fmt.Printf("%d cores (%s), shared by the brokers, ZooKeeper and the client. Kafka 3.9.2 has a heap of %s.\n",
		runtime.NumCPU(), processorName(t), b.heap)
	fmt.Printf("Each figure is the median of %d rounds, with half their range. An MB is a million bytes.\n", b.rounds)
	for _, factor := range replicationFactors {
		t.within(func(t *scope) { b.measureTraffic(t, factor) })
	}
	t.within(b.measureCompaction)
	t.within(b.measureRecovery)
	t.within(b.measureThrottle)
}

// startSides starts a cluster for each side. Both stay up, and take turns.
func (b *bench) startSides(t *scope, brokers int, settings map[string]string) (sides []side) {
	for _, kind := range b.sides {
		c := harness.NewCluster(b.zooKeeper, nil)
		// Kafka's defaults, but for the wait before a round's files are deleted.
		c.Settings = map[string]string{"log.segment.delete.delay.ms": "200", "log.initial.task.delay.ms": "0"}
		maps.Copy(c.Settings, settings)
		for range brokers {
			broker := c.Add(t)
			broker.JVM = []string{ // Those of Kafka's start script.
				"-Xmx" + b.heap, "-Xms" + b.heap, "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
				"-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15",
			}
			broker.Launch(t, kind)
		}
		c.AwaitBrokers(t)
		sides = append(sides, side{c, kind})
	}
	return sides
}

// measure adds a row to the table. The sides alternate, and so does the side that
// goes first, so that a drift in the machine's speed favours neither.
func (b *bench) measure(t *scope, results *table, row string, sides []side, rounds int, round func(*scope, side) sample) {
	samples := map[harness.Kind][]sample{}
	order := slices.Clone(sides)
	for range rounds {
		for _, s := range order {
			t.within(func(t *scope) {
				figures := round(t, s)
				log.Printf("%s, %s: %s", row, sideNames[s.kind], figures)
				samples[s.kind] = append(samples[s.kind], figures)
			})
		}
		slices.Reverse(order)
	}
	results.add(row, samples)
}
