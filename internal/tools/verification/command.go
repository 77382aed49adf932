// Package verification is kafka-replica-verification.sh: it reads every replica
// of some topics side by side, and says where their batches differ and how far
// the slowest one lags. It runs until it is stopped, or until it cannot go on.
package verification

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"klamm/internal/interrupt"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/connect"
	"klamm/internal/wire"
	"klamm/kafka"
)

type tool struct {
	cmd        *cobra.Command
	connection *connect.Flags
	cluster    client.Cluster

	topics                                 string
	time                                   int64
	fetchSize, maxWaitMillis, reportMillis int32

	partitions []*partition // In order.
	warned     map[string]bool
}

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "replica-verification",
		Short:   "Check that the replicas of topics hold the same batches",
		Example: "  klamm replica-verification --bootstrap-server localhost:9092 --topics-include orders",
	}
	t := &tool{cmd: cmd, connection: connect.AdminFlags(cmd).AllowBrokerList(), warned: map[string]bool{}}
	flags := cmd.Flags()
	flags.StringVar(&t.topics, "topics-include", ".*", "check the topics that this `regex` matches")
	flags.StringVar(&t.topics, "topic-white-list", ".*", "the older name of --topics-include (`regex`)")
	flags.Int64Var(&t.time, "time", int64(wire.LatestOffset), "start at this `time` in ms since 1970, or at the end (-1) or the start (-2)")
	flags.Int32Var(&t.fetchSize, "fetch-size", 1<<20, "read so many `bytes` of a partition at a time")
	flags.Int32Var(&t.maxWaitMillis, "max-wait-ms", 1000, "how long a broker may wait for records, in `ms`")
	flags.Int32Var(&t.reportMillis, "report-interval-ms", 30_000, "how often to print the largest lag, in `ms`")
	return cli.Tool(cmd, t.run)
}

func (t *tool) run(cmd *cobra.Command, _ []string) error {
	pattern, badPattern := cli.TopicPattern(t.topics)
	p, err := t.connection.Properties()
	if err = cmp.Or(err, badPattern); err != nil {
		return err
	}
	if t.time < int64(wire.EarliestOffset) || t.fetchSize < 1 || t.maxWaitMillis < 1 || t.reportMillis < 0 {
		return errors.New("want --time from -2 up, --fetch-size and --max-wait-ms from 1 up, and --report-interval-ms from 0 up")
	}
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), lastFetchByName)
	if t.cluster, err = t.connection.ConnectWith(cmd.Context(), p, kgo.MaxVersions(versions)); err != nil {
		return err
	}
	defer t.cluster.Close()
	ctx, restoreSignals := interrupt.Context(cmd.Context())
	defer restoreSignals()
	if err := t.choosePartitions(ctx, pattern); err != nil {
		return err
	}
	t.say("verification process is started")
	return t.verify(ctx)
}

func (t *tool) choosePartitions(ctx context.Context, pattern *regexp.Regexp) error {
	layout, err := t.cluster.Layout(ctx)
	if err != nil {
		return err
	}
	var names []kafka.TopicPartition
	for _, topic := range layout.Topics {
		for _, p := range topic.Partitions {
			if name := client.Named(topic.Name, p.Partition); pattern.MatchString(topic.Name) {
				names = append(names, name)
				t.partitions = append(t.partitions, &partition{name: name, replicas: kafka.BrokerIDs(p.Replicas)})
			}
		}
	}
	if len(names) == 0 {
		return fmt.Errorf("No topics found: none matches %s", t.topics)
	}
	ends, noEnds := t.cluster.ListOffsets(ctx, names, wire.LatestOffset, client.ReadUncommitted)
	starts, noStarts := t.cluster.ListOffsets(ctx, names, kafka.Timestamp(t.time), client.ReadUncommitted)
	if err := cmp.Or(noEnds.Err(), noStarts.Err()); err != nil {
		return fmt.Errorf("Cannot find where to start in %w", err)
	}
	for _, p := range t.partitions {
		if p.next = starts[p.name]; p.next == kafka.NoOffset {
			p.next = ends[p.name]
		}
	}
	return nil
}

// verify fails once it ends if it has seen a difference.
func (t *tool) verify(ctx context.Context) (verdict error) {
	reported := time.Now()
	for {
		copies := t.fetchAll(ctx)
		if ctx.Err() != nil {
			return verdict
		}
		slowest := t.partitions[0]
		for _, p := range t.partitions {
			differences, aligned := p.compare(copies[p.name])
			for _, difference := range differences {
				t.say("%s", difference)
				verdict = cli.ErrReported
			}
			if !aligned {
				return verdict
			}
			if p.lag > slowest.lag {
				slowest = p
			}
		}
		if time.Since(reported).Milliseconds() >= int64(t.reportMillis) {
			t.say("max lag is %d for partition %s at offset %d among %d partitions", slowest.lag, slowest.name, slowest.next, len(t.partitions))
			reported = time.Now()
		}
	}
}

func (t *tool) say(format string, args ...any) {
	fmt.Fprintf(t.cmd.OutOrStdout(), "%s: %s\n", time.Now().Format("2006-01-02 15:04:05,000"), fmt.Sprintf(format, args...))
}
