// Package consumer is kafka-console-consumer.sh: it prints a topic's records.
// In a group it commits only what it has printed; without one it reads the
// partitions directly and leaves nothing behind.
package consumer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/interrupt"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/connect"
	"klamm/internal/tools/internal/consume"
	"klamm/internal/tools/internal/props"
	"klamm/kafka"
)

type tool struct {
	cmd        *cobra.Command
	connection *connect.Flags

	topic, include, offset string
	partition              int32
	fromBeginning          bool
	maxMessages            int
	timeoutMillis          int
	skipOnError            bool
	systestEvents          bool
	formatter              string
	formatterFile          string
	formatterProperties    []string
	group                  membership
}

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console-consumer",
		Short: "Print the records of a topic",
		Long: "Print the records of a topic.\n\n" +
			"--property takes print.timestamp, print.partition, print.offset, print.headers, print.key,\n" +
			"print.value, key.separator, line.separator, headers.separator, null.literal,\n" +
			"key.deserializer, value.deserializer and headers.deserializer.",
		Example: `  klamm console-consumer --bootstrap-server localhost:9092 --topic orders --from-beginning
  klamm console-consumer --bootstrap-server localhost:9092 --topic orders --partition 0 --offset 42 --max-messages 1`,
	}
	t := &tool{cmd: cmd, connection: connect.ConsoleFlags(cmd, "consumer")}
	flags := cmd.Flags()
	flags.StringVar(&t.topic, "topic", "", "the topic's `name`")
	flags.StringVar(&t.include, "include", "", "read every topic that this `regex` matches")
	flags.StringVar(&t.include, "whitelist", "", "the older name of --include (`regex`)")
	flags.Int32Var(&t.partition, "partition", 0, "read only this partition")
	flags.StringVar(&t.offset, "offset", "", "where to start in --partition: an `offset`, earliest or latest")
	flags.BoolVar(&t.fromBeginning, "from-beginning", false, "start at the oldest record, not after the newest")
	flags.IntVar(&t.maxMessages, "max-messages", -1, "stop after this many records")
	flags.IntVar(&t.timeoutMillis, "timeout-ms", -1, "stop when no record has come for this long")
	flags.String("isolation-level", "", "read_committed, or the default, read_uncommitted")
	flags.StringArrayVar(&t.formatterProperties, "property", nil, "how to print a record, as `key=value`")
	flags.StringVar(&t.formatterFile, "formatter-config", "", "a `file` of what --property takes")
	flags.StringVar(&t.formatter, "formatter", "DefaultMessageFormatter", "the formatter's `class`, or NoOpMessageFormatter")
	flags.String("key-deserializer", "", "the `class` that reads keys: Kafka's String, Short, Integer or Long one")
	flags.String("value-deserializer", "", "the `class` that reads values")
	flags.BoolVar(&t.skipOnError, "skip-message-on-error", false, "go on after a record that cannot be printed")
	flags.BoolVar(&t.systestEvents, "enable-systest-events", false, "print startup_complete and shutdown_complete")
	flags.StringVar(&t.group.name, "group", "", "join the consumer group of this `name`, and go on from its offsets")
	return cli.Tool(cmd, t.run)
}

func (t *tool) run(cmd *cobra.Command, _ []string) error {
	if err := t.checkFlags(); err != nil {
		return err
	}
	format, err := t.recordFormat()
	if err != nil {
		return err
	}
	p, err := t.connection.Properties()
	if err != nil {
		return err
	}
	p.FromFlags(cmd, map[string]string{"isolation-level": "isolation.level"})
	create := p.Bool("allow.auto.create.topics", true)
	options, err := t.consumerOptions(p)
	if err != nil {
		return err
	}
	cluster, err := t.connection.ConnectWith(cmd.Context(), p, options...)
	if err != nil {
		return err
	}
	defer cluster.Close()
	t.group.connected(cluster)

	ctx, restoreSignals := interrupt.Context(cmd.Context())
	defer restoreSignals()
	t.warnIfAbsent(ctx, cluster, create)
	t.systestEvent("startup_complete")
	count, err := t.printRecords(ctx, cluster.Client, format)
	restoreSignals() // A second Ctrl-C need not wait for the commit.
	err = errors.Join(err, t.group.commitPrinted(cmd.Context()))
	fmt.Fprintf(cmd.ErrOrStderr(), "Processed a total of %d messages\n", count)
	t.systestEvent("shutdown_complete")
	return err
}

