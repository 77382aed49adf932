// Package perf is kafka-producer-perf-test.sh and kafka-consumer-perf-test.sh:
// they load a cluster, and report throughput and latency. A record counts only
// once it has been acknowledged, or received.
package perf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/interrupt"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/connect"
	"klamm/internal/tools/internal/produce"
	"klamm/internal/tools/internal/props"
	"klamm/kafka"
)

const megabyte = 1 << 20

type producerTest struct {
	topic             string
	records           int64
	throughput        float64
	payload           payloadFlags
	configFile        string
	properties        []string
	transactionalID   string
	transactionMillis int64
}

// ProducerCommand returns kafka-producer-perf-test.sh.
func ProducerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "producer-perf-test",
		Short:   "Measure the throughput and latency of writing",
		Args:    cobra.ArbitraryArgs, // The second and later values of --producer-props.
		Example: "  klamm producer-perf-test --topic orders --num-records 100000 --record-size 100 --throughput -1 --producer-props bootstrap.servers=localhost:9092",
	}
	t := &producerTest{}
	flags := cmd.Flags()
	flags.StringVar(&t.topic, "topic", "", "the topic's `name` (required)")
	flags.Int64Var(&t.records, "num-records", 0, "how many records to write (required)")
	flags.Float64Var(&t.throughput, "throughput", 0, "records per second, or -1 for no limit (required)")
	flags.StringArrayVar(&t.properties, "producer-props", nil, "client properties as `key=value ...`; they win over the file")
	flags.StringVar(&t.configFile, "producer.config", "", "a `file` of client properties")
	flags.StringVar(&t.transactionalID, "transactional-id", "performance-producer-default-transactional-id",
		"the `id` to use with --transaction-duration-ms")
	flags.Int64Var(&t.transactionMillis, "transaction-duration-ms", 0, "write in transactions, and commit each at this age")
	t.payload.addTo(flags)
	addMetricsFlag(cmd)
	return cli.Tool(cmd, t.run)
}

func addMetricsFlag(cmd *cobra.Command) {
	cmd.Flags().Bool("print-metrics", false, "has no effect: the metrics are those of Java's client")
}

// warnOfIdleFlags names the flags that are accepted only so that existing scripts run.
func warnOfIdleFlags(cmd *cobra.Command, names ...string) {
	for _, name := range cli.Given(cmd, names...) {
		cli.Warn(cmd, "--%s %s", name, cmd.Flags().Lookup(name).Usage)
	}
}

func (t *producerTest) run(cmd *cobra.Command, args []string) error {
	if err := cmp.Or(cli.Require(cmd, "topic", "num-records", "throughput"), kafka.CheckTopicName(t.topic)); err != nil {
		return err
	}
	switch {
	case len(args) > 0 && len(t.properties) == 0:
		return fmt.Errorf("unexpected argument %q; properties follow --producer-props", args[0])
	case t.records < 1:
		return errors.New("--num-records must be at least 1")
	case cmd.Flags().Changed("transactional-id") && t.transactionMillis <= 0:
		cli.Warn(cmd, "--transactional-id has no effect without --transaction-duration-ms")
	}
	warnOfIdleFlags(cmd, "print-metrics")
	p, err := props.Load(t.configFile, append(t.properties, args...))
	if err != nil {
		return err
	}
	connection, err := connect.FlagsIn(cmd, p, "--producer-props and --producer.config")
	if err != nil {
		return err
	}
	settings := t.settings(p)
	values, err := t.payload.open(cmd, t.records, int(settings.MaxRecordBytes)-produce.BatchBytesFor(&kgo.Record{}))
	if err != nil {
		return err
	}
	// Large records then take the same way as small ones, and do not wait for each other.
	settings.BatchBytes = max(settings.BatchBytes, int32(produce.BatchBytesFor(&kgo.Record{})+values.largest))
	producer, err := produce.Connect(cmd.Context(), connection, p, settings)
	if err != nil {
		return err
	}
	defer producer.Close()
	if err := producer.AwaitTopic(cmd.Context(), t.topic); err != nil {
		return err
	}

	stats := newProduceStats(cmd.OutOrStdout(), time.Now())
	interrupted, restore := interrupt.Context(cmd.Context())
	defer restore()
	err = t.produce(interrupted, producer, values, stats)
	stats.printTotal(time.Now())
	return cmp.Or(stats.failure(), err)
}

func (t *producerTest) settings(p *props.Set) produce.Settings {
	p.Default("client.id", "perf-producer-client")
	p.Default("linger.ms", "0")
	settings := produce.TakeSettings(p)
	// As in Java, only buffer.memory limits what waits to be sent.
	settings.Options = append(settings.Options, kgo.MaxBufferedRecords(1<<20))
	if t.transactionMillis > 0 {
		settings.TransactionalID = t.transactionalID
		settings.Options = append(settings.Options, kgo.TransactionTimeout(p.Millis("transaction.timeout.ms", time.Minute)))
	}
	return settings
}

// produce stops at a signal or the first failure, and waits for what it has sent.
func (t *producerTest) produce(interrupted context.Context, producer *produce.Producer, values payloads, stats *produceStats) error {
	ctx := context.WithoutCancel(interrupted)
	pace := cli.Pace{Start: time.Now(), PerSecond: t.throughput}
	var begun time.Time // Of the open transaction.
	settle := func() error {
		if err := producer.Flush(ctx); err != nil || begun.IsZero() {
			return err
		}
		begun = time.Time{}
		return producer.EndTransaction(ctx, stats.failure() == nil)
	}
	for sent := int64(0); sent < t.records && stats.failure() == nil && pace.Wait(interrupted, sent); sent++ {
		if t.transactionMillis > 0 && begun.IsZero() {
			if err := producer.BeginTransaction(); err != nil {
				return err
			}
			begun = time.Now()
		}
		record, sentAt := &kgo.Record{Topic: t.topic, Value: values.next(sent)}, time.Now()
		if err := producer.Send(ctx, record, func(record *kgo.Record, err error) {
			stats.settled(sentAt, time.Now(), len(record.Value), err)
		}); err != nil {
			return err
		}
		if !begun.IsZero() && sentAt.Sub(begun).Milliseconds() >= t.transactionMillis {
			if err := settle(); err != nil {
				return err
			}
		}
	}
	return settle()
}
