// Command chaos is the inside of scripts/chaos, which makes its network
// namespaces. It runs a cluster through rounds of faults, under clients that
// write down all they do and see.
//
// After each round the cluster must heal. Then the writers pause, the replicas
// are compared and every log is read afresh, and the checker judges the history
// so far. So a violation shows within a round of its cause.
package main

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

var lineUps = map[string][brokerCount]harness.Kind{
	"klamm": {harness.Klamm, harness.Klamm, harness.Klamm, harness.Klamm},
	"kafka": {harness.Java, harness.Java, harness.Java, harness.Java},
	"mixed": {harness.Klamm, harness.Java, harness.Klamm, harness.Java},
}

func main() {
	var net network
	duration := flag.Duration("duration", time.Hour, "begin no round of faults after this long")
	seed := flag.Uint64("seed", uint64(rand.Uint32()), "the seed of the faults")
	brokers := flag.String("brokers", "klamm", "klamm, kafka or mixed")
	recorded := flag.String("check", "", "only check the history in this `file`")
	dir := flag.String("dir", "", "set by scripts/chaos")
	flag.StringVar(&net.name, "network", "", "set by scripts/chaos")
	flag.StringVar(&net.subnet, "subnet", "", "set by scripts/chaos")
	flag.Parse()
	log.SetOutput(os.Stdout)
	log.SetFlags(log.Ltime)

	t := newScope(*dir)
	kinds, known := lineUps[*brokers]
	switch {
	case flag.NArg() > 0:
		log.Fatalf("unexpected argument %q", flag.Arg(0))
	case *recorded != "":
		checkFile(t, *recorded)
	case !known:
		log.Fatalf("-brokers is %q; give klamm, kafka or mixed", *brokers)
	case net.name == "":
		log.Fatal("run scripts/chaos, which makes the network")
	default:
		log.Printf("Seed %d, %s brokers, for %v, in %s", *seed, *brokers, *duration, *dir)
		// What survives a wiped disk beside Java brokers depends on who has which role.
		run(t, startCluster(t, net, kinds), newSchedule(*seed, *brokers != "mixed"), *duration)
	}
	t.exit()
}

func run(t scope, c *cluster, faults *schedule, duration time.Duration) {
	h := createHistory(t, filepath.Join(t.dir, "history.jsonl"))
	clients, judge, logs := startLoad(t, c.Options(), h), newChecker(), auditor{}
	settle := func() {
		began := time.Now()
		c.awaitWhole()
		clients.awaitProgress(began)
		healed := time.Since(began)
		clients.pause()
		logs.audit(t, c, h)
		require.NoError(t, judge.read(h.unread()))
		report(t, judge)
		c.compareReplicas()
		clients.resume()
		log.Printf("  healed in %v; %s", healed.Round(time.Second), judge.summary())
	}
	settle()
	rounds, count := 0, 0
	for end := time.Now().Add(duration); time.Now().Before(end); settle() {
		round := faults.next(c.roles())
		rounds, count = rounds+1, count+len(round)
		log.Printf("Round %d", rounds)
		c.play(round, h)
	}
	log.Printf("%d faults in %d rounds", count, rounds)
}

func checkFile(t scope, path string) {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	judge := newChecker()
	require.NoError(t, judge.read(file))
	report(t, judge)
	require.NotZero(t, judge.audits, "the history ends before the first audit")
	log.Print(judge.summary())
}

// report prints the violations that are new, and only the first few of each kind.
func report(t scope, judge *checker) {
	const shown = 5
	for kind, cases := range judge.takeViolations() {
		text := fmt.Sprintf("VIOLATION: %s, %d times", kind, len(cases))
		for _, one := range cases[:min(len(cases), shown)] {
			text += "\n\t" + one
		}
		t.Errorf("%s", text)
	}
}
