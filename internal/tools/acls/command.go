// Package acls is kafka-acls.sh: it lists, adds and removes ACLs through a broker.
package acls

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/connect"
)

type tool struct {
	cmd        *cobra.Command
	connection *connect.Flags
	cluster    client.Cluster

	add, remove, list, force                  bool
	onCluster, producer, consumer, idempotent bool
	patternType                               string
}

// direct are the flags with which Kafka's tool goes to ZooKeeper, past the brokers.
var direct = []string{"authorizer", "authorizer-properties", "zk-tls-config-file"}

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "acls",
		Short: "List, add or remove ACLs",
		Example: `  klamm acls --bootstrap-server localhost:9092 --list
  klamm acls --bootstrap-server localhost:9092 --add --allow-principal User:alice --producer --topic orders
  klamm acls --bootstrap-server localhost:9092 --add --allow-principal User:bob --consumer --topic orders --group billing`,
	}
	t := &tool{cmd: cmd, connection: connect.AdminFlags(cmd)}
	flags := cmd.Flags()
	flags.BoolVar(&t.add, "add", false, "add ACLs")
	flags.BoolVar(&t.remove, "remove", false, "remove the ACLs that are named, or without a principal all of a resource's")
	flags.BoolVar(&t.list, "list", false, "list the ACLs of the resources, or all")
	flags.BoolVar(&t.force, "force", false, "do not ask before removing")
	for _, resource := range resourceFlags {
		flags.StringArray(resource.name, nil, resource.usage)
	}
	flags.BoolVar(&t.onCluster, "cluster", false, "the cluster as a whole")
	flags.StringVar(&t.patternType, "resource-pattern-type", "literal",
		"the `kind` of name: literal or prefixed; to list or remove also any, or match for all that cover the name")
	flags.StringArray("operation", []string{"All"}, "an `operation`, such as Read, Write, Create, Delete, Alter, Describe or ClusterAction")
	flags.StringArray("allow-principal", nil, "a `principal` to allow, such as User:alice or User:*")
	flags.StringArray("deny-principal", nil, "a `principal` to deny")
	flags.StringArray("allow-host", []string{"*"}, "an IP `address` from which they are allowed")
	flags.StringArray("deny-host", []string{"*"}, "an IP `address` from which they are denied")
	flags.StringArray("principal", nil, "with --list, only this `principal`'s ACLs")
	flags.BoolVar(&t.producer, "producer", false, "what a producer needs on --topic and --transactional-id")
	flags.BoolVar(&t.idempotent, "idempotent", false, "with --producer, also IdempotentWrite on the cluster")
	flags.BoolVar(&t.consumer, "consumer", false, "what a consumer needs on --topic and --group")
	cli.Retire(cmd, direct...)
	return cli.Tool(cmd, t.run)
}

func (t *tool) run(cmd *cobra.Command, _ []string) error {
	if err := t.checkFlags(); err != nil {
		return err
	}
	targets, err := t.targets()
	if err != nil {
		return err
	}
	if t.cluster, err = t.connection.Connect(cmd.Context()); err != nil {
		return err
	}
	defer t.cluster.Close()
	if t.list {
		return t.show(cmd.Context(), targets)
	} else if t.add {
		return t.create(cmd.Context(), targets)
	}
	return t.delete(cmd.Context(), targets)
}

func (t *tool) given(names ...string) bool { return len(cli.Given(t.cmd, names...)) > 0 }

func (t *tool) checkFlags() error {
	switch {
	case t.given(direct...):
		return t.connection.UseInstead("This tool talks to a broker, not to ZooKeeper; name a super user in --command-config if need be.", direct)
	case len(cli.Given(t.cmd, "add", "remove", "list")) != 1:
		return errors.New("Command must include exactly one action: --list, --add, --remove")
	case t.given("principal") && !t.list:
		return errors.New("--principal goes only with --list; --allow-principal and --deny-principal add and remove")
	case t.producer && !t.given("topic"):
		return errors.New("--producer needs a --topic")
	case t.idempotent && !t.producer:
		return errors.New("--idempotent goes only with --producer")
	case t.consumer && (!t.given("topic") || !t.given("group")):
		return errors.New("--consumer needs a --topic and a --group")
	case t.consumer && !t.producer && t.given("cluster", "transactional-id"):
		return errors.New("--consumer alone takes no --cluster and no --transactional-id")
	// Kafka's tool passes over these, and --remove then takes every ACL of the resource.
	case t.given("allow-host") && !t.given("allow-principal"), t.given("deny-host") && !t.given("deny-principal"):
		return errors.New("--allow-host needs an --allow-principal, and --deny-host a --deny-principal")
	case !t.list && (t.add || t.given("operation", "producer", "consumer")) && !t.given("allow-principal", "deny-principal"):
		return errors.New("Name an --allow-principal or a --deny-principal")
	}
	return cmp.Or(
		t.connection.Check(),
		cli.Exclude(t.cmd, "list", "producer", "consumer", "allow-principal", "deny-principal"),
		cli.Exclude(t.cmd, "producer", "operation", "deny-principal"),
		cli.Exclude(t.cmd, "consumer", "operation", "deny-principal"))
}
