package perf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/interrupt"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/connect"
	"klamm/internal/tools/internal/consume"
	"klamm/internal/tools/internal/java"
	"klamm/internal/tools/internal/props"
	"klamm/kafka"
)

// maxPollRecords is Java's default. As there, the count may overshoot --messages by less than this.
const maxPollRecords = 500

const consumeColumns = "data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, nMsg.sec, " +
	"rebalance.time.ms, fetch.time.ms, fetch.MB.sec, fetch.nMsg.sec"

type consumerTest struct {
	cmd        *cobra.Command
	connection *connect.Flags

	topic, dateFormat                string
	messages                         int64
	timeoutMillis, intervalMillis    int64
	fromLatest, detailed, hideHeader bool

	joining joinClock
}

// ConsumerCommand returns kafka-consumer-perf-test.sh.
func ConsumerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "consumer-perf-test",
		Short:   "Measure the throughput of reading in a group",
		Example: "  klamm consumer-perf-test --bootstrap-server localhost:9092 --topic orders --messages 100000",
	}
	t := &consumerTest{cmd: cmd, connection: connect.RoleFlags(cmd, "consumer").AllowBrokerList()}
	flags := cmd.Flags()
	flags.StringVar(&t.topic, "topic", "", "the topic's `name` (required)")
	flags.Int64Var(&t.messages, "messages", 0, "how many records to read (required)")
	flags.String("group", "", "the group's `id`; a new one by default")
	flags.Int32("fetch-size", megabyte, "bytes to fetch from a partition at a time (max.partition.fetch.bytes)")
	flags.BoolVar(&t.fromLatest, "from-latest", false, "without a committed offset, start after the newest record")
	flags.Int64Var(&t.timeoutMillis, "timeout", 10000, "stop when no record has come for this many milliseconds")
	flags.BoolVar(&t.detailed, "show-detailed-stats", false, "print a line for each interval, not one for the run")
	flags.Int64Var(&t.intervalMillis, "reporting-interval", 5000, "the interval, in milliseconds")
	flags.StringVar(&t.dateFormat, "date-format", "yyyy-MM-dd HH:mm:ss:SSS", "how to write times, as a `pattern` of Java's")
	flags.BoolVar(&t.hideHeader, "hide-header", false, "leave out the names of the columns")
	flags.Int("socket-buffer-size", 0, "has no effect: the kernel sizes the buffer")
	flags.Int("threads", 0, "has no effect, as in Kafka")
	flags.Int("num-fetch-threads", 0, "has no effect, as in Kafka")
	addMetricsFlag(cmd)
	return cli.Tool(cmd, t.run)
}

func (t *consumerTest) run(cmd *cobra.Command, _ []string) error {
	_, badDate := java.FormatDate(t.dateFormat, time.Time{})
	if badDate != nil {
		badDate = fmt.Errorf("--date-format: %w", badDate)
	}
	if err := cmp.Or(cli.Require(cmd, "topic", "messages"), kafka.CheckTopicName(t.topic), badDate); err != nil {
		return err
	}
	if t.messages < 1 || t.intervalMillis < 1 || t.timeoutMillis < 1 {
		return errors.New("--messages, --reporting-interval and --timeout must be at least 1")
	}
	warnOfIdleFlags(cmd, "print-metrics", "socket-buffer-size", "threads", "num-fetch-threads")
	p, err := t.connection.Properties()
	if err != nil {
		return err
	}
	start := time.Now()
	t.joining.start()
	cluster, err := t.connection.ConnectWith(cmd.Context(), p, t.options(p)...)
	if err != nil {
		return err
	}
	defer cluster.Close()

	if !t.hideHeader {
		lead := "start.time, end.time,"
		if t.detailed {
			lead = "time, threadId,"
		}
		fmt.Fprintln(cmd.OutOrStdout(), lead, consumeColumns)
	}
	ctx, restore := interrupt.Context(cmd.Context())
	defer restore()
	total, err := t.consume(ctx, cluster.Client, start)
	if err != nil {
		return err
	}
	if now := time.Now(); !t.detailed {
		t.printLine(t.date(start)+", "+t.date(now), total, total, now, t.joining.total())
	}
	return cluster.CommitUncommittedOffsets(cmd.Context())
}

