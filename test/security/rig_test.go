// Package security_test connects real clients to secured brokers. Each check takes
// a rig, so that the suite "security" can hold the reference Kafka to it too.
package security_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/security"
	"klamm/internal/security/securitytest"
	"klamm/kafka"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/test/internal/proc"
)

const (
	oauthHandlers = "org.apache.kafka.common.security.oauthbearer.OAuthBearer"
	tokenSecret   = "token-signing-secret"
	encoderSecret = "password-encoder-secret"
	reauthMillis  = 3000
	topic         = "orders"
)

// rig is a cluster whose brokers have four listeners:
//
//	SASL_SSL, between brokers, with PLAIN, SCRAM and OAUTHBEARER
//	MUTUAL, with client certificates
//	BRIEF, with PLAIN in the clear and logins that must be repeated
//	CONTROL, the control plane, with client certificates
type rig struct {
	*harness.Cluster
	*harness.Security
	provider      *securitytest.Provider
	mutual, brief string // Those listeners' addresses on broker 0.
}

func newRig(t *testing.T, zooKeeper *zktest.Server, brokers int) *rig {
	r := &rig{provider: securitytest.NewProvider(t)}
	r.Cluster = harness.NewCluster(zooKeeper, map[string]string{
		"listener.security.protocol.map": "SASL_SSL:SASL_SSL,MUTUAL:SSL,BRIEF:SASL_PLAINTEXT,CONTROL:SSL",
		"control.plane.listener.name":    "CONTROL",
		"ssl.client.auth":                "required", // Not for SASL_SSL, as in Kafka.
		"ssl.principal.mapping.rules":    "RULE:^CN=(.*?),OU=Staff.*$/$1/L,RULE:^CN=admin$/admin/,DEFAULT",

		"sasl.enabled.mechanisms":                                               "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		"listener.name.sasl_ssl.oauthbearer.sasl.jaas.config":                   harness.JAAS(security.OAuthBearer, "unsecuredLoginStringClaim_sub", "unused"),
		"listener.name.sasl_ssl.oauthbearer.sasl.server.callback.handler.class": oauthHandlers + "ValidatorCallbackHandler",

		"listener.name.brief.sasl.enabled.mechanisms":         "PLAIN",
		"listener.name.brief.plain.sasl.jaas.config":          harness.JAAS(security.Plain, "user_alice", harness.PasswordOf("alice"), "user_bob", harness.PasswordOf("bob")),
		"listener.name.brief.plain.connections.max.reauth.ms": fmt.Sprint(reauthMillis),

		"authorizer.class.name": "kafka.security.authorizer.AclAuthorizer", "super.users": "User:admin",
		"allow.everyone.if.no.acl.found": "true", "offsets.topic.replication.factor": "1",
		"delegation.token.secret.key": tokenSecret, "delegation.token.expiry.check.interval.ms": "1000",
		"password.encoder.secret": encoderSecret, "klamm.http.metrics.login.enable": "false",
	})
	maps.Copy(r.Settings, r.provider.Settings())
	r.Security = r.Secure(t, kafka.SASLSSL, "alice", "bob", "carol")
	for range brokers {
		b, mutual, brief := r.Add(t), proc.FreeAddress(t), proc.FreeAddress(t)
		b.Settings["listeners"] += fmt.Sprintf(",MUTUAL://%s,BRIEF://%s,CONTROL://%s", mutual, brief, proc.FreeAddress(t))
		if b.ID == 0 {
			r.mutual, r.brief = mutual, brief
		}
	}
	return r
}

func (r *rig) start(t *testing.T, kinds ...harness.Kind) *rig {
	var replicas []int32
	for id, kind := range kinds {
		r.Brokers[id].Launch(t, kind)
		replicas = append(replicas, int32(id))
	}
	r.AwaitBrokers(t)
	r.CreateTopic(t, topic, nil, replicas)
	// A resource without ACLs is open to all, so these get one that names nobody.
	for _, resourceType := range []kmsg.ACLResourceType{kmsg.ACLResourceTypeUser, kmsg.ACLResourceTypeDelegationToken} {
		r.allow(t, "nobody", kmsg.ACLOperationAll, resourceType, "*")
	}
	return r
}

