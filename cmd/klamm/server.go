package main

import (
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"klamm/broker"
	"klamm/config"
	"klamm/internal/interrupt"
)

const overrideHelp = "a setting as `key=value`; may be repeated"

// heapGrowthPercent is half of Go's default. Requests make so little garbage that
// collecting it twice as often costs under 1% of the CPU.
const heapGrowthPercent = 50

// settingsFlags are what can be laid over a server.properties.
type settingsFlags struct {
	overrides      []string
	useEnvironment bool
}

func (f *settingsFlags) addTo(command *cobra.Command) {
	command.Flags().StringArrayVar(&f.overrides, "override", nil, overrideHelp)
	command.Flags().BoolVar(&f.useEnvironment, "env", false, "also take settings from KAFKA_* variables, as Kafka's images do")
}

func (f *settingsFlags) load(file string) (*config.Broker, []config.Warning, error) {
	if f.useEnvironment {
		return config.LoadWithEnvironment(file, os.Environ(), f.overrides)
	}
	return config.Load(file, f.overrides)
}

func oneFile(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("want one properties file, as in `%s server.properties`, but got %q", command.CommandPath(), args)
	}
	return nil
}

func serverCommand() *cobra.Command {
	var source settingsFlags
	command := &cobra.Command{
		Use:   "server FILE",
		Short: "Run a broker from Kafka's server.properties",
		Long: `Run a broker from Kafka's server.properties, until it is interrupted.

On SIGTERM or Ctrl-C it hands its leaderships over and closes its logs. Its own
log goes to standard output.`,
		Example: "  klamm server config/server.properties --override broker.id=2\n  KAFKA_BROKER_ID=2 klamm server config/server.properties --env",
		Args:    oneFile,
		RunE: func(command *cobra.Command, args []string) error {
			settings, warnings, err := source.load(args[0])
			if err != nil {
				for _, warning := range warnings {
					command.PrintErrln("Warning:", warning)
				}
				return err
			}
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(heapGrowthPercent)
			}
			ctx, restoreSignals := interrupt.Context(command.Context())
			defer restoreSignals()
			return broker.Run(ctx, broker.Options{Config: settings, Warnings: warnings, Log: command.OutOrStdout()})
		},
	}
	source.addTo(command)
	return command
}
