// Package offsets is kafka-get-offsets.sh: it prints each partition's first or
// next offset, or its offset at a time.
package offsets

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
)

type tool struct {
	connection                         *client.Flags
	topic, partitions, topicPartitions string
	time                               string
	excludeInternal                    bool
}

// namedTimes are the timestamps to which ListOffsets gives a meaning of their own.
var namedTimes = map[string]int64{"latest": -1, "earliest": -2, "max-timestamp": -3, "earliest-local": -4, "latest-tiered": -5}

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{Use: "get-offsets", Short: "Print the offsets of partitions"}
	t := &tool{connection: client.AdminFlags(cmd).AllowBrokerList()}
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
	answers, failure := list(cmd.Context(), cluster, chosen, timestamp)

	out := bufio.NewWriter(cmd.OutOrStdout())
	for _, p := range chosen {
		answer, answered := answers[p]
		switch err := client.ErrorFor(answer.ErrorCode, nil); {
		case !answered || err != nil:
			fmt.Fprintf(cmd.ErrOrStderr(), "Skip getting offsets for topic-partition %s-%d due to error: %v\n",
				p.topic, p.number, cmp.Or(err, failure))
		case answer.Offset >= 0:
			fmt.Fprintf(out, "%s:%d:%d\n", p.topic, p.number, answer.Offset)
		}
	}
	return out.Flush()
}

func parseTime(text string) (int64, error) {
	if timestamp, named := namedTimes[text]; named {
		return timestamp, nil
	}
	timestamp, err := strconv.ParseInt(text, 10, 64)
	if err != nil || timestamp < namedTimes["latest-tiered"] {
		return 0, fmt.Errorf("Malformed time argument %s. Please use -1 or latest / -2 or earliest / -3 or max-timestamp / "+
			"-4 or earliest-local / -5 or latest-tiered, or a specified long format timestamp", text)
	}
	return timestamp, nil
}

type answer = kmsg.ListOffsetsResponseTopicPartition

// list returns the answers that came, and why any others did not.
func list(ctx context.Context, cluster client.Cluster, chosen []partition, timestamp int64) (map[partition]answer, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	for i, p := range chosen {
		if i == 0 || p.topic != chosen[i-1].topic {
			topic := kmsg.NewListOffsetsRequestTopic()
			topic.Topic = p.topic
			request.Topics = append(request.Topics, topic)
		}
		entry := kmsg.NewListOffsetsRequestTopicPartition()
		entry.Partition, entry.Timestamp = p.number, timestamp
		last := &request.Topics[len(request.Topics)-1]
		last.Partitions = append(last.Partitions, entry)
	}
	answers := map[partition]answer{}
	response, err := request.RequestWith(ctx, cluster)
	if response != nil {
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				answers[partition{topic.Topic, p.Partition}] = p
			}
		}
	}
	return answers, err
}
