// Package reassign moves replicas between brokers: kafka-reassign-partitions.sh,
// and the rebalance and drain commands that plan and run a whole job.
//
// The tools keep no state of their own. What is moving and what is throttled is
// asked of the cluster each time, so any of them can be interrupted and run
// again. A plan is checked whole before any of it starts.
package reassign

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/connect"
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

// step carries an action out. It has a plan if the action needs the file of one.
type step func(s session, o options, p plan) error

var actions = cli.Actions[step]{
	{
		Name: "generate", Help: "propose a plan that puts topics on the listed brokers", Run: generate,
		Needs: []string{topicsFlag, "broker-list"}, Takes: []string{"disable-rack-aware"},
	},
	{
		Name: "execute", Help: "start the moves of a plan", Run: execute,
		Needs: []string{planFlag}, Takes: []string{"additional", "throttle", dirThrottleFlag, "timeout", "wait", "preserve-throttles"},
	},
	{
		Name: "verify", Help: "report on a plan, and clear its throttles if it is done", Run: verify,
		Needs: []string{planFlag}, Takes: []string{"preserve-throttles"},
	},
	{
		Name: "cancel", Help: "cancel the moves of a plan", Run: cancel,
		Needs: []string{planFlag}, Takes: []string{"preserve-throttles", "timeout"},
	},
	{Name: "list", Help: "list the moves under way", Run: list},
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
	connection := connect.AdminFlags(cmd)
	var o options
	flags := cmd.Flags()
	actions.AddFlags(cmd)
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
		err = perform(a, cmd, connection, o)
		// Scripts look for Kafka's failures on standard output. That of
		// --generate goes to a file, where nobody would see them.
		if err != nil && !errors.Is(err, cli.ErrReported) && a.Name != "generate" {
			fmt.Fprintln(cmd.OutOrStdout(), "Error:", err)
			return cli.ErrReported
		}
		return err
	})
}

func perform(a cli.Action[step], cmd *cobra.Command, connection *connect.Flags, o options) (err error) {
	var p plan
	if slices.Contains(a.Needs, planFlag) {
		if p, err = readPlan(cmd, o.planFile); err != nil {
			return err
		}
	}
	return connected(cmd, connection, func(s session) error { return a.Run(s, o, p) })
}

func chooseAction(cmd *cobra.Command) (a cli.Action[step], err error) {
	chosen := actions.Given(cmd)
	if len(chosen) != 1 {
		return a, errors.New("Command must include exactly one action: --generate, --execute, --verify, --cancel, --list")
	}
	a = chosen[0]
	for _, flag := range actions.Foreign(a) {
		err = cmp.Or(err, cli.Exclude(cmd, flag, a.Name))
	}
	return a, cmp.Or(err, cli.Require(cmd, a.Needs...))
}
