// Klamm is a Kafka broker for clusters that ZooKeeper coordinates. This one
// binary is the broker, a cluster for development, and the operator's tools.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"klamm/internal/tools"
)

func main() {
	if err := rootCommand().Execute(); err != nil {
		if !errors.Is(err, tools.ErrReported) {
			fmt.Fprintln(os.Stderr, "Error:", err)
		}
		code, _ := errors.AsType[tools.ExitCode](err)
		os.Exit(max(int(code), 1))
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "klamm",
		Short:         "A Kafka broker for clusters that ZooKeeper coordinates",
		Example:       "  klamm dev\n  klamm server server.properties\n  klamm topics --bootstrap-server localhost:9092 --list",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		root.Version = build.Main.Version
	}
	root.AddCommand(serverCommand(), devCommand(), checkCommand())
	root.AddCommand(tools.Commands()...)
	addCompletion(root)
	shareVersion(root)
	return root
}

func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Example = "  klamm completion bash > /etc/bash_completion.d/klamm"
	for _, shell := range completion.Commands() {
		shell.Example = fmt.Sprintf("  klamm completion %[1]s > klamm-completion.%[1]s", shell.Name())
	}
}

// shareVersion has every command answer --version with the bare version, as Kafka's tools do.
func shareVersion(command *cobra.Command) {
	if command.Flags().Lookup("version") == nil {
		command.Version = command.Root().Version
		command.Flags().Bool("version", false, "print Klamm's version")
		command.SetVersionTemplate("{{.Version}}\n")
	}
	for _, child := range command.Commands() {
		shareVersion(child)
	}
}
