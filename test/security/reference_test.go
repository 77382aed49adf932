//go:build full

package security_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/security"
	"klamm/internal/security/securitytest"
	"klamm/kafka"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

// Broker 0, which the checks speak to, is Java here. Klamm follows it.
func TestFullSecurityKafkaDoesTheSame(t *testing.T) {
	r := newRig(t, zktest.Start(t), 2).start(t, harness.Java, harness.Klamm)
	checkLikeKafka(t, r)
	t.Run("replication", func(t *testing.T) { checkReplication(t, r) })
}

// Each kind in turn stores a password, a user and a token, and the other starts on them.
func TestFullSecurityStoredSecretsCarryOver(t *testing.T) {
	r := newRig(t, zktest.Start(t), 1).start(t, harness.Java)
	b := r.Brokers[0]
	// Java reads only the cipher that it is set to, so it is Klamm that changes over.
	changeOver := map[string]string{
		"password.encoder.cipher.algorithm": "AES/GCM/NoPadding", "password.encoder.key.length": "256",
		"password.encoder.old.secret": encoderSecret, "password.encoder.secret": "next-secret",
	}
	for _, next := range []struct {
		kind    harness.Kind
		changed map[string]string
	}{{harness.Klamm, nil}, {harness.Java, nil}, {harness.Klamm, changeOver}, {harness.Java, nil}, {harness.Klamm, nil}} {
		certificate, password := r.Authority.Issue(t, harness.Admin), "before "+string(next.kind)
		require.NoError(t, r.alterBroker(t, mutualKeyStore(t, certificate)))
		r.setPassword(t, "dave", kadm.ScramSha256, password)
		token := r.createToken(t, "alice", &kmsg.CreateDelegationTokenRequest{})

		b.Shutdown(t)
		delete(b.Settings, "password.encoder.old.secret")
		maps.Copy(b.Settings, next.changed)
		b.Settings["listener.name.mutual.ssl.keystore.password"] = "only the live one opens the store"
		b.Start(t, next.kind)
		r.awaitCertificate(t, certificate)
		awaitUser(t, r.byPassword(t, security.SCRAMSHA256, "dave", password), "dave")
		awaitUser(t, r.byToken(t, security.SCRAMSHA256, token.TokenID, token.HMAC), "alice")
	}
}

// The rig's brokers use SCRAM and certificates. Here a login lasts three seconds,
// so each kind has to renew its own at the other several times.
func TestFullSecurityBrokersLogInByTheOtherMechanisms(t *testing.T) {
	const prefix = "listener.name.sasl_ssl.oauthbearer."
	zooKeeper := zktest.Start(t)
	for _, mechanism := range []string{"PLAIN", "OAUTHBEARER"} {
		t.Run(mechanism, func(t *testing.T) {
			r := newRig(t, zooKeeper, 2)
			for _, b := range r.Brokers {
				maps.Copy(b.Settings, map[string]string{
					"sasl.mechanism.inter.broker.protocol": mechanism, "sasl.oauthbearer.token.endpoint.url": r.provider.URL + "/token",
					prefix + "sasl.jaas.config":                  harness.JAAS(security.OAuthBearer, "clientId", harness.Admin, "clientSecret", securitytest.Password),
					prefix + "sasl.login.callback.handler.class": oauthHandlers + "LoginCallbackHandler",

					"listener.name.sasl_ssl." + strings.ToLower(mechanism) + ".connections.max.reauth.ms": fmt.Sprint(reauthMillis),
				})
			}
			r.start(t, harness.Klamm, harness.Java).CreateTopic(t, "both", nil, []int32{0, 1}, []int32{1, 0})
			load, until := harness.StartLoad(t, r.Cluster, "both"), time.Now().Add(3*reauthMillis*time.Millisecond)
			harness.Eventually(t, "three logins to have passed", func() error {
				if time.Now().Before(until) {
					return errors.New("they have not")
				}
				return nil
			})
			load.Verify(t)
			require.NotContains(t, r.Brokers[0].Output(), "was refused")
		})
	}
}

func TestFullSecurityKafka28ReadsKlammsTokens(t *testing.T) {
	r := &rig{Cluster: harness.NewCluster(zktest.Start(t), map[string]string{
		"inter.broker.protocol.version": "2.8", "delegation.token.secret.key": tokenSecret,
	})}
	r.Security = r.Secure(t, kafka.SASLPlaintext, "alice")
	r.Start(t, harness.Klamm)
	token := r.createToken(t, "alice", &kmsg.CreateDelegationTokenRequest{})
	r.Brokers[0].Shutdown(t)
	r.Brokers[0].Start(t, harness.OldJava)
	ask[*kmsg.MetadataResponse](t, r.byToken(t, security.SCRAMSHA512, token.TokenID, token.HMAC).broker(t), kmsg.NewPtrMetadataRequest())
}
