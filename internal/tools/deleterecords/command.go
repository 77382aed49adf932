// Package deleterecords is kafka-delete-records.sh: it deletes the start of
// partitions, up to the offsets in a file. It deletes nothing unless the whole
// file makes sense and names only partitions that exist.
package deleterecords

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/connect"
	"klamm/internal/tools/internal/java"
	"klamm/kafka"
)

// brokerTimeoutMillis is how long a leader may wait for its followers to delete too.
const brokerTimeoutMillis = 30_000

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete-records",
		Short: "Delete the records of partitions before given offsets",
		Long: "Delete the records of partitions before given offsets. The file looks like\n\n" +
			`  {"version": 1, "partitions": [{"topic": "orders", "partition": 0, "offset": 42}]}` +
			"\n\nOffset -1 deletes all committed records.",
		Example: "  klamm delete-records --bootstrap-server localhost:9092 --offset-json-file offsets.json",
	}
	connection := connect.AdminFlags(cmd)
	file := cmd.Flags().String("offset-json-file", "", "the `file` of partitions and offsets (required)")
	return cli.Tool(cmd, func(cmd *cobra.Command, _ []string) error {
		if err := cmp.Or(connection.Check(), cli.Require(cmd, "offset-json-file")); err != nil {
			return err
		}
		plan, err := readPlan(*file)
		if err != nil {
			return err
		}
		cluster, err := connection.Connect(cmd.Context())
		if err != nil {
			return err
		}
		defer cluster.Close()
		return execute(cmd, cluster, plan)
	})
}

func execute(cmd *cobra.Command, cluster client.Cluster, plan []cut) error {
	layout, err := cluster.Layout(cmd.Context())
	if err != nil {
		return err
	}
	if err := checkPlan(plan, layout); err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	fmt.Fprintln(out, "Executing records delete operation")
	answers, failure := send(cmd.Context(), cluster, plan)
	fmt.Fprintln(out, "Records delete operation completed:")
	for _, c := range plan {
		answer, answered := answers[c.partition]
		err := client.ErrorFor(answer.ErrorCode, nil)
		if !answered {
			err = failure
		}
		if err != nil || !answered {
			fmt.Fprintf(out, "partition: %s\terror: %s: %v\n", c.partition, java.Exception(err), err)
		} else {
			fmt.Fprintf(out, "partition: %s\tlow_watermark: %d\n", c.partition, answer.LowWatermark)
		}
	}
	return failure
}

type answer = kmsg.DeleteRecordsResponseTopicPartition

// send returns the answers that came, and why any others did not.
func send(ctx context.Context, cluster client.Cluster, plan []cut) (map[kafka.TopicPartition]answer, error) {
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.TimeoutMillis = brokerTimeoutMillis
	for _, c := range plan {
		// The client regroups the entries by leader and topic.
		partition, topic := kmsg.NewDeleteRecordsRequestTopicPartition(), kmsg.NewDeleteRecordsRequestTopic()
		partition.Partition, partition.Offset = int32(c.partition.Partition), int64(c.offset)
		topic.Topic, topic.Partitions = c.partition.Topic, []kmsg.DeleteRecordsRequestTopicPartition{partition}
		request.Topics = append(request.Topics, topic)
	}
	answers := map[kafka.TopicPartition]answer{}
	response, err := request.RequestWith(ctx, cluster)
	if response != nil {
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				answers[client.Named(topic.Topic, p.Partition)] = p
			}
		}
	}
	return answers, err
}
