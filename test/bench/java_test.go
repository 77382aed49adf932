package bench_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
	"klamm/test/internal/proc"
)

// javaClients is a running testdata/Clients.java.
type javaClients struct {
	orders  io.Writer
	answers *bufio.Scanner
}

func startJavaClients(b *testing.B) *javaClients {
	classpath := harness.CompileJava(b, harness.ReferenceClasspath(b), "testdata/Clients.java")
	cmd := exec.Command("java", "-Xmx1G", "-XX:+UseParallelGC", "-cp", classpath, "Clients")
	cmd.Stderr = os.Stderr
	proc.DieWithParent(cmd)
	orders, err := cmd.StdinPipe()
	require.NoError(b, err)
	answers, err := cmd.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, cmd.Start())
	b.Cleanup(func() {
		require.NoError(b, orders.Close())
		require.NoError(b, cmd.Wait())
	})
	return &javaClients{orders, bufio.NewScanner(answers)}
}

// round times one order, and checks that the topic grew by the records reported.
func (j *javaClients) round(b *testing.B, t topic, order string, amount int64) sample {
	before, err := t.stored(b)
	require.NoError(b, err)
	primePages(b, roundBytes/4)
	result := t.timed(b, func() sample {
		_, err := fmt.Fprintln(j.orders, order, t.Bootstrap(), t.name, amount)
		require.NoError(b, err)
		for j.answers.Scan() {
			if records, done := strings.CutPrefix(j.answers.Text(), "done "); done {
				count, err := strconv.ParseInt(records, 10, 64)
				require.NoError(b, err)
				return sample{count: count}
			}
		}
		require.FailNow(b, "the Java clients exited")
		return sample{}
	})
	t.requireStored(b, before+result.count)
	return result
}

func measureJavaClients(b *testing.B, rf string, sides []*side) {
	b.Run("java", func(b *testing.B) {
		clients := startJavaClients(b)
		// The topics outlast the rounds, so that retention has work to do in each.
		topics := map[*side]topic{}
		for _, s := range sides {
			topics[s] = s.newTopic(b, 100, map[string]string{"segment.bytes": "1048576", "retention.bytes": "2097152"})
			defer topics[s].remove(b)
		}
		flow := func(codec string) row {
			return row{codec, rf + "Java's producer and consumer, " + codec, func(b *testing.B, s *side, length time.Duration) sample {
				return clients.round(b, topics[s], codec, length.Milliseconds())
			}, []figure{perCPU.aimingAt(2), rate}}
		}
		measure(b, flowTable, sides, flow("lz4"), flow("zstd"),
			row{"perf-test", rf + "Kafka's ProducerPerformance", func(b *testing.B, s *side, length time.Duration) sample {
				t := s.newTopic(b, partitions, nil)
				defer t.remove(b)
				return clients.round(b, t, "perf-test", 500*length.Milliseconds()/int64(len(s.Brokers)))
			}, []figure{perCPU, rate}})
	})
}