func (t *consumerTest) options(p *props.Set) []kgo.Opt {
	p.FromFlags(t.cmd, map[string]string{"group": "group.id", "fetch-size": "max.partition.fetch.bytes"})
	p.Default("client.id", "perf-consumer-client")
	group := p.Word("group.id", fmt.Sprint("perf-consumer-", rand.Uint32()))
	start := "earliest"
	if t.fromLatest {
		start = "latest"
	}
	fetching, _ := consume.FetchOptions(p)
	return slices.Concat(fetching, consume.GroupOptions(p, group), []kgo.Opt{
		kgo.ConsumeTopics(t.topic),
		consume.ResetOption(p, start),
		kgo.OnPartitionsRevoked(func(ctx context.Context, member *kgo.Client, _ map[string][]int32) {
			t.joining.start()
			_ = member.CommitUncommittedOffsets(ctx) // At worst the next owner reads some records again.
		}),
		kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) { t.joining.start() }),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { t.joining.stop() }),
	})
}

func (t *consumerTest) consume(ctx context.Context, source *kgo.Client, start time.Time) (tally, error) {
	total, window := tally{since: start}, tally{since: start}
	var joinedBefore time.Duration
	for total.records < t.messages && ctx.Err() == nil {
		wait, cancel := context.WithTimeout(ctx, time.Duration(t.timeoutMillis)*time.Millisecond)
		fetches, err := consume.Poll(wait, t.cmd, source, maxPollRecords)
		cancel()
		if err != nil {
			return total, err
		}
		if fetches.NumRecords() == 0 && errors.Is(wait.Err(), context.DeadlineExceeded) {
			fmt.Fprintf(t.cmd.OutOrStdout(), "WARNING: Exiting before consuming the expected number of messages: timeout (%d ms) exceeded. "+
				"You can use the --timeout option to increase the timeout.\n", t.timeoutMillis)
			break
		}
		for record := range fetches.RecordsAll() {
			total.add(len(record.Key) + len(record.Value))
			window.add(len(record.Key) + len(record.Value))
		}
		if now := time.Now(); t.detailed && now.Sub(window.since).Milliseconds() >= t.intervalMillis {
			joined := t.joining.total()
			t.printLine(t.date(now)+", 0", total, window, now, joined-joinedBefore)
			window, joinedBefore = tally{since: now}, joined
		}
	}
	return total, nil
}

// printLine gives the amounts of the whole run, and the rates of the window.
func (t *consumerTest) printLine(lead string, total, window tally, now time.Time, joining time.Duration) {
	span := now.Sub(window.since)
	fetching := max(span-joining, 0)
	megabytes, records := window.rates(span)
	fetchMegabytes, fetchRecords := window.rates(fetching)
	fmt.Fprintf(t.cmd.OutOrStdout(), "%s, %.4f, %.4f, %d, %.4f, %d, %d, %.4f, %.4f\n", lead,
		total.megabytes(), megabytes, total.records, records, joining.Milliseconds(), fetching.Milliseconds(), fetchMegabytes, fetchRecords)
}

func (t *consumerTest) date(at time.Time) string {
	text, _ := java.FormatDate(t.dateFormat, at) // The pattern was checked at the start.
	return text
}

// joinClock adds up the time that finished rebalances took.
type joinClock struct {
	mu    sync.Mutex
	since time.Time // Zero while the member has its partitions.
	spent time.Duration
}

func (c *joinClock) start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.since.IsZero() {
		c.since = time.Now()
	}
}

func (c *joinClock) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.since.IsZero() {
		c.spent, c.since = c.spent+time.Since(c.since), time.Time{}
	}
}

func (c *joinClock) total() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spent
}
