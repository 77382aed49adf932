// Package tokens is kafka-delegation-tokens.sh.
package tokens

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/acl"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
)

type tool struct {
	cmd        *cobra.Command
	connection *client.Flags
	cluster    client.Cluster

	owners, renewers                 []string
	encodedHMAC                      string
	hmac                             []byte
	lifetime, renewal, remainingLife int64
}

// action is one of the tool's four, with the flags that it must and may have.
type action struct {
	flag, help   string
	needs, takes []string
	run          func(*tool) error
}

var actions = []action{
	{"create", "issue a token", []string{"max-life-time-period"}, []string{"owner-principal", "renewer-principal"}, (*tool).create},
	{"renew", "put off a token's expiry", []string{"hmac", "renew-time-period"}, nil, (*tool).renew},
	{"expire", "end a token", []string{"hmac", "expiry-time-period"}, nil, (*tool).expire},
	{"describe", "list the tokens that you may see", nil, []string{"owner-principal"}, (*tool).describe},
}

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delegation-tokens",
		Short:   "Create, renew, expire and list delegation tokens",
		Example: "  klamm delegation-tokens --bootstrap-server localhost:9092 --describe",
	}
	t := &tool{cmd: cmd, connection: client.AdminFlags(cmd)}
	flags := cmd.Flags()
	for _, a := range actions {
		flags.Bool(a.flag, false, a.help)
	}
	flags.StringArrayVar(&t.owners, "owner-principal", nil, "create a token for this `User:name`, or list theirs")
	flags.StringArrayVar(&t.renewers, "renewer-principal", nil, "let this `User:name` renew the token too; may be repeated")
	flags.StringVar(&t.encodedHMAC, "hmac", "", "the token's HMAC, in `base64`")
	flags.Int64Var(&t.lifetime, "max-life-time-period", -1, "the token's whole life in `ms`; -1 is the longest that the broker allows")
	flags.Int64Var(&t.renewal, "renew-time-period", -1, "the `ms` from now until it expires; -1 is the broker's period")
	flags.Int64Var(&t.remainingLife, "expiry-time-period", -1, "the `ms` from now until it expires; -1 ends it at once")
	return cli.Tool(cmd, t.run)
}

func (t *tool) run(cmd *cobra.Command, _ []string) error {
	chosen := slices.DeleteFunc(slices.Clone(actions), func(a action) bool { return !cmd.Flags().Changed(a.flag) })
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
	return chosen[0].run(t)
}

func (t *tool) checkFlags(chosen action) (err error) {
	var foreign []string
	for _, a := range actions {
		foreign = slices.Concat(foreign, a.needs, a.takes)
	}
	foreign = slices.DeleteFunc(foreign, func(flag string) bool { return slices.Contains(slices.Concat(chosen.needs, chosen.takes), flag) })
	if err := cmp.Or(cli.Require(t.cmd, chosen.needs...), cli.Exclude(t.cmd, chosen.flag, foreign...)); err != nil {
		return err
	}
	if t.hmac, err = base64.StdEncoding.DecodeString(strings.TrimSpace(t.encodedHMAC)); err != nil {
		return errors.New("--hmac must be in base64, as --describe prints it")
	}
	if chosen.flag == "create" && len(t.owners) > 1 {
		return errors.New("a token has one --owner-principal")
	}
	for _, principal := range slices.Concat(t.owners, t.renewers) {
		err = cmp.Or(err, acl.CheckPrincipal(principal))
	}
	return err
}

func split(principal string) (kind, name string) {
	kind, name, _ = strings.Cut(strings.TrimSpace(principal), ":")
	return kind, name
}

func (t *tool) say(format string, args ...any) {
	fmt.Fprintf(t.cmd.OutOrStdout(), format+"\n", args...)
}

func listed(items []string) string { return "[" + strings.Join(items, ", ") + "]" }

func date(millis int64) string { return time.UnixMilli(millis).Format("2006-01-02T15:04") }

const rowFormat = "%-15s %-30s %-15s %-15s %-25s %-15s %-15s %-15s"

func (t *tool) list(tokens ...kmsg.DescribeDelegationTokenResponseTokenDetail) {
	t.say(rowFormat, "TOKENID", "HMAC", "OWNER", "REQUESTER", "RENEWERS", "ISSUEDATE", "EXPIRYDATE", "MAXDATE")
	for _, token := range tokens {
		var renewers []string
		for _, renewer := range token.Renewers {
			renewers = append(renewers, renewer.PrincipalType+":"+renewer.PrincipalName)
		}
		owner, requester := token.PrincipalType+":"+token.PrincipalName, token.TokenRequesterPrincipalType+":"+token.TokenRequesterPrincipalName
		if token.TokenRequesterPrincipalType == "" { // Brokers before Kafka 3.3 have no requester.
			requester = owner
		}
		t.say("\n"+rowFormat, token.TokenID, base64.StdEncoding.EncodeToString(token.HMAC), owner, requester, listed(renewers),
			date(token.IssueTimestamp), date(token.ExpiryTimestamp), date(token.MaxTimestamp))
	}
}

