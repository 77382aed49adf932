// Package topics is kafka-topics.sh: it creates, lists, describes, grows and deletes topics.
package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/connect"
)

type tool struct {
	cmd        *cobra.Command
	connection *connect.Flags
	cluster    client.Cluster
	out        io.Writer

	topic, topicID, assignment string
	partitions                 int32
	replicationFactor          int16
	configs, deletedConfigs    []string
	ifExists, ifNotExists      bool
	excludeInternal            bool
	withOverrides              bool
}

const pageSizeFlag = "partition-size-limit-per-response"

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "topics",
		Short: "Create, list, describe, grow or delete topics",
		Example: `  klamm topics --bootstrap-server localhost:9092 --create --topic orders --partitions 6 --replication-factor 3
  klamm topics --bootstrap-server localhost:9092 --describe --under-replicated-partitions`,
	}
	t := &tool{cmd: cmd, connection: connect.AdminFlags(cmd)}
	flags := cmd.Flags()
	flags.Bool("create", false, "create a topic")
	flags.Bool("list", false, "list topics")
	flags.Bool("describe", false, "show topics with their partitions")
	flags.Bool("alter", false, "add partitions to topics")
	flags.Bool("delete", false, "delete topics")
	flags.StringVar(&t.topic, "topic", "", "the topic's `name`; except with --create, a regular expression")
	flags.StringVar(&t.topicID, "topic-id", "", "the `id` of the topic to describe")
	flags.Int32Var(&t.partitions, "partitions", -1, "how many partitions the topic is to have; the cluster has a default")
	flags.Int16Var(&t.replicationFactor, "replication-factor", -1, "replicas of each partition; the cluster has a default")
	flags.StringVar(&t.assignment, "replica-assignment", "", "the `brokers` of every partition, as in 1:2,2:3,3:1")
	flags.StringArrayVar(&t.configs, "config", nil, "a setting of the new topic, as `key=value`; may be repeated")
	flags.StringArrayVar(&t.deletedConfigs, "delete-config", nil, "")
	flags.BoolVar(&t.ifExists, "if-exists", false, "succeed if no topic matches")
	flags.BoolVar(&t.ifNotExists, "if-not-exists", false, "succeed if the topic to create exists")
	flags.BoolVar(&t.excludeInternal, "exclude-internal", false, "leave out the brokers' own topics")
	flags.BoolVar(&t.withOverrides, "topics-with-overrides", false, "describe only topics with settings that are not defaults")
	for _, filter := range filters {
		flags.Bool(filter.flag, false, filter.help)
	}
	flags.Int32(pageSizeFlag, 0, "has no effect on a cluster that ZooKeeper coordinates")
	cli.Retire(cmd, "delete-config")
	return cli.Tool(cmd, t.run)
}

func (t *tool) run(cmd *cobra.Command, _ []string) error {
	actions := map[string]func(context.Context) error{
		"create": t.create, "list": t.list, "describe": t.describe, "alter": t.alter, "delete": t.delete,
	}
	chosen := cli.Given(cmd, "create", "list", "describe", "alter", "delete")
	if len(chosen) != 1 {
		return errors.New("Command must include exactly one action: --list, --describe, --create, --alter or --delete")
	}
	if err := t.checkFlags(chosen[0]); err != nil {
		return err
	}
	t.out = cmd.OutOrStdout()
	var err error
	if t.cluster, err = t.connection.Connect(cmd.Context()); err == nil {
		defer t.cluster.Close()
		err = actions[chosen[0]](cmd.Context())
	}
	if err != nil {
		// Scripts look for this line on standard output.
		fmt.Fprintln(t.out, "Error while executing topic command :", err)
		return cli.ErrReported
	}
	return nil
}

