package api

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/credential"
	"klamm/config"
	"klamm/internal/interbroker"
	"klamm/internal/wire"
	"klamm/kafka"
	"klamm/zkstore"
)

// A delegation token (KIP-48) lets a job log in by SCRAM as its owner, without
// the owner's keytab or key. Any broker serves the four requests.

// CreateDelegationToken issues one. From v3 it may be for another owner (KIP-373).
var createDelegationTokenAPI = api{
	key: kmsg.CreateDelegationToken, max: 3,
	shape: wire.MustShape("str@3+ str@3+ [ str str ] i64"),
	serve: answering(createDelegationToken),
}

// RenewDelegationToken moves a token's expiry, by the broker's period unless it gives one.
var renewDelegationTokenAPI = api{
	key: kmsg.RenewDelegationToken, max: 2,
	shape: wire.MustShape("bytes i64"),
	serve: answering(func(c call, request *kmsg.RenewDelegationTokenRequest, response *kmsg.RenewDelegationTokenResponse) {
		period := periodOf(request.RenewTimeMillis)
		if period < 0 {
			period = c.Config().Security.TokenRenewalPeriod
		}
		response.ExpiryTimestamp, response.ErrorCode = c.setTokenExpiry(request.HMAC, period)
	}),
}

// ExpireDelegationToken does the same, but deletes the token unless it gives a period.
var expireDelegationTokenAPI = api{
	key: kmsg.ExpireDelegationToken, max: 2,
	shape: wire.MustShape("bytes i64"),
	serve: answering(func(c call, request *kmsg.ExpireDelegationTokenRequest, response *kmsg.ExpireDelegationTokenResponse) {
		response.ExpiryTimestamp, response.ErrorCode = c.setTokenExpiry(request.HMAC, periodOf(request.ExpiryPeriodMillis))
	}),
}

// DescribeDelegationToken lists tokens with their passwords, to those who may have them.
var describeDelegationTokenAPI = api{
	key: kmsg.DescribeDelegationToken, max: 3,
	shape: wire.MustShape("[ str str ]"),
	serve: answering(describeDelegationToken),
}

const noTimestamp = -1

func periodOf(millis int64) time.Duration {
	return time.Duration(min(max(millis, -1), config.Forever.Milliseconds())) * time.Millisecond
}

// needOwnLogin keeps a token from begetting tokens, and from renewing itself.
func (s *session) needOwnLogin() error {
	if s.client.Principal == anonymous || s.login.proved != nil && s.login.proved.ByToken {
		return kafka.DelegationTokenRequestNotAllowed
	}
	return nil
}

func (s *session) needTokens() error {
	if !s.Credentials.Enabled() {
		return kafka.DelegationTokenAuthDisabled
	}
	return nil
}

func splitPrincipal(principal string) (kind, name string) {
	kind, name, _ = strings.Cut(principal, ":")
	return kind, name
}

func createDelegationToken(c call, request *kmsg.CreateDelegationTokenRequest, response *kmsg.CreateDelegationTokenResponse) {
	wanted := zkstore.Token{Owner: string(c.client.Principal), Requester: string(c.client.Principal)}
	if name := request.OwnerPrincipalName; name != nil && *name != "" {
		wanted.Owner = *cmp.Or(request.OwnerPrincipalType, new("User")) + ":" + *name
	}
	for _, renewer := range request.Renewers {
		wanted.Renewers = append(wanted.Renewers, renewer.PrincipalType+":"+renewer.PrincipalName)
	}
	response.PrincipalType, response.PrincipalName = splitPrincipal(wanted.Owner)
	response.TokenRequesterPrincipalType, response.TokenRequesterPrincipalName = splitPrincipal(wanted.Requester)
	response.IssueTimestamp, response.ExpiryTimestamp, response.MaxTimestamp = noTimestamp, noTimestamp, noTimestamp

	token, err := c.createToken(wanted, periodOf(request.MaxLifetimeMillis))
	if response.ErrorCode = code(err); err == nil {
		response.TokenID, response.HMAC = token.ID, token.HMAC
		response.IssueTimestamp, response.ExpiryTimestamp, response.MaxTimestamp = token.Issued.UnixMilli(), token.Expires.UnixMilli(), token.Ends.UnixMilli()
	}
}

