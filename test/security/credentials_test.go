package security_test

import (
	"crypto/hmac"
	"crypto/sha512"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/security"
	"klamm/kafka"
	"klamm/test/harness"
)

type (
	upsertion = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
	deletion  = kmsg.AlterUserSCRAMCredentialsRequestDeletion
)

func ask[Response kmsg.Response](t *testing.T, of kmsg.Requestor, request kmsg.Request) Response {
	t.Helper()
	response, err := of.Request(harness.Context(t), request)
	require.NoError(t, err)
	return response.(Response)
}

func checkSCRAMRequests(t *testing.T, r *rig) {
	set := func(user string, mechanism int8, iterations int32) upsertion {
		return upsertion{Name: user, Mechanism: mechanism, Iterations: iterations, Salt: []byte("salt"), SaltedPassword: []byte("salted")}
	}
	alter := func(broker *harness.Broker, deletions []deletion, upsertions ...upsertion) map[string]kafka.ErrorCode {
		codes := map[string]kafka.ErrorCode{}
		request := &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: deletions, Upsertions: upsertions}
		for _, result := range ask[*kmsg.AlterUserSCRAMCredentialsResponse](t, r.Client(t).Broker(int(broker.ID)), request).Results {
			codes[result.User] = kafka.ErrorCode(result.ErrorCode)
		}
		return codes
	}
	controller := r.Controller(t)
	require.Equal(t, map[string]kafka.ErrorCode{
		"both": 0, "": kafka.UnacceptableCredential, "few": kafka.UnacceptableCredential, "many": kafka.UnacceptableCredential,
		"odd": kafka.UnsupportedSASLMechanism, "twice": kafka.DuplicateResource, "mixed": kafka.DuplicateResource,
		"absent": kafka.ResourceNotFound, "carol": kafka.ResourceNotFound,
	}, alter(controller,
		[]deletion{{Name: "mixed", Mechanism: 1}, {Name: "absent", Mechanism: 1}, {Name: "carol", Mechanism: 2}, {Name: "carol", Mechanism: 1}},
		set("both", 1, 4096), set("both", 2, 16384), set("", 1, 4096), set("few", 1, 4095), set("few", 2, 4096), set("many", 1, 16385),
		set("odd", 3, 4096), set("twice", 1, 4096), set("twice", 1, 4096), set("mixed", 2, 4096)))
	for _, other := range r.Brokers {
		if other != controller {
			require.Equal(t, map[string]kafka.ErrorCode{"a": kafka.NotController}, alter(other, nil, set("a", 1, 4096)))
		}
	}

	describe := func(users ...string) (described []string) {
		request := &kmsg.DescribeUserSCRAMCredentialsRequest{}
		for _, user := range users {
			request.Users = append(request.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: user})
		}
		for _, result := range ask[*kmsg.DescribeUserSCRAMCredentialsResponse](t, r.as(t, harness.Admin), request).Results {
			line := fmt.Sprint(result.User, " ", kafka.ErrorCode(result.ErrorCode))
			for _, info := range result.CredentialInfos {
				line += fmt.Sprintf(" %d:%d", info.Mechanism, info.Iterations)
			}
			described = append(described, line)
		}
		return described
	}
	require.ElementsMatch(t, []string{"both NONE 1:4096 2:16384", "carol NONE 2:4096", "few RESOURCE_NOT_FOUND", "bob DUPLICATE_RESOURCE"},
		describe("both", "carol", "few", "bob", "bob"))
	require.Subset(t, describe(), []string{"both NONE 1:4096 2:16384", "admin NONE 2:4096"})

	// The user's quota is in the same znode, and stays.
	quotas, err := r.Admin(t).AlterClientQuotas(harness.Context(t), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new("leaver")}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1024}},
	}})
	require.NoError(t, errors.Join(err, quotas[0].Err))
	r.setPassword(t, "leaver", kadm.ScramSha256, "leaver-secret")
	awaitUser(t, r.byPassword(t, security.SCRAMSHA256, "leaver", "leaver-secret"), "leaver")
	require.Equal(t, map[string]kafka.ErrorCode{"leaver": 0}, alter(controller, []deletion{{Name: "leaver", Mechanism: 1}}))
	awaitRefusal(t, r.byPassword(t, security.SCRAMSHA256, "leaver", "leaver-secret"))

	var stored struct{ Config map[string]string }
	znodes := r.Znodes(t)
	znodes.Await(t, "/config/users/leaver", &stored)
	require.Equal(t, map[string]string{"producer_byte_rate": "1024"}, stored.Config)
	znodes.Await(t, "/config/users/both", &stored)
	require.Equal(t, "salt=c2FsdA==,stored_key=pDJPdNW4lb6SBic4/4xXGF9rznEdITXt4LsBe5GOK4o=,server_key=/uCXMt5tVlIDe5JxsoFXiy4ecf7WZelzVsMSW2SZz1o=,iterations=4096", stored.Config["SCRAM-SHA-256"])
}

func (r *rig) createToken(t *testing.T, user string, request *kmsg.CreateDelegationTokenRequest) *kmsg.CreateDelegationTokenResponse {
	response := ask[*kmsg.CreateDelegationTokenResponse](t, r.as(t, user), request)
	require.Equal(t, kafka.NoError, kafka.ErrorCode(response.ErrorCode))
	return response
}

