// Klamm is a Kafka broker for clusters that ZooKeeper coordinates. This one
// binary is the broker, a cluster for development, and the operator's tools.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"klamm/internal/tools"
)

func main() {
	if err := rootCommand().Execute(); err != nil {
		if !errors.Is(err, tools.ErrReported) {
			fmt.Fprintln(os.Stderr, "Error:", err)
		}
		os.Exit(1)
	}
}

// untilInterrupted returns a context that the first signal ends, for an orderly
// stop. A second signal ends the process.
func untilInterrupted(command *cobra.Command) context.Context {
	ctx, restoreSignals := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restoreSignals)
	return ctx
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "klamm",
		Short:         "A Kafka broker for clusters that ZooKeeper coordinates",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		root.Version = build.Main.Version
	}
	root.AddCommand(serverCommand(), devCommand(), checkCommand())
	root.AddCommand(tools.Commands()...)
	return root
}
