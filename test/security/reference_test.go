//go:build full

package security_test

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/security"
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
	gcm := map[string]string{"password.encoder.cipher.algorithm": "AES/GCM/NoPadding", "password.encoder.key.length": "256"}
	newSecret := map[string]string{"password.encoder.old.secret": encoderSecret, "password.encoder.secret": "next-secret"}
	for _, next := range []struct {
		kind    harness.Kind
		changed map[string]string
	}{{harness.Klamm, nil}, {harness.Java, gcm}, {harness.Klamm, newSecret}, {harness.Java, map[string]string{"password.encoder.old.secret": "forgotten"}}} {
		certificate, password := r.Authority.Issue(t, harness.Admin), "before "+string(next.kind)
		require.NoError(t, r.alterBroker(t, mutualKeyStore(t, certificate)))
		r.setPassword(t, "dave", kadm.ScramSha256, password)
		token := r.createToken(t, "alice", &kmsg.CreateDelegationTokenRequest{})

		b.Shutdown(t)
		maps.Copy(b.Settings, next.changed)
		b.Settings["listener.name.mutual.ssl.keystore.password"] = "only the live one opens the store"
		b.Start(t, next.kind)
		r.awaitCertificate(t, certificate)
		awaitUser(t, r.byPassword(t, security.SCRAMSHA256, "dave", password), "dave")
		awaitUser(t, r.byToken(t, security.SCRAMSHA256, token.TokenID, token.HMAC), "alice")
	}
}
