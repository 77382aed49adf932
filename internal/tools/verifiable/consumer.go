package verifiable

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/interrupt"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/connect"
	"klamm/internal/tools/internal/consume"
	"klamm/internal/tools/internal/props"
	"klamm/kafka"
)

type rebalance struct {
	header
	Partitions []partition `json:"partitions"`
}

type span struct {
	partition
	Count     int   `json:"count"`
	MinOffset int64 `json:"minOffset"`
	MaxOffset int64 `json:"maxOffset"`
}

type recordsConsumed struct {
	header
	Count      int    `json:"count"`
	Partitions []span `json:"partitions"`
}

type offsetsCommitted struct {
	header
	Offsets []position `json:"offsets"`
	Error   string     `json:"error,omitempty"`
	Success bool       `json:"success"`
}

type consumer struct {
	cmd        *cobra.Command
	connection *connect.Flags

	topic, group        string
	maxMessages         int
	verbose, autoCommit bool

	journal *journal
}

// ConsumerCommand returns kafka-verifiable-consumer.sh.
func ConsumerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verifiable-consumer",
		Short:   "Read in a group, and print rebalances, records and commits as JSON",
		Example: "  klamm verifiable-consumer --bootstrap-server localhost:9092 --topic numbers --group-id audit --max-messages 1000",
	}
	t := &consumer{cmd: cmd, connection: connect.RoleFlags(cmd, "consumer").AllowBrokerList()}
	flags := cmd.Flags()
	flags.StringVar(&t.topic, "topic", "", "the topic's `name` (required)")
	flags.StringVar(&t.group, "group-id", "", "the group's `id` (required)")
	flags.String("group-instance-id", "", "be a static member with this `id`")
	flags.String("group-protocol", "classic", "the `protocol`; clusters with ZooKeeper have only the default")
	flags.IntVar(&t.maxMessages, "max-messages", -1, "stop after this many records")
	flags.Int("session-timeout", 30000, "the member's session timeout, in milliseconds")
	flags.BoolVar(&t.verbose, "verbose", false, "print each record")
	flags.BoolVar(&t.autoCommit, "enable-autocommit", false, "commit in the background, not after each poll")
	flags.String("reset-policy", "earliest", "where to start without a committed offset: earliest, latest or none")
	flags.String("assignment-strategy", "RangeAssignor", "the `class` of one of Kafka's assignors")
	cli.Retire(cmd, "group-remote-assignor")
	return cli.Tool(cmd, t.run)
}

func (t *consumer) run(cmd *cobra.Command, _ []string) error {
	if err := cmp.Or(cli.Require(cmd, "topic", "group-id"), kafka.CheckTopicName(t.topic)); err != nil {
		return err
	}
	if cmd.Flags().Changed("group-remote-assignor") {
		return errors.New("--group-remote-assignor needs a cluster without ZooKeeper; use --assignment-strategy")
	}
	p, err := t.connection.Properties()
	if err != nil {
		return err
	}
	t.journal = newJournal(cmd.OutOrStdout())
	pollLimit := int(max(p.Int("max.poll.records", 500), 1))
	cluster, err := t.connection.ConnectWith(cmd.Context(), p, t.options(p)...)
	if err != nil {
		return err
	}
	ctx, restore := interrupt.Context(cmd.Context())
	defer restore()
	t.journal.print(named("startup_complete"))
	// Subscribing only now keeps the group's events behind the first line.
	cluster.AddConsumeTopics(t.topic)
	err = t.consume(ctx, cluster.Client, pollLimit)
	cluster.CloseAllowingRebalance()
	t.journal.print(named("shutdown_complete"))
	return errors.Join(err, t.journal.failure())
}

func (t *consumer) options(p *props.Set) []kgo.Opt {
	p.FromFlags(t.cmd, map[string]string{
		"group-instance-id": "group.instance.id", "group-protocol": "group.protocol", "session-timeout": "session.timeout.ms",
		"reset-policy": "auto.offset.reset", "assignment-strategy": "partition.assignment.strategy",
	})
	p.Default("session.timeout.ms", "30000")
	p.Default("partition.assignment.strategy", "RangeAssignor")
	revoked := func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
		if len(partitions[t.topic]) > 0 {
			t.printRebalance("partitions_revoked", partitions)
		}
	}
	fetching, _ := consume.FetchOptions(p)
	options := slices.Concat(fetching, consume.GroupOptions(p, t.group), []kgo.Opt{
		consume.ResetOption(p, "earliest"),
		// A partition cannot change hands between a poll and its commit.
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			t.printRebalance("partitions_assigned", partitions)
		}),
		kgo.OnPartitionsLost(revoked),
		kgo.OnPartitionsRevoked(func(ctx context.Context, member *kgo.Client, partitions map[string][]int32) {
			if t.autoCommit {
				if err := member.CommitUncommittedOffsets(ctx); err != nil {
					cli.Warn(t.cmd, "committing before a rebalance: %v", err)
				}
			}
			revoked(ctx, member, partitions)
		}),
	})
	if t.autoCommit {
		return append(options, kgo.AutoCommitInterval(p.Millis("auto.commit.interval.ms", 5*time.Second)))
	}
	return append(options, kgo.DisableAutoCommit())
}

func (t *consumer) printRebalance(name string, partitions map[string][]int32) {
	list := []partition{}
	for _, number := range slices.Sorted(slices.Values(partitions[t.topic])) {
		list = append(list, partition{t.topic, number})
	}
	t.journal.print(rebalance{named(name), list})
}

func (t *consumer) consume(ctx context.Context, source *kgo.Client, pollLimit int) error {
	for count := 0; count != t.maxMessages && ctx.Err() == nil && t.journal.failure() == nil; source.AllowRebalance() {
		if t.maxMessages > 0 {
			pollLimit = min(pollLimit, t.maxMessages-count)
		}
		fetches, err := consume.Poll(ctx, t.cmd, source, pollLimit)
		count += fetches.NumRecords()
		if spans := t.printRecords(fetches); len(spans) > 0 && !t.autoCommit {
			t.commit(context.WithoutCancel(ctx), source, spans)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *consumer) printRecords(fetches kgo.Fetches) (spans []span) {
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		records, from := fetched.Records, partition{fetched.Topic, fetched.Partition}
		if len(records) == 0 {
			return
		}
		spans = append(spans, span{from, len(records), records[0].Offset, records[len(records)-1].Offset})
		if t.verbose {
			for _, record := range records {
				received := content{textOrNull(record.Key), textOrNull(record.Value)}
				t.journal.print(recordEvent{named("record_data"), received, position{from, record.Offset}})
			}
		}
	})
	if len(spans) > 0 {
		t.journal.print(recordsConsumed{named("records_consumed"), fetches.NumRecords(), spans})
	}
	return spans
}

// commit reports a failure and goes on: to a test that stops brokers, it is one more event.
func (t *consumer) commit(ctx context.Context, source *kgo.Client, spans []span) {
	err := source.CommitUncommittedOffsets(ctx)
	outcome := offsetsCommitted{header: named("offsets_committed"), Success: err == nil}
	if err != nil {
		outcome.Error = err.Error()
	}
	for _, each := range spans {
		outcome.Offsets = append(outcome.Offsets, position{each.partition, each.MaxOffset + 1})
	}
	t.journal.print(outcome)
}