// actionsOf lists the flags that belong to some actions only.
var actionsOf = []struct {
	flag    string
	actions []string
}{
	{"config", []string{"create"}},
	{"delete-config", nil},
	{"partitions", []string{"create", "alter"}},
	{"replication-factor", []string{"create"}},
	{"replica-assignment", []string{"create", "alter"}},
	{"if-exists", []string{"alter", "delete", "describe"}},
	{"if-not-exists", []string{"create"}},
	{"exclude-internal", []string{"list", "describe"}},
	{"topic-id", []string{"describe"}},
	{"topics-with-overrides", []string{"describe"}},
}

func (t *tool) checkFlags(action string) error {
	if action == "alter" && len(t.configs)+len(t.deletedConfigs) > 0 {
		return t.pointToConfigsTool()
	}
	checks := []error{t.connection.Check()}
	for _, rule := range actionsOf {
		if !slices.Contains(rule.actions, action) {
			checks = append(checks, cli.Exclude(t.cmd, rule.flag, action))
		}
	}
	for _, filter := range filters {
		checks = append(checks, cli.Exclude(t.cmd, filter.flag, "create", "list", "alter", "delete", "topics-with-overrides"))
	}
	switch action {
	case "create":
		checks = append(checks, cli.Require(t.cmd, "topic"),
			cli.Exclude(t.cmd, "replica-assignment", "partitions", "replication-factor"))
	case "alter":
		checks = append(checks, cli.Require(t.cmd, "topic", "partitions"))
	case "delete":
		checks = append(checks, cli.Require(t.cmd, "topic"))
	}
	if t.cmd.Flags().Changed(pageSizeFlag) {
		cli.Warn(t.cmd, "--%s has no effect on a cluster that ZooKeeper coordinates", pageSizeFlag)
	}
	return cmp.Or(checks...)
}

func (t *tool) pointToConfigsTool() error {
	command := slices.Concat([]string{"kafka-configs.sh"}, t.connection.Arguments(),
		[]string{"--alter", "--topic", cmp.Or(t.topic, "TOPIC")})
	if len(t.configs) > 0 {
		added := slices.Clone(t.configs)
		for i, config := range added {
			if key, value, _ := strings.Cut(config, "="); strings.Contains(value, ",") {
				added[i] = key + "=[" + value + "]"
			}
		}
		command = append(command, "--add-config", strings.Join(added, ","))
	}
	if len(t.deletedConfigs) > 0 {
		command = append(command, "--delete-config", strings.Join(t.deletedConfigs, ","))
	}
	return cli.UseInstead("kafka-topics.sh no longer changes a topic's settings.", command...)
}

// matching returns the cluster with only the topics that --topic and --exclude-internal select.
func (t *tool) matching(ctx context.Context) (client.Layout, error) {
	expression := ".*"
	if t.cmd.Flags().Changed("topic") {
		expression = t.topic
	}
	pattern, err := cli.TopicPattern(expression)
	if err != nil {
		return client.Layout{}, err
	}
	layout, err := t.cluster.Layout(ctx)
	layout.Topics = slices.DeleteFunc(layout.Topics, func(topic client.Topic) bool {
		return t.excludeInternal && topic.Internal || !pattern.MatchString(topic.Name)
	})
	return layout, err
}

// existing is matching for the actions that need a match.
func (t *tool) existing(ctx context.Context) (client.Layout, error) {
	layout, err := t.matching(ctx)
	if err == nil && len(layout.Topics) == 0 && t.cmd.Flags().Changed("topic") && !t.ifExists {
		// "Optional" is in Kafka 3.9's line too.
		err = fmt.Errorf("Topic 'Optional[%s]' does not exist as expected", t.topic)
	}
	return layout, err
}

func (t *tool) list(ctx context.Context) error {
	layout, err := t.matching(ctx)
	if err == nil {
		fmt.Fprintln(t.out, strings.Join(names(layout.Topics), "\n"))
	}
	return err
}

func names(topics []client.Topic) []string {
	all := make([]string, len(topics))
	for i, topic := range topics {
		all[i] = topic.Name
	}
	return all
}
