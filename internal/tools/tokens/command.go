// Package tokens is kafka-delegation-tokens.sh. A delegation token lets its holder
// log in as its owner for a while, by SCRAM, without the owner's own secret.
package tokens

import (
	"cmp"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"klamm/internal/acl"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/connect"
)

type tool struct {
	cmd        *cobra.Command
	connection *connect.Flags
	cluster    client.Cluster

	owners, renewers                 []string
	encodedHMAC                      string
	hmac                             []byte
	lifetime, renewal, remainingLife int64
}

type step func(*tool) error

var actions = cli.Actions[step]{
	{
		Name: "create", Help: "issue a token", Run: (*tool).create,
		Needs: []string{"max-life-time-period"}, Takes: []string{"owner-principal", "renewer-principal"},
	},
	{
		Name: "renew", Help: "put off a token's expiry", Run: (*tool).renew,
		Needs: []string{"hmac", "renew-time-period"},
	},
	{
		Name: "expire", Help: "end a token", Run: (*tool).expire,
		Needs: []string{"hmac", "expiry-time-period"},
	},
	{
		Name: "describe", Help: "list the tokens that you may see", Run: (*tool).describe,
		Takes: []string{"owner-principal"},
	},
}

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delegation-tokens",
		Short:   "Create, renew, expire and list delegation tokens",
		Example: "  klamm delegation-tokens --bootstrap-server localhost:9092 --describe",
	}
	t := &tool{cmd: cmd, connection: connect.AdminFlags(cmd)}
	flags := cmd.Flags()
	actions.AddFlags(cmd)
	flags.StringArrayVar(&t.owners, "owner-principal", nil, "create a token for this `User:name`, or list theirs")
	flags.StringArrayVar(&t.renewers, "renewer-principal", nil, "let this `User:name` renew the token too; may be repeated")
	flags.StringVar(&t.encodedHMAC, "hmac", "", "the token's HMAC, in `base64`")
	flags.Int64Var(&t.lifetime, "max-life-time-period", -1, "the token's whole life in `ms`; -1 is the longest that the broker allows")
	flags.Int64Var(&t.renewal, "renew-time-period", -1, "the `ms` from now until it expires; -1 is the broker's period")
	flags.Int64Var(&t.remainingLife, "expiry-time-period", -1, "the `ms` from now until it expires; -1 ends it at once")
	return cli.Tool(cmd, t.run)
}

func (t *tool) run(cmd *cobra.Command, _ []string) error {
	chosen := actions.Given(cmd)
	if len(chosen) != 1 {
		return errors.New("Command must include exactly one action: --create, --renew, --expire or --describe")
	}
	err := t.checkFlags(chosen[0])
	if err == nil {
		t.cluster, err = t.connection.Connect(cmd.Context())
	}
	if err != nil {
		return err
	}
	defer t.cluster.Close()
	return chosen[0].Run(t)
}

func (t *tool) checkFlags(chosen cli.Action[step]) (err error) {
	if err := cmp.Or(cli.Require(t.cmd, chosen.Needs...), cli.Exclude(t.cmd, chosen.Name, actions.Foreign(chosen)...)); err != nil {
		return err
	}
	if t.hmac, err = base64.StdEncoding.DecodeString(strings.TrimSpace(t.encodedHMAC)); err != nil {
		return errors.New("--hmac must be in base64, as --describe prints it")
	}
	if chosen.Name == "create" && len(t.owners) > 1 {
		return errors.New("a token has one --owner-principal")
	}
	for _, principal := range slices.Concat(t.owners, t.renewers) {
		err = cmp.Or(err, acl.CheckPrincipal(principal))
	}
	return err
}
