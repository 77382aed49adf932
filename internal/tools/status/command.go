// Package status is klamm status, which says whether a cluster is healthy and
// what to do if it is not. Kafka has no such tool.
package status

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"klamm/internal/health"
	"klamm/internal/health/observe"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/connect"
)

// exitCodes leave 1 to a failure of the tool itself, as in every other.
var exitCodes = map[health.Level]cli.ExitCode{health.Degraded: 2, health.Failing: 3}

// Command returns klamm status.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say whether a cluster is healthy, and what to do if not",
		Long: `Say whether a cluster is healthy, with the cause and the next step for each problem.

It checks the controller, the brokers, each partition's leader and ISR, and the
disks, on Java and Klamm brokers alike. The exit code is 0 if the cluster is
healthy, 2 if it is degraded, 3 if it is failing, and 1 if it cannot be checked.`,
		Example: "  klamm status --bootstrap-server localhost:9092\n  klamm status --bootstrap-server localhost:9092 --json",
	}
	connection := connect.AdminFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print the report as JSON")
	return cli.Tool(cmd, func(cmd *cobra.Command, _ []string) error {
		cluster, err := connection.Connect(cmd.Context())
		if err != nil {
			return err
		}
		defer cluster.Close()
		view, unchecked, err := observe.Cluster(cmd.Context(), cluster.Client)
		if err != nil {
			return err
		}
		for _, err := range unchecked {
			cli.Warn(cmd, "could not check %v", err)
		}
		report := health.Check(view)
		if !*asJSON {
			describe(cmd.OutOrStdout(), report)
		} else if err := json.NewEncoder(cmd.OutOrStdout()).Encode(report); err != nil {
			return err
		}
		if code, unhealthy := exitCodes[report.Level]; unhealthy {
			return code
		}
		return nil
	})
}

func describe(out io.Writer, report health.Report) {
	fmt.Fprintln(out, report.Verdict)
	for _, problem := range report.Problems {
		fmt.Fprintf(out, "\n[%s] %s\n", problem.Level, problem.Summary)
		if named := problem.Partitions; len(named) > 0 {
			more := ""
			if rest := problem.PartitionCount - len(named); rest > 0 {
				more = fmt.Sprintf(" and %d more", rest)
			}
			fmt.Fprintf(out, "  Partitions: %s%s\n", strings.Join(named, ", "), more)
		}
		fmt.Fprintf(out, "  Cause:      %s\n  Next step:  %s\n", problem.Cause, problem.NextStep)
	}
}