func (t *tool) systestEvent(name string) {
	if t.systestEvents {
		fmt.Fprintln(t.cmd.OutOrStdout(), name)
	}
}

func (t *tool) checkFlags() error {
	given := t.cmd.Flags().Changed
	switch err := t.connection.Check(); {
	case err != nil:
		return err
	case (t.topic == "") == (t.include == ""):
		return errors.New("Exactly one of the following arguments is required: [--include, --topic]")
	case given("partition") && t.topic == "":
		return errors.New("The topic is required when partition is specified.")
	case given("offset") && !given("partition"):
		return errors.New("The partition is required when offset is specified.")
	case t.partition < 0:
		return errors.New("--partition cannot be negative")
	case t.topic != "":
		return cmp.Or(kafka.CheckTopicName(t.topic), cli.Exclude(t.cmd, "from-beginning", "offset"))
	}
	_, err := regexp.Compile(t.include)
	return err
}

func (t *tool) recordFormat() (recordFormat, error) {
	p, err := props.Load(t.formatterFile, t.formatterProperties)
	if err != nil {
		return recordFormat{}, err
	}
	p.FromFlags(t.cmd, map[string]string{"key-deserializer": "key.deserializer", "value-deserializer": "value.deserializer"})
	var format recordFormat
	switch class := t.formatter[strings.LastIndexByte(t.formatter, '.')+1:]; class {
	case "DefaultMessageFormatter":
		format = newRecordFormat(p)
	case "NoOpMessageFormatter":
	default:
		p.Refuse("--formatter %s: Klamm has DefaultMessageFormatter and NoOpMessageFormatter, and cannot load Java classes", t.formatter)
	}
	return format, p.Finish(t.cmd)
}

func (t *tool) consumerOptions(p *props.Set) ([]kgo.Opt, error) {
	policy := "latest"
	if t.fromBeginning {
		policy = "earliest"
	}
	reset := props.Choice(p, "auto.offset.reset", policy, namedOffsets)
	if t.fromBeginning && reset != namedOffsets["earliest"] {
		p.Refuse("--from-beginning cannot be used with auto.offset.reset=latest")
	}
	fetching, isolation := consume.FetchOptions(p)
	source, err := t.source(reset)
	return slices.Concat(source, fetching, t.group.options(t.cmd, p, isolation), []kgo.Opt{kgo.ConsumeResetOffset(reset)}), err
}

var namedOffsets = map[string]kgo.Offset{"earliest": kgo.NewOffset().AtStart(), "latest": kgo.NewOffset().AtEnd()}

func (t *tool) source(start kgo.Offset) ([]kgo.Opt, error) {
	if t.include != "" {
		return []kgo.Opt{kgo.ConsumeRegex(), kgo.ConsumeTopics("^(?:" + t.include + ")$")}, nil
	}
	if !t.cmd.Flags().Changed("partition") {
		return []kgo.Opt{kgo.ConsumeTopics(t.topic)}, nil
	}
	if named, ok := namedOffsets[strings.ToLower(t.offset)]; ok {
		start = named
	} else if number, err := strconv.ParseUint(t.offset, 10, 63); err == nil {
		start = kgo.NewOffset().At(int64(number))
	} else if t.offset != "" {
		return nil, fmt.Errorf("--offset %s: want earliest, latest or a number from 0 up", t.offset)
	}
	return []kgo.Opt{kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.topic: {t.partition: start}})}, nil
}