// allow returns once broker 0 has the ACL.
func (r *rig) allow(t *testing.T, user string, operation kmsg.ACLOperation, resourceType kmsg.ACLResourceType, name string) {
	request := &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: resourceType, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:" + user, Host: "*", Operation: operation, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}}
	response, err := request.RequestWith(harness.Context(t), r.as(t, harness.Admin))
	require.NoError(t, err)
	require.NoError(t, kerr.ErrorForCode(response.Results[0].ErrorCode))
}

// way is an address, and the properties with which Java would connect there.
type way struct {
	address    string
	properties map[string]string
}

func (w way) with(more map[string]string) way {
	w.properties = maps.Clone(w.properties)
	maps.Copy(w.properties, more)
	return w
}

// broker is a franz-go connection to the address alone.
func (w way) broker(t *testing.T, more ...kgo.Opt) *kgo.Broker {
	client, err := kgo.NewClient(append(append(harness.OptionsFor(t, w.properties), kgo.SeedBrokers(w.address)), more...)...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client.SeedBrokers()[0]
}

func (r *rig) as(t *testing.T, user string) *kgo.Broker { return r.byDefault(t, user).broker(t) }

func (r *rig) byDefault(t *testing.T, user string) way {
	return way{r.Brokers[0].Addr, r.Properties(t, user)}
}

func (r *rig) bySASL(t *testing.T, mechanism security.Mechanism, options ...string) way {
	return r.byDefault(t, "").with(map[string]string{"sasl.mechanism": string(mechanism), "sasl.jaas.config": harness.JAAS(mechanism, options...)})
}

func (r *rig) byPassword(t *testing.T, mechanism security.Mechanism, user, password string) way {
	return r.bySASL(t, mechanism, "username", user, "password", password)
}

func (r *rig) byBearer(t *testing.T, url string, options ...string) way {
	return r.bySASL(t, security.OAuthBearer, options...).with(map[string]string{
		"sasl.oauthbearer.token.endpoint.url": url, "sasl.login.callback.handler.class": oauthHandlers + "LoginCallbackHandler",
	})
}

func (r *rig) byCertificate(t *testing.T, id *securitytest.Identity, format string) way {
	w := way{r.mutual, map[string]string{"security.protocol": "SSL"}}
	if id != nil {
		w = w.with(id.Stores(t, format))
	}
	return w.with(r.Authority.TrustStore(t, format))
}

func (r *rig) briefly(user, password string) way {
	return way{r.brief, map[string]string{
		"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN",
		"sasl.jaas.config": harness.JAAS(security.Plain, "username", user, "password", password),
	}}
}

// whoAmI asks for a delegation token, since even a refusal names the requester.
func whoAmI(broker *kgo.Broker) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	request := &kmsg.CreateDelegationTokenRequest{Renewers: []kmsg.CreateDelegationTokenRequestRenewer{{PrincipalType: "Invalid"}}}
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return "", err
	}
	return response.TokenRequesterPrincipalName, nil
}

func awaitUser(t *testing.T, w way, want string) {
	t.Helper()
	broker := w.broker(t)
	harness.Eventually(t, fmt.Sprintf("a login to give the user %q", want), func() error {
		if user, err := whoAmI(broker); user != want {
			return fmt.Errorf("it gives %q: %w", user, err)
		}
		return nil
	})
}

func awaitRefusal(t *testing.T, w way) {
	t.Helper()
	harness.Eventually(t, "a login to be refused", func() error {
		if user, err := whoAmI(w.broker(t)); err == nil || !strings.Contains(err.Error(), kerr.SaslAuthenticationFailed.Message) {
			return fmt.Errorf("it gives %q: %w", user, err)
		}
		return nil
	})
}

func (r *rig) setPassword(t *testing.T, user string, mechanism kadm.ScramMechanism, password string) {
	altered, err := r.Admin(t).AlterUserSCRAMs(harness.Context(t), nil,
		[]kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: password}})
	require.NoError(t, err)
	require.NoError(t, altered.Error())
}

// alterBroker sets broker 0's own live settings.
func (r *rig) alterBroker(t *testing.T, settings map[string]string) error {
	var changes []kadm.AlterConfig
	for name, value := range settings {
		changes = append(changes, kadm.AlterConfig{Name: name, Value: &value})
	}
	responses, err := r.Admin(t).AlterBrokerConfigs(harness.Context(t), changes, 0)
	require.NoError(t, err)
	if responses[0].Err != nil {
		return fmt.Errorf("%w: %s", responses[0].Err, responses[0].ErrMessage)
	}
	return nil
}
