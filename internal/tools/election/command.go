// Package election is kafka-leader-election.sh, and the older
// kafka-preferred-replica-election.sh that runbooks still call. Neither holds
// any election unless the whole file of partitions makes sense.
package election

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/connect"
	"klamm/internal/tools/internal/java"
	"klamm/internal/tools/internal/jsonfile"
	"klamm/kafka"
)

const (
	fileFlag = "path-to-json-file"
	fileHelp = "a `file` like " + `{"partitions": [{"topic": "orders", "partition": 0}]}`
)

// wording is what a tool prints before each list of partitions.
type wording struct{ elected, notNeeded, failed string }

// Command returns kafka-leader-election.sh.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "leader-election",
		Short:   "Elect the preferred leaders of partitions, or any leader for those that have none",
		Example: "  klamm leader-election --bootstrap-server localhost:9092 --election-type preferred --all-topic-partitions",
	}
	connection := connect.ElectionFlags(cmd)
	kindName := cmd.Flags().String("election-type", "",
		"`preferred`, or unclean: a replica that is not in sync may lead an offline partition, and records may be lost (required)")
	file := cmd.Flags().String(fileFlag, "", fileHelp)
	topic := cmd.Flags().String("topic", "", "the `topic` of the one partition to elect for")
	partition := cmd.Flags().Int32("partition", 0, "that partition's `number`")
	cmd.Flags().Bool("all-topic-partitions", false, "elect for every partition that needs it")
	return cli.Tool(cmd, func(cmd *cobra.Command, _ []string) error {
		if err := checkFlags(cmd, connection); err != nil {
			return err
		}
		name := strings.ToUpper(*kindName)
		kind, known := map[string]client.Election{"PREFERRED": client.Preferred, "UNCLEAN": client.Unclean}[name]
		if !known {
			return fmt.Errorf("--election-type is preferred or unclean, not %q", *kindName)
		}
		partitions, err := readPartitions(cmd, *file)
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("topic") {
			partitions = append(partitions, client.Named(*topic, *partition))
		}
		return elect(cmd, connection, kind, partitions, wording{
			elected:   "Successfully completed leader election (" + name + ") for partitions",
			notNeeded: "Valid replica already elected for partitions",
			failed:    "Error completing leader election (" + name + ") for partition:",
		})
	})
}

func checkFlags(cmd *cobra.Command, connection *connect.Flags) error {
	if err := errors.Join(connection.Check(), cli.Require(cmd, "election-type")); err != nil {
		return err
	}
	if len(cli.Given(cmd, "topic", "all-topic-partitions", fileFlag)) != 1 {
		return errors.New("give exactly one of --topic, --all-topic-partitions and --" + fileFlag)
	}
	if len(cli.Given(cmd, "topic", "partition")) > 0 {
		return cli.Require(cmd, "topic", "partition")
	}
	return nil
}

// PreferredCommand returns kafka-preferred-replica-election.sh.
func PreferredCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "preferred-replica-election",
		Short:   "Elect the preferred leaders of all partitions, or of those in a file",
		Example: "  klamm preferred-replica-election --bootstrap-server localhost:9092",
	}
	connection := connect.ElectionFlags(cmd)
	file := cmd.Flags().String(fileFlag, "", fileHelp)
	return cli.Tool(cmd, func(cmd *cobra.Command, _ []string) error {
		if err := connection.Check(); err != nil {
			return err
		}
		partitions, err := readPartitions(cmd, *file)
		if err != nil {
			return err
		}
		return elect(cmd, connection, client.Preferred, partitions, wording{
			elected:   "Successfully completed preferred leader election for partitions",
			notNeeded: "Preferred replica already elected for partitions",
			failed:    "Error completing preferred leader election for partition:",
		})
	})
}

// readPartitions returns nil, which means all, only if no file is given.
func readPartitions(cmd *cobra.Command, path string) ([]kafka.TopicPartition, error) {
	if !cmd.Flags().Changed(fileFlag) {
		return nil, nil
	}
	root, err := jsonfile.Read(path)
	if err != nil {
		return nil, err
	}
	entries, err := root.VersionedList("partitions")
	if err != nil {
		return nil, err
	}
	partitions := map[kafka.TopicPartition]bool{}
	for _, entry := range entries {
		// A reassignment plan serves too: after a move, people elect with the same file.
		tp, _, err := entry.Partition(nil, "replicas", "log_dirs")
		if err != nil {
			return nil, err
		}
		partitions[tp] = true
	}
	return client.InOrder(partitions), nil
}

func elect(cmd *cobra.Command, connection *connect.Flags, kind client.Election, partitions []kafka.TopicPartition, say wording) error {
	cluster, err := connection.Connect(cmd.Context())
	if err != nil {
		return err
	}
	defer cluster.Close()
	outcomes, err := cluster.Elect(cmd.Context(), kind, partitions)
	if err != nil {
		return err
	}
	var elected, notNeeded, failed []kafka.TopicPartition
	for _, tp := range client.InOrder(outcomes) {
		switch err := outcomes[tp]; {
		case err == nil:
			elected = append(elected, tp)
		case errors.Is(err, kerr.ElectionNotNeeded):
			notNeeded = append(notNeeded, tp)
		default:
			failed = append(failed, tp)
		}
	}
	out := cmd.OutOrStdout()
	if len(elected) > 0 {
		fmt.Fprintln(out, say.elected, client.Join(elected, ", "))
	}
	if len(notNeeded) > 0 {
		fmt.Fprintln(out, say.notNeeded, client.Join(notNeeded, ", "))
	}
	for _, tp := range failed {
		fmt.Fprintf(out, "%s %s: %s: %v\n", say.failed, tp, java.Exception(outcomes[tp]), outcomes[tp])
	}
	if len(failed) > 0 {
		return fmt.Errorf("%d replica(s) could not be elected", len(failed))
	}
	return nil
}
