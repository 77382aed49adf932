// Package groups is kafka-consumer-groups.sh: it lists, describes and deletes
// consumer groups, and moves or deletes their offsets. It works out every new
// offset before it commits the first, and any failure gives status 1.
package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/connect"
)

type tool struct {
	cmd        *cobra.Command
	connection *connect.Flags
	cluster    client.Cluster

	groups, topicFlags []string
	states, types      string
	topics             []topicChoice
	target             target
	failed             bool // An error has been printed, and the work goes on.
}

type (
	step   func(*tool, context.Context) error
	action = cli.Action[step]
)

var actions = cli.Actions[step]{
	{
		Name: "list", Help: "list the groups", Run: (*tool).list,
		Takes: []string{"state", "type"},
	},
	{
		Name: "describe", Help: "show a group's offsets and lag, or its --members or --state", Run: (*tool).describe,
		Takes: []string{"group", "all-groups", "offsets", "members", "state", "verbose"},
	},
	{
		Name: "delete", Help: "delete groups that have no members", Run: (*tool).deleteGroups,
		Takes: []string{"group", "all-groups"},
	},
	{
		Name: "reset-offsets", Help: "move the offsets of groups that have no members", Run: (*tool).reset,
		Takes: append([]string{"group", "all-groups", "topic", "all-topics", "dry-run", "execute", "export"}, targetFlags...),
	},
	{
		Name: "delete-offsets", Help: "delete a group's offsets for topics that it does not subscribe to", Run: (*tool).deleteOffsets,
		Takes: []string{"group", "topic"},
	},
}

// unfiltered is the value of --state or --type when none is given.
const unfiltered = "any"

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consumer-groups",
		Short: "List, describe and delete consumer groups, and reset their offsets",
		Example: `  klamm consumer-groups --bootstrap-server localhost:9092 --describe --group billing
  klamm consumer-groups --bootstrap-server localhost:9092 --reset-offsets --group billing --topic orders --to-earliest --execute`,
		Args: cobra.ArbitraryArgs,
	}
	t := &tool{cmd: cmd, connection: connect.AdminFlags(cmd)}
	flags := cmd.Flags()
	actions.AddFlags(cmd)
	for name, usage := range map[string]string{
		"all-groups": "take every group",
		"all-topics": "reset every partition that the group has an offset for",
		"offsets":    "describe offsets and lag, which is the default",
		"members":    "describe the members",
		"verbose":    "with --members, show each one's partitions",
		"dry-run":    "only show the new offsets, which is the default",
		"execute":    "commit the new offsets",
		"export":     "print the new offsets as CSV, for --from-file",
	} {
		flags.Bool(name, false, usage)
	}
	flags.StringArrayVar(&t.groups, "group", nil, "a group's `name`; can be repeated")
	flags.StringArrayVar(&t.topicFlags, "topic", nil, "a `topic`, or some partitions as topic:0,1,2; can be repeated")
	flags.StringVar(&t.states, "state", "", "describe the group's state; or list states, and only groups in these `states`")
	flags.StringVar(&t.types, "type", "", "list types, and only groups of these `types`")
	flags.Lookup("state").NoOptDefVal, flags.Lookup("type").NoOptDefVal = unfiltered, unfiltered
	flags.Uint32("timeout", 0, "how long to wait for each answer, in `ms`")
	t.target.addFlags(flags)
	return cli.Tool(cmd, t.run)
}

func (t *tool) run(cmd *cobra.Command, args []string) error {
	if err := cmp.Or(t.connection.Check(), t.takeFilters(args)); err != nil {
		return err
	}
	chosen, err := t.chooseAction()
	if err != nil {
		return err
	}
	if err := t.checkFlags(chosen); err != nil {
		return err
	}
	p, err := t.connection.Properties()
	if err != nil {
		return err
	}
	p.FromFlags(cmd, map[string]string{"timeout": "default.api.timeout.ms"})
	if t.cluster, err = t.connection.ConnectWith(cmd.Context(), p); err != nil {
		return err
	}
	defer t.cluster.Close()
	if err = chosen.Run(t, cmd.Context()); err == nil && t.failed {
		return cli.ErrReported
	}
	return err
}