// maxRenewersSize keeps a token's znode far below ZooKeeper's limit.
const maxRenewersSize = 64 << 10

func (c call) createToken(wanted zkstore.Token, lifetime time.Duration) (none credential.Token, err error) {
	switch err := c.needOwnLogin(); {
	case err != nil:
		return none, err
	case wanted.Owner != wanted.Requester && !c.Gate.allows(&c.client, kmsg.ACLOperationCreateTokens, userResource(wanted.Owner)):
		return none, kafka.DelegationTokenAuthorizationFailed
	case slices.ContainsFunc(wanted.Renewers, func(renewer string) bool { return !strings.HasPrefix(renewer, "User:") }):
		return none, kafka.InvalidPrincipalType
	case len(strings.Join(wanted.Renewers, ",")) > maxRenewersSize:
		return none, kafka.InvalidRequest
	}
	if err := c.needTokens(); err != nil {
		return none, err
	}
	ctx, cancel := c.withinRequestTimeout()
	defer cancel()
	wanted.OldForm = wanted.Owner == wanted.Requester && !c.Config().Protocol.Has(interbroker.TokenRequesters)
	return c.Admin.CreateToken(ctx, c.arrived, wanted, lifetime)
}

func (c call) setTokenExpiry(mac []byte, period time.Duration) (expiryMillis int64, errorCode int16) {
	if err := cmp.Or(c.needOwnLogin(), c.needTokens()); err != nil {
		return noTimestamp, code(err)
	}
	ctx, cancel := c.withinRequestTimeout()
	defer cancel()
	expires, err := c.Admin.SetTokenExpiry(ctx, c.arrived, string(c.client.Principal), mac, period)
	if err != nil {
		return noTimestamp, code(err)
	}
	return expires.UnixMilli(), 0
}

func describeDelegationToken(c call, request *kmsg.DescribeDelegationTokenRequest, response *kmsg.DescribeDelegationTokenResponse) {
	ctx, cancel := c.withinRequestTimeout()
	defer cancel()
	err := cmp.Or(c.needOwnLogin(), c.needTokens())
	if err == nil {
		err = c.Admin.RefreshTokens(ctx)
	}
	if response.ErrorCode = code(err); err != nil {
		return
	}
	for _, token := range c.Credentials.List() {
		asked := request.Owners == nil || slices.ContainsFunc(request.Owners, func(owner kmsg.DescribeDelegationTokenRequestOwner) bool {
			return token.Involves(owner.PrincipalType + ":" + owner.PrincipalName)
		})
		if asked && (token.Involves(string(c.client.Principal)) ||
			c.may(kmsg.ACLOperationDescribe, Resource{Type: kmsg.ACLResourceTypeDelegationToken, Name: token.ID}) ||
			c.may(kmsg.ACLOperationDescribeTokens, userResource(token.Owner))) {
			response.TokenDetails = append(response.TokenDetails, tokenDetail(token))
		}
	}
}

func tokenDetail(token credential.Token) kmsg.DescribeDelegationTokenResponseTokenDetail {
	detail := kmsg.DescribeDelegationTokenResponseTokenDetail{
		TokenID: token.ID, HMAC: token.HMAC,
		IssueTimestamp: token.Issued.UnixMilli(), ExpiryTimestamp: token.Expires.UnixMilli(), MaxTimestamp: token.Ends.UnixMilli(),
	}
	detail.PrincipalType, detail.PrincipalName = splitPrincipal(token.Owner)
	detail.TokenRequesterPrincipalType, detail.TokenRequesterPrincipalName = splitPrincipal(token.Requester)
	for _, renewer := range token.Renewers {
		kind, name := splitPrincipal(renewer)
		detail.Renewers = append(detail.Renewers, kmsg.DescribeDelegationTokenResponseTokenDetailRenewer{PrincipalType: kind, PrincipalName: name})
	}
	return detail
}
