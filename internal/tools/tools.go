// Package tools lists the operator tools. Each takes the flags of its namesake
// in Kafka 3.9, prints the same lines on standard output, and works on Java
// and Klamm brokers alike.
//
// What tools share is under internal: cli for the command line, props for client
// properties, connect to reach a cluster, client to ask it, consume and produce
// for records, jsonfile for plans, and java for output that is Java's own.
package tools

import (
	"github.com/spf13/cobra"

	"klamm/internal/tools/acls"
	"klamm/internal/tools/cluster"
	"klamm/internal/tools/configs"
	"klamm/internal/tools/consumer"
	"klamm/internal/tools/deleterecords"
	"klamm/internal/tools/dumplog"
	"klamm/internal/tools/election"
	"klamm/internal/tools/groups"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/logdirs"
	"klamm/internal/tools/mirror"
	"klamm/internal/tools/offsets"
	"klamm/internal/tools/perf"
	"klamm/internal/tools/producer"
	"klamm/internal/tools/reassign"
	"klamm/internal/tools/status"
	"klamm/internal/tools/tokens"
	"klamm/internal/tools/topics"
	"klamm/internal/tools/transactions"
	"klamm/internal/tools/verifiable"
	"klamm/internal/tools/verification"
	"klamm/internal/tools/zkshell"
)

// ErrReported is how a tool fails. It has printed why, so only the exit status is left to set.
var ErrReported = cli.ErrReported

// ExitCode is an ErrReported that asks for another exit status than 1.
type ExitCode = cli.ExitCode

// Commands returns every tool as a subcommand.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		status.Command(),
		topics.Command(),
		producer.Command(),
		consumer.Command(),
		configs.Command(),
		acls.Command(),
		deleterecords.Command(),
		groups.Command(),
		transactions.Command(),
		tokens.Command(),
		cluster.Command(),
		cluster.VersionsCommand(),
		verification.Command(),
		logdirs.Command(),
		dumplog.Command(),
		offsets.Command(),
		reassign.Command(),
		reassign.RebalanceCommand(),
		reassign.DrainCommand(),
		election.Command(),
		election.PreferredCommand(),
		perf.ProducerCommand(),
		perf.ConsumerCommand(),
		verifiable.ProducerCommand(),
		verifiable.ConsumerCommand(),
		mirror.Command(),
		zkshell.Command(),
	}
}
