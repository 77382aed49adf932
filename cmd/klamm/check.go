package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"klamm/config"
	"klamm/internal/tools"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/logstore"
)

func checkCommand() *cobra.Command {
	var overrides []string
	command := &cobra.Command{
		Use:   "check FILE",
		Short: "List the problems in a server.properties and its log directories",
		Long: `List the problems in a server.properties and its log directories.

It reads every batch and index, and changes nothing. Each problem is a line that
starts with "error:" or "warning:", and the exit status is 1 if there is an error.
Beside a running broker, a file that is being written may show as a warning.`,
		Example: "  klamm check config/server.properties",
		Args:    oneFile,
		RunE: func(command *cobra.Command, args []string) error {
			report := checkReport{out: command.OutOrStdout()}
			if report.check(command.Context(), args[0], overrides); report.errors > 0 {
				return tools.ErrReported
			}
			return nil
		},
	}
	command.Flags().StringArrayVar(&overrides, "override", nil, overrideHelp)
	return command
}

type checkReport struct {
	out              io.Writer
	errors, warnings int
}

func (r *checkReport) add(harmless bool, problem string) {
	kind, count := "error", &r.errors
	if harmless {
		kind, count = "warning", &r.warnings
	}
	*count++
	_, _ = fmt.Fprintf(r.out, "%s: %s\n", kind, problem)
}

func (r *checkReport) check(ctx context.Context, file string, overrides []string) {
	settings, warnings, err := config.Load(file, overrides)
	for _, warning := range warnings {
		r.add(true, warning.String())
	}
	checked := "the settings; the log directories are checked once those are sound"
	if err != nil {
		for mistake := range strings.SplitSeq(err.Error(), "\n") {
			r.add(false, mistake)
		}
	} else {
		checked = r.checkDisks(ctx, settings)
	}
	_, _ = fmt.Fprintf(r.out, "Errors: %d. Warnings: %d. Checked %s.\n", r.errors, r.warnings, checked)
}

// checkDisks returns what it looked at.
func (r *checkReport) checkDisks(ctx context.Context, settings *config.Broker) string {
	found := logstore.Inspect(ctx, vfs.OS{}, settings.LogDirs)
	if owner := found.Identity.BrokerID; owner != kafka.NoBroker && settings.ID != kafka.NoBroker && owner != settings.ID {
		r.add(false, fmt.Sprintf("broker.id is %d, but the log directories belong to broker %d", settings.ID, owner))
	}
	for _, problem := range found.Problems {
		r.add(problem.Harmless, problem.String())
	}
	return fmt.Sprintf("the settings, and %d logs with %d segments and %d bytes", found.Logs, found.Segments, found.Bytes)
}