func (t *tool) given(flag string) bool { return t.cmd.Flags().Changed(flag) }

// takeFilters gives --state and --type the words after them. A flag whose
// value is optional leaves such a word among the arguments.
func (t *tool) takeFilters(args []string) error {
	for _, word := range args {
		_, notTypes := parseFilter("types", word, groupTypes)
		flag := "state"
		if t.types == unfiltered && (notTypes == nil || t.states != unfiltered) {
			flag = "type"
		} else if t.states != unfiltered {
			return fmt.Errorf("unexpected argument %q; repeat --group or --topic to give several", word)
		}
		if err := t.cmd.Flags().Set(flag, word); err != nil {
			return err
		}
	}
	return nil
}

func (t *tool) chooseAction() (action, error) {
	chosen := actions.Given(t.cmd)
	views := cli.Given(t.cmd, "state", "members", "offsets")
	switch {
	case len(chosen) == 1:
		return chosen[0], nil
	case len(chosen) > 0 || len(views) == 0:
		return action{}, errors.New("Command must include exactly one action: --list, --describe, --delete, --reset-offsets, --delete-offsets")
	case views[0] == "state" && len(views) == 1 && !t.given("group") && !t.given("all-groups"):
		return action{}, t.connection.UseInstead("--state needs --list or --describe.", nil, "--list")
	}
	return action{}, t.useDescribe(views[0])
}

func (t *tool) useDescribe(view string) error {
	words := []string{"--describe"}
	if !t.given("group") && !t.given("all-groups") {
		words = append(words, "--all-groups")
	}
	return t.connection.UseInstead("--"+view+" needs --describe.", []string{"list"}, words...)
}

func (t *tool) checkFlags(chosen action) (err error) {
	if chosen.Name == "list" && t.given("members") {
		return t.useDescribe("members")
	}
	err = cmp.Or(cli.Exclude(t.cmd, chosen.Name, actions.Foreign(chosen)...),
		cli.Exclude(t.cmd, "group", "all-groups"), cli.Exclude(t.cmd, "topic", "all-topics"),
		cli.Exclude(t.cmd, "dry-run", "execute"), cli.Exclude(t.cmd, "members", "offsets", "state"), cli.Exclude(t.cmd, "offsets", "state"))
	if err != nil {
		return err
	}
	t.groups = cli.Distinct(t.groups)
	if t.topics, err = parseTopics(t.topicFlags); err != nil {
		return err
	}
	switch {
	case chosen.Name == "list":
		return nil
	case chosen.Name == "delete-offsets" && (len(t.groups) != 1 || len(t.topics) == 0):
		return errors.New("--delete-offsets takes one --group, and at least one --topic")
	case len(t.groups) == 0 && !t.given("all-groups"):
		return fmt.Errorf("--%s needs --group or --all-groups", chosen.Name)
	case t.given("state") && t.states != unfiltered:
		return errors.New("--describe takes no value for --state; --list does")
	case chosen.Name == "reset-offsets":
		return t.checkResetFlags()
	}
	return nil
}

// notices is where Kafka prints errors, on standard output, unless they would land in an exported file.
func (t *tool) notices() io.Writer {
	if t.given("export") {
		return t.cmd.ErrOrStderr()
	}
	return t.cmd.OutOrStdout()
}

func (t *tool) fail(format string, args ...any) {
	t.failed = true
	fmt.Fprintf(t.notices(), "\nError: %s\n", fmt.Sprintf(format, args...))
}

func (t *tool) printTable(widths []int, rows cli.Table) {
	fmt.Fprint(t.cmd.OutOrStdout(), rows.Format(widths, " ", "\n"))
}
