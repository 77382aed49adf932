package tokens

import (
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/client"
)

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
