// Package transactions is kafka-transactions.sh: it shows transactions as their
// coordinators and their partitions know them, finds those on which the two
// disagree, and aborts one in a partition.
package transactions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/connect"
	"klamm/kafka"
)

type tool struct {
	cmd        *cobra.Command
	connection *connect.Flags
	cluster    client.Cluster

	transactionalID, topic                  string
	partition, broker, coordinatorEpoch     int32
	startOffset, producerID, durationFilter int64
	producerEpoch                           int16
	maxTimeoutMinutes                       uint32
}

type step func(*tool, context.Context) error

// verbs are chosen by a word, where the actions of other tools have a switch.
var verbs = cli.Actions[step]{
	{
		Name: "abort", Run: (*tool).abort,
		Needs: []string{"topic", "partition"}, Takes: append([]string{"start-offset"}, markerFlags...),
	},
	{
		Name: "describe", Run: (*tool).describe,
		Needs: []string{"transactional-id"},
	},
	{
		Name: "describe-producers", Run: (*tool).describeProducers,
		Needs: []string{"topic", "partition"}, Takes: []string{"broker-id"},
	},
	{
		Name: "find-hanging", Run: (*tool).findHanging,
		Takes: []string{"topic", "partition", "broker-id", "max-transaction-timeout"},
	},
	{
		Name: "list", Run: (*tool).list,
		Takes: []string{"duration-filter"},
	},
}

// markerFlags name a transaction to a broker that cannot describe its producers.
var markerFlags = []string{"producer-id", "producer-epoch", "coordinator-epoch"}

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "transactions COMMAND",
		Short: "Show transactions, and find and abort hanging ones",
		Long: `Show transactions, and find and abort hanging ones. The commands are:

  list [--duration-filter MS]
  describe --transactional-id ID
  describe-producers --topic T --partition N [--broker-id N]
  find-hanging [--topic T [--partition N]] [--broker-id N] [--max-transaction-timeout MINUTES]
  abort --topic T --partition N --start-offset N
  abort --topic T --partition N --producer-id N --producer-epoch N --coordinator-epoch N`,
		Args: cobra.ArbitraryArgs,
		Example: `  klamm transactions --bootstrap-server localhost:9092 list
  klamm transactions --bootstrap-server localhost:9092 find-hanging --broker-id 1`,
	}
	t := &tool{cmd: cmd, connection: connect.AdminFlags(cmd)}
	flags := cmd.Flags()
	flags.Int64Var(&t.durationFilter, "duration-filter", -1, "list only transactions that began more than so many `ms` ago")
	flags.StringVar(&t.transactionalID, "transactional-id", "", "the transactional `id` to describe")
	flags.StringVar(&t.topic, "topic", "", "the topic's `name`")
	flags.Int32Var(&t.partition, "partition", 0, "the partition's `number`")
	flags.Int32Var(&t.broker, "broker-id", 0, "ask the replica on this `broker`, not the leader")
	flags.Uint32Var(&t.maxTimeoutMinutes, "max-transaction-timeout", 15, "pass over transactions that were written to within so many `minutes`")
	flags.Int64Var(&t.startOffset, "start-offset", 0, "the first `offset` of the transaction to abort")
	flags.Int64Var(&t.producerID, "producer-id", 0, "the `id` of the producer whose transaction to abort")
	flags.Int16Var(&t.producerEpoch, "producer-epoch", 0, "that producer's `epoch`")
	flags.Int32Var(&t.coordinatorEpoch, "coordinator-epoch", 0, "the `epoch` of that producer's coordinator")
	return cli.Tool(cmd, t.run)
}

func (t *tool) run(cmd *cobra.Command, args []string) error {
	verb, err := verbs.Named(args)
	if err != nil {
		return err
	}
	if err := cmp.Or(t.connection.Check(), t.checkFlags(verb)); err != nil {
		return err
	}
	if t.cluster, err = t.connection.Connect(cmd.Context()); err != nil {
		return err
	}
	defer t.cluster.Close()
	return verb.Run(t, cmd.Context())
}

func (t *tool) given(flag string) bool { return t.cmd.Flags().Changed(flag) }

func (t *tool) checkFlags(verb cli.Action[step]) error {
	name, foreign := verb.Name, cli.Given(t.cmd, verbs.Foreign(verb)...)
	switch err := cli.Require(t.cmd, verb.Needs...); {
	case len(foreign) > 0:
		return fmt.Errorf("%s does not take --%s", name, foreign[0])
	case err != nil:
		return err
	case t.partition < 0 || t.broker < 0 || t.startOffset < 0:
		return fmt.Errorf("%s takes no negative --partition, --broker-id or --start-offset", name)
	case t.given("partition") && !t.given("topic"):
		return cli.Require(t.cmd, "topic")
	case name == "find-hanging" && !t.given("topic") && !t.given("broker-id"):
		return fmt.Errorf("%s needs --topic or --broker-id", name)
	case name == "abort" && !t.given("start-offset") && len(cli.Given(t.cmd, markerFlags...)) < len(markerFlags):
		return fmt.Errorf("%s needs --start-offset, or all of --%s", name, strings.Join(markerFlags, ", --"))
	}
	return cli.Exclude(t.cmd, "start-offset", markerFlags...)
}

func (t *tool) chosenPartition() kafka.TopicPartition { return client.Named(t.topic, t.partition) }

// printTable pads each column to its widest cell, and ends each cell with a tab.
func (t *tool) printTable(header string, rows [][]string) {
	table := cli.Table(slices.Insert(rows, 0, strings.Fields(header)))
	widths := make([]int, len(table[0]))
	for column := range widths {
		widths[column] = table.Widest(column, 0)
	}
	fmt.Fprint(t.cmd.OutOrStdout(), table.Format(widths, "\t", "\t\n"))
}

func cells(values ...any) []string {
	row := make([]string, len(values))
	for i, value := range values {
		row[i] = fmt.Sprint(value)
	}
	return row
}

func orNone(known bool, value int64) string {
	if !known {
		return "None"
	}
	return fmt.Sprint(value)
}
