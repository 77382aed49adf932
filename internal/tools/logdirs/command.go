// Package logdirs is kafka-log-dirs.sh: it shows which partitions lie in each
// of the brokers' log directories, and how large they are.
package logdirs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/connect"
	"klamm/internal/tools/internal/java"
)

type tool struct {
	connection      *connect.Flags
	brokers, topics string
}

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "log-dirs",
		Short:   "Show the partitions and sizes in each log directory",
		Example: "  klamm log-dirs --bootstrap-server localhost:9092 --describe --topic-list orders",
	}
	t := &tool{connection: connect.AdminFlags(cmd)}
	flags := cmd.Flags()
	flags.Bool("describe", false, "describe the log directories (required)")
	flags.StringVar(&t.brokers, "broker-list", "", "ask only these `brokers`, as 0,1,2")
	flags.StringVar(&t.topics, "topic-list", "", "show only these `topics`, with commas between them")
	flags.Bool("alter", false, "")
	cli.Retire(cmd, "alter")
	// Whatever comes with --alter, the answer is the same.
	cli.Tool(cmd, t.run)
	reportFlagError := cmd.FlagErrorFunc()
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if cmd.Flags().Changed("alter") {
			return cmd.RunE(cmd, nil)
		}
		return reportFlagError(cmd, err)
	})
	return cmd
}

func (t *tool) run(cmd *cobra.Command, _ []string) error {
	if cmd.Flags().Changed("alter") {
		return cli.UseInstead(`kafka-log-dirs.sh only describes. A replica moves to the directory that "log_dirs" names in a plan.`,
			slices.Concat([]string{"kafka-reassign-partitions.sh"}, t.connection.Arguments(),
				[]string{"--reassignment-json-file", "plan.json", "--execute"})...)
	}
	if err := cmp.Or(t.connection.Check(), cli.Require(cmd, "describe")); err != nil {
		return err
	}
	cluster, err := t.connection.Connect(cmd.Context())
	if err != nil {
		return err
	}
	defer cluster.Close()
	ids, err := t.chooseBrokers(cmd.Context(), cluster)
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	fmt.Fprintln(out, "Querying brokers for log directories information")
	all := report{Version: 1, Brokers: make([]brokerReport, len(ids))}
	for i, id := range ids {
		if all.Brokers[i], err = t.ask(cmd.Context(), cluster, id); err != nil {
			return fmt.Errorf("describing the log directories of broker %d: %w", id, err)
		}
	}
	fmt.Fprintln(out, "Received log directory information from brokers", cli.JoinIDs(ids))
	return json.NewEncoder(out).Encode(all)
}

func (t *tool) chooseBrokers(ctx context.Context, cluster client.Cluster) ([]int32, error) {
	chosen, err := cli.ParseIDs(cli.List(t.brokers))
	if err != nil {
		return nil, fmt.Errorf("--broker-list: %w", err)
	}
	layout, err := cluster.Layout(ctx)
	if err != nil || len(chosen) == 0 {
		return layout.Brokers, err
	}
	if unknown := cli.Without(chosen, layout.Brokers); len(unknown) > 0 {
		return nil, fmt.Errorf("ERROR: The given brokers do not exist from --broker-list: %s. Current existent brokers: %s",
			cli.JoinIDs(unknown), cli.JoinIDs(layout.Brokers))
	}
	return cli.Distinct(chosen), nil
}

type report struct {
	Brokers []brokerReport `json:"brokers"`
	Version int            `json:"version"`
}

type brokerReport struct {
	Broker  int32       `json:"broker"`
	LogDirs []dirReport `json:"logDirs"`
}

type dirReport struct {
	Partitions []partitionReport `json:"partitions"`
	Error      *string           `json:"error"`
	LogDir     string            `json:"logDir"`
}

type partitionReport struct {
	Partition string `json:"partition"`
	Size      int64  `json:"size"`
	OffsetLag int64  `json:"offsetLag"`
	IsFuture  bool   `json:"isFuture"`
}

func (t *tool) ask(ctx context.Context, cluster client.Cluster, id int32) (brokerReport, error) {
	ctx, cancel := context.WithTimeout(ctx, cluster.Timeout)
	defer cancel()
	response, err := kmsg.NewPtrDescribeLogDirsRequest().RequestWith(ctx, cluster.Broker(int(id)))
	if err != nil {
		return brokerReport{}, err
	}
	broker := brokerReport{Broker: id, LogDirs: make([]dirReport, len(response.Dirs))}
	for i, dir := range response.Dirs {
		broker.LogDirs[i] = t.describe(dir)
	}
	slices.SortFunc(broker.LogDirs, func(a, b dirReport) int { return cmp.Compare(a.LogDir, b.LogDir) })
	return broker, client.ErrorFor(response.ErrorCode, nil)
}

func (t *tool) describe(dir kmsg.DescribeLogDirsResponseDir) dirReport {
	described := dirReport{LogDir: dir.Dir, Partitions: []partitionReport{}}
	if err := client.ErrorFor(dir.ErrorCode, nil); err != nil {
		described.Error = kmsg.StringPtr(java.Exception(err))
	}
	wanted := cli.List(t.topics)
	for _, topic := range dir.Topics {
		if len(wanted) > 0 && !slices.Contains(wanted, topic.Topic) {
			continue
		}
		for _, p := range topic.Partitions {
			name := client.Named(topic.Topic, p.Partition).String()
			described.Partitions = append(described.Partitions, partitionReport{name, p.Size, p.OffsetLag, p.IsFuture})
		}
	}
	slices.SortFunc(described.Partitions, func(a, b partitionReport) int { return cmp.Compare(a.Partition, b.Partition) })
	return described
}