func checkTokenRequests(t *testing.T, r *rig) {
	const day = 24 * 3600 * 1000
	alice, bob, carol := r.as(t, "alice"), r.as(t, "bob"), r.as(t, "carol")
	token := r.createToken(t, "alice", &kmsg.CreateDelegationTokenRequest{
		MaxLifetimeMillis: 30 * day, Renewers: []kmsg.CreateDelegationTokenRequestRenewer{{PrincipalType: "User", PrincipalName: "bob"}},
	})
	mac := hmac.New(sha512.New, []byte(tokenSecret))
	mac.Write([]byte(token.TokenID))
	require.Equal(t, mac.Sum(nil), token.HMAC)
	require.Len(t, token.TokenID, 22)
	var stored map[string]any
	znodes := r.Znodes(t)
	znodes.Await(t, "/delegation_token/tokens/"+token.TokenID, &stored)
	issued := float64(token.IssueTimestamp)
	require.Equal(t, map[string]any{
		"version": 3.0, "tokenId": token.TokenID, "owner": "User%3Aalice", "tokenRequester": "User%3Aalice", "renewers": []any{"User%3Abob"},
		"issueTimestamp": issued, "expiryTimestamp": issued + day, "maxTimestamp": issued + 7*day,
	}, stored)

	renew := func(by kmsg.Requestor, hmac []byte, millis int64) (kafka.ErrorCode, int64) {
		response := ask[*kmsg.RenewDelegationTokenResponse](t, by, &kmsg.RenewDelegationTokenRequest{HMAC: hmac, RenewTimeMillis: millis})
		return kafka.ErrorCode(response.ErrorCode), response.ExpiryTimestamp
	}
	expire := func(by kmsg.Requestor, hmac []byte, millis int64) kafka.ErrorCode {
		return kafka.ErrorCode(ask[*kmsg.ExpireDelegationTokenResponse](t, by, &kmsg.ExpireDelegationTokenRequest{HMAC: hmac, ExpiryPeriodMillis: millis}).ErrorCode)
	}
	create := func(by kmsg.Requestor, request kmsg.CreateDelegationTokenRequest) kafka.ErrorCode {
		return kafka.ErrorCode(ask[*kmsg.CreateDelegationTokenResponse](t, by, &request).ErrorCode)
	}
	sees := func(by kmsg.Requestor, owners ...kmsg.DescribeDelegationTokenRequestOwner) bool {
		details := ask[*kmsg.DescribeDelegationTokenResponse](t, by, &kmsg.DescribeDelegationTokenRequest{Owners: owners}).TokenDetails
		return slices.ContainsFunc(details, func(d kmsg.DescribeDelegationTokenResponseTokenDetail) bool { return hmac.Equal(d.HMAC, token.HMAC) })
	}
	holding := r.byToken(t, security.SCRAMSHA512, token.TokenID, token.HMAC)
	awaitUser(t, holding, "alice")
	holder, forAlice := holding.broker(t), kmsg.CreateDelegationTokenRequest{OwnerPrincipalType: new("User"), OwnerPrincipalName: new("alice")}

	code, expiry := renew(bob, token.HMAC, 100*day)
	assert.Equal(t, []any{kafka.NoError, token.MaxTimestamp}, []any{code, expiry}, "a renewal ends with the token's life")
	code, expiry = renew(alice, token.HMAC, -1)
	assert.Equal(t, kafka.NoError, code)
	assert.InDelta(t, time.Now().UnixMilli()+day, expiry, 600_000)
	code, expiry = renew(carol, token.HMAC, -1)
	assert.Equal(t, []any{kafka.DelegationTokenOwnerMismatch, int64(-1)}, []any{code, expiry})
	code, _ = renew(holder, token.HMAC, -1)
	assert.Equal(t, kafka.DelegationTokenRequestNotAllowed, code)
	assert.Equal(t, kafka.DelegationTokenRequestNotAllowed, create(holder, kmsg.CreateDelegationTokenRequest{}))
	assert.Equal(t, kafka.InvalidPrincipalType, create(alice, kmsg.CreateDelegationTokenRequest{
		Renewers: []kmsg.CreateDelegationTokenRequestRenewer{{PrincipalType: "Group", PrincipalName: "staff"}},
	}))
	assert.Equal(t, kafka.DelegationTokenAuthorizationFailed, create(carol, forAlice))
	assert.Equal(t, kafka.DelegationTokenOwnerMismatch, expire(carol, token.HMAC, -1))
	assert.Equal(t, kafka.DelegationTokenNotFound, expire(alice, []byte("no such token"), -1))
	assert.Equal(t, []bool{true, true, false, false, false, false}, []bool{
		sees(alice), sees(bob), sees(carol), sees(holder), sees(alice, []kmsg.DescribeDelegationTokenRequestOwner{}...),
		sees(alice, kmsg.DescribeDelegationTokenRequestOwner{PrincipalType: "User", PrincipalName: "carol"}),
	})

	r.allow(t, "carol", kmsg.ACLOperationCreateTokens, kmsg.ACLResourceTypeUser, "User:alice")
	requested := r.createToken(t, "carol", &forAlice)
	assert.Equal(t, []string{"alice", "carol"}, []string{requested.PrincipalName, requested.TokenRequesterPrincipalName})
	code, _ = renew(carol, requested.HMAC, -1)
	assert.Equal(t, kafka.DelegationTokenOwnerMismatch, code, "asking for a token gives no right to renew it")
	assert.False(t, sees(carol))
	r.allow(t, "carol", kmsg.ACLOperationDescribeTokens, kmsg.ACLResourceTypeUser, "User:alice")
	assert.True(t, sees(carol))

	require.Equal(t, kafka.NoError, expire(bob, token.HMAC, -1))
	awaitRefusal(t, holding)
	require.Equal(t, kafka.NoError, expire(alice, requested.HMAC, 1))
	znodes.AwaitAbsent(t, "/delegation_token/tokens/"+requested.TokenID)
}
