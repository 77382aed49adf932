// Package reassign moves replicas between brokers: kafka-reassign-partitions.sh,
// and the rebalance and drain commands that plan and run a whole job.
//
// The tools keep no state of their own. What is moving and what is throttled is
// asked of the cluster each time, so any of them can be interrupted and run
// again. A plan is checked whole before any of it starts.
package reassign

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
)

const (
	planFlag        = "reassignment-json-file"
	topicsFlag      = "topics-to-move-json-file"
	dirThrottleFlag = "replica-alter-log-dirs-throttle"
)

type options struct {
	planFile, topicsFile, brokerList  string
	additional, preserve, ignoreRacks bool
	wait                              bool
	throttle, dirThrottle             int64
	timeoutMillis                     int64
}

func (o options) timeout() time.Duration { return time.Duration(o.timeoutMillis) * time.Millisecond }

// action is one of the things that the tool can be told to do.
type action struct {
	name, help         string
	required, optional []string
	run                func(s session, o options, p plan) error
}

var actions = []action{
	{"generate", "propose a plan that puts topics on the listed brokers", []string{topicsFlag, "broker-list"}, []string{"disable-rack-aware"}, generate},
	{"execute", "start the moves of a plan", []string{planFlag}, []string{"additional", "throttle", dirThrottleFlag, "timeout", "wait", "preserve-throttles"}, execute},
	{"verify", "report on a plan, and clear its throttles if it is done", []string{planFlag}, []string{"preserve-throttles"}, verify},
	{"cancel", "cancel the moves of a plan", []string{planFlag}, []string{"preserve-throttles", "timeout"}, cancel},
	{"list", "list the moves under way", nil, nil, list},
}

// Command returns kafka-reassign-partitions.sh.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reassign-partitions",
		Short: "Move partitions between brokers and disks, by a JSON plan",
		Long: "Move partitions between brokers and disks. A plan looks like\n\n" +
			`  {"version": 1, "partitions": [{"topic": "orders", "partition": 0, "replicas": [1, 2]}]}` +
			"\n\nAn entry may also have \"log_dirs\": an absolute path or \"any\" for each replica.",
		Example: `  klamm reassign-partitions --bootstrap-server localhost:9092 --list
  klamm reassign-partitions --bootstrap-server localhost:9092 --execute --reassignment-json-file plan.json --throttle 50000000`,
	}
	connection := client.AdminFlags(cmd)
	var o options
	flags := cmd.Flags()
	for _, a := range actions {
		flags.Bool(a.name, false, a.help)
	}
	flags.StringVar(&o.planFile, planFlag, "", "the `file` with the plan")
	flags.StringVar(&o.topicsFile, topicsFlag, "", "a `file` like "+`{"topics": [{"topic": "orders"}]}`)
	flags.StringVar(&o.brokerList, "broker-list", "", "the `ids` of the brokers to use, such as 0,1,2")
	flags.BoolVar(&o.ignoreRacks, "disable-rack-aware", false, "plan as if no broker had a rack")
	flags.BoolVar(&o.additional, "additional", false, "execute although moves are under way; also changes their throttle")
	flags.BoolVar(&o.preserve, "preserve-throttles", false, "leave the throttles set")
	flags.BoolVar(&o.wait, "wait", false, "show progress until the moves end, then restore preferred leaders and clear the throttles")
	flags.Int64Var(&o.throttle, "throttle", noThrottle, "limit each broker's copying between brokers to this many `bytes` a second")
	flags.Int64Var(&o.dirThrottle, dirThrottleFlag, noThrottle, "limit each broker's copying between disks to this many `bytes` a second")
	flags.Int64Var(&o.timeoutMillis, "timeout", 10_000, "`milliseconds` to wait for a move between disks to start")

	return cli.Tool(cmd, func(cmd *cobra.Command, _ []string) error {
		a, err := chooseAction(cmd)
		if err = errors.Join(connection.Check(), err, checkRate(o.throttle), checkRate(o.dirThrottle)); err != nil {
			return err
		}
		err = a.start(cmd, connection, o)
		// Scripts look for Kafka's failures on standard output. That of
		// --generate goes to a file, where nobody would see them.
		if err != nil && !errors.Is(err, cli.ErrReported) && a.name != "generate" {
			fmt.Fprintln(cmd.OutOrStdout(), "Error:", err)
			return cli.ErrReported
		}
		return err
	})
}

func (a action) start(cmd *cobra.Command, connection *client.Flags, o options) (err error) {
	var p plan
	if slices.Contains(a.required, planFlag) {
		if p, err = readPlan(cmd, o.planFile); err != nil {
			return err
		}
	}
	return connected(cmd, connection, func(s session) error { return a.run(s, o, p) })
}

func chooseAction(cmd *cobra.Command) (action, error) {
	chosen := slices.DeleteFunc(slices.Clone(actions), func(a action) bool { return !cmd.Flags().Changed(a.name) })
	if len(chosen) != 1 {
		return action{}, errors.New("Command must include exactly one action: --generate, --execute, --verify, --cancel, --list")
	}
	a := chosen[0]
	for _, other := range actions {
		for _, flag := range slices.Concat(other.required, other.optional) {
			if !slices.Contains(a.required, flag) && !slices.Contains(a.optional, flag) {
				if err := cli.Exclude(cmd, flag, a.name); err != nil {
					return a, err
				}
			}
		}
	}
	return a, cli.Require(cmd, a.required...)
}
