// Package offsets is kafka-get-offsets.sh: it prints each partition's first or
// next offset, or its offset at a time.
package offsets

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/connect"
	"klamm/internal/wire"
	"klamm/kafka"
)

type tool struct {
	connection                         *connect.Flags
	topic, partitions, topicPartitions string
	time                               string
	excludeInternal                    bool
}

// namedTimes are the timestamps to which ListOffsets gives a meaning of their own.
var namedTimes = map[string]kafka.Timestamp{
	"latest": wire.LatestOffset, "earliest": wire.EarliestOffset, "max-timestamp": wire.LargestTimestamp,
	"earliest-local": wire.EarliestLocal, "latest-tiered": wire.LatestTieredOffset,
}

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get-offsets",
		Short: "Print the offsets of partitions",
		Example: `  klamm get-offsets --bootstrap-server localhost:9092 --topic orders
  klamm get-offsets --bootstrap-server localhost:9092 --topic orders --time earliest`,
	}
	t := &tool{connection: connect.AdminFlags(cmd).AllowBrokerList()}
	flags := cmd.Flags()
	flags.StringVar(&t.topic, "topic", "", "only the topics that this `regex` matches")
	flags.StringVar(&t.partitions, "partitions", "", "only these `partitions`, as 0,1,2")
	flags.StringVar(&t.topicPartitions, "topic-partitions", "",
		"`patterns` of a topic regex and partitions, as a:0,b:1-3,c:2-,:-4; a range leaves out its end")
	flags.StringVar(&t.time, "time", "latest",
		"a `time` in ms since 1970, or latest (-1), earliest (-2), max-timestamp (-3), earliest-local (-4), latest-tiered (-5)")
	flags.BoolVar(&t.excludeInternal, "exclude-internal-topics", false, "leave out the brokers' own topics")
	return cli.Tool(cmd, func(cmd *cobra.Command, _ []string) error {
		if err := cmp.Or(t.connection.Check(), cli.Exclude(cmd, "topic-partitions", "topic", "partitions")); err != nil {
			return err
		}
		if err := t.run(cmd); err != nil {
			return fmt.Errorf("Error occurred: %w", err)
		}
		return nil
	})
}

func (t *tool) run(cmd *cobra.Command) error {
	timestamp, err := parseTime(t.time)
	if err != nil {
		return err
	}
	rules, err := t.rules()
	if err != nil {
		return err
	}
	cluster, err := t.connection.Connect(cmd.Context())
	if err != nil {
		return err
	}
	defer cluster.Close()
	layout, err := cluster.Layout(cmd.Context())
	if err != nil {
		return err
	}
	chosen := t.choose(layout, rules)
	if len(chosen) == 0 {
		return errors.New("Could not match any topic-partitions with the specified filters")
	}
	found, failures := cluster.ListOffsets(cmd.Context(), chosen, timestamp, client.ReadUncommitted)

	out := bufio.NewWriter(cmd.OutOrStdout())
	for _, tp := range chosen {
		if err := failures[tp]; err != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "Skip getting offsets for topic-partition %s due to error: %v\n", tp, err)
		} else if found[tp] >= 0 {
			fmt.Fprintf(out, "%s:%d:%d\n", tp.Topic, tp.Partition, found[tp])
		}
	}
	return out.Flush()
}

func parseTime(text string) (kafka.Timestamp, error) {
	if timestamp, named := namedTimes[text]; named {
		return timestamp, nil
	}
	millis, err := strconv.ParseInt(text, 10, 64)
	timestamp := kafka.Timestamp(millis)
	if err != nil || timestamp < namedTimes["latest-tiered"] {
		return 0, fmt.Errorf("Malformed time argument %s. Please use -1 or latest / -2 or earliest / -3 or max-timestamp / "+
			"-4 or earliest-local / -5 or latest-tiered, or a specified long format timestamp", text)
	}
	return timestamp, nil
}