// firstVersionWithOwner is that of CreateDelegationToken in Kafka 3.3.
const firstVersionWithOwner = 3

func (t *tool) create() error {
	t.say("Calling create token operation with renewers :%s , max-life-time-period :%d", listed(t.renewers), t.lifetime)
	request := &kmsg.CreateDelegationTokenRequest{MaxLifetimeMillis: t.lifetime}
	for _, owner := range t.owners {
		kind, name := split(owner)
		request.OwnerPrincipalType, request.OwnerPrincipalName = &kind, &name
	}
	var token kmsg.DescribeDelegationTokenResponseTokenDetail
	for _, renewer := range t.renewers {
		kind, name := split(renewer)
		request.Renewers = append(request.Renewers, kmsg.CreateDelegationTokenRequestRenewer{PrincipalType: kind, PrincipalName: name})
		token.Renewers = append(token.Renewers, kmsg.DescribeDelegationTokenResponseTokenDetailRenewer{PrincipalType: kind, PrincipalName: name})
	}
	r, err := request.RequestWith(t.cmd.Context(), t.cluster)
	if err != nil {
		return err
	} else if r.ErrorCode != 0 {
		return client.ErrorFor(r.ErrorCode, nil)
	} else if len(t.owners) > 0 && r.Version < firstVersionWithOwner {
		return fmt.Errorf("the broker is too old for --owner-principal, and has issued the token %s to you", r.TokenID)
	}
	token.TokenID, token.HMAC, token.PrincipalType, token.PrincipalName = r.TokenID, r.HMAC, r.PrincipalType, r.PrincipalName
	token.TokenRequesterPrincipalType, token.TokenRequesterPrincipalName = r.TokenRequesterPrincipalType, r.TokenRequesterPrincipalName
	token.IssueTimestamp, token.ExpiryTimestamp, token.MaxTimestamp = r.IssueTimestamp, r.ExpiryTimestamp, r.MaxTimestamp
	t.say("Created delegation token with tokenId : %s\n", r.TokenID)
	t.list(token)
	return nil
}

func (t *tool) renew() error {
	t.say("Calling renew token operation with hmac :%s , renew-time-period :%d", t.encodedHMAC, t.renewal)
	response, err := (&kmsg.RenewDelegationTokenRequest{HMAC: t.hmac, RenewTimeMillis: t.renewal}).RequestWith(t.cmd.Context(), t.cluster)
	if err != nil {
		return err
	}
	return t.completed("renew", response.ErrorCode, response.ExpiryTimestamp)
}

func (t *tool) expire() error {
	t.say("Calling expire token operation with hmac :%s , expire-time-period :%d", t.encodedHMAC, t.remainingLife)
	response, err := (&kmsg.ExpireDelegationTokenRequest{HMAC: t.hmac, ExpiryPeriodMillis: t.remainingLife}).RequestWith(t.cmd.Context(), t.cluster)
	if err != nil {
		return err
	}
	return t.completed("expire", response.ErrorCode, response.ExpiryTimestamp)
}

func (t *tool) completed(operation string, code int16, expiry int64) error {
	if code == 0 {
		t.say("Completed %s operation. New expiry date : %s", operation, date(expiry))
	}
	return client.ErrorFor(code, nil)
}

func (t *tool) describe() error {
	if len(t.owners) == 0 {
		t.say("Calling describe token operation for current user.")
	} else {
		t.say("Calling describe token operation for owners: %s", listed(t.owners))
	}
	request := &kmsg.DescribeDelegationTokenRequest{}
	for _, owner := range t.owners {
		kind, name := split(owner)
		request.Owners = append(request.Owners, kmsg.DescribeDelegationTokenRequestOwner{PrincipalType: kind, PrincipalName: name})
	}
	response, err := request.RequestWith(t.cmd.Context(), t.cluster)
	if err != nil {
		return err
	} else if response.ErrorCode != 0 {
		return client.ErrorFor(response.ErrorCode, nil)
	}
	t.say("Total number of tokens : %d", len(response.TokenDetails))
	t.list(response.TokenDetails...)
	return nil
}
