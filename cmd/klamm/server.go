package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"klamm/broker"
	"klamm/config"
)

const overrideHelp = "a setting as `key=value`; may be repeated"

func oneFile(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("want one properties file, as in `%s server.properties`, but got %q", command.CommandPath(), args)
	}
	return nil
}

func serverCommand() *cobra.Command {
	var overrides []string
	command := &cobra.Command{
		Use:   "server FILE",
		Short: "Run a broker from Kafka's server.properties",
		Long: `Run a broker from Kafka's server.properties, until it is interrupted.

On SIGTERM or Ctrl-C it hands its leaderships over and closes its logs. Its own
log goes to standard output.`,
		Example: "  klamm server config/server.properties --override broker.id=2",
		Args:    oneFile,
		RunE: func(command *cobra.Command, args []string) error {
			settings, warnings, err := config.Load(args[0], overrides)
			if err != nil {
				for _, warning := range warnings {
					command.PrintErrln("Warning:", warning)
				}
				return err
			}
			return broker.Run(untilInterrupted(command), broker.Options{Config: settings, Warnings: warnings, Log: command.OutOrStdout()})
		},
	}
	command.Flags().StringArrayVar(&overrides, "override", nil, overrideHelp)
	return command
}
