package security_test

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"klamm/internal/security"
	"klamm/internal/security/securitytest"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

func TestSecuredCluster(t *testing.T) {
	r := newRig(t, zktest.Start(t), 2).start(t, harness.Klamm, harness.Klamm)
	checkLikeKafka(t, r)
	t.Run("replication", func(t *testing.T) { checkReplication(t, r) })
	t.Run("tools", func(t *testing.T) { checkTools(t, r) })
	t.Run("secrets", func(t *testing.T) { checkSecretsStaySecret(t, r) })
	t.Run("metrics", func(t *testing.T) {
		_, metrics := r.Brokers[0].Get(t, "/metrics")
		for _, series := range []string{
			`klamm_logins_total{result="accepted"}`, `klamm_logins_total{result="refused"}`, "klamm_tls_handshake_failures_total",
			`klamm_certificate_expiry_timestamp_seconds{listener="MUTUAL"}`,
		} {
			require.Regexp(t, `\n`+regexp.QuoteMeta(series)+` [1-9]`, metrics)
		}
	})
}

// checkLikeKafka holds what is true of both kinds of broker.
func checkLikeKafka(t *testing.T, r *rig) {
	t.Run("logins", func(t *testing.T) { checkLogins(t, r.attempts(t)) })
	t.Run("stages", func(t *testing.T) { checkStages(t, r) })
	t.Run("repeated logins", func(t *testing.T) { checkRepeatedLogins(t, r) })
	t.Run("SCRAM", func(t *testing.T) { checkSCRAMRequests(t, r) })
	t.Run("tokens", func(t *testing.T) { checkTokenRequests(t, r) })
	t.Run("reloading", func(t *testing.T) { checkReloading(t, r) })
}

// attempt is a way in, and the user that it gives, or none if it is refused.
type attempt struct {
	name string
	way
	user string
}

func (r *rig) attempts(t *testing.T) []attempt {
	secret := harness.PasswordOf("alice")
	r.setPassword(t, "alice", kadm.ScramSha256, secret)
	r.setPassword(t, "svc,a=b/c", kadm.ScramSha256, "pässwörd")
	awaitUser(t, r.byPassword(t, security.SCRAMSHA256, "svc,a=b/c", "pässwörd"), "svc,a=b/c")

	bearer := func(provider *securitytest.Provider, claims map[string]any) way {
		return r.byBearer(t, "file:"+securitytest.File(t, "token", provider.Token(t, "alice", claims)))
	}
	token, ended := r.createToken(t, "alice", &kmsg.CreateDelegationTokenRequest{}), r.createToken(t, "alice", &kmsg.CreateDelegationTokenRequest{MaxLifetimeMillis: 1})
	awaitUser(t, r.byToken(t, security.SCRAMSHA512, token.TokenID, token.HMAC), "alice")
	awaitRefusal(t, r.byToken(t, security.SCRAMSHA512, ended.TokenID, ended.HMAC))
	staff := func(c *x509.Certificate) { c.Subject.OrganizationalUnit = []string{"Staff"} }

	return []attempt{
		{"PLAIN", r.byPassword(t, security.Plain, "alice", secret), "alice"},
		{"PLAIN without TLS", r.briefly("alice", secret), "alice"},
		{"PLAIN, wrong password", r.byPassword(t, security.Plain, "alice", "wrong-secret"), ""},
		{"PLAIN, unknown user", r.byPassword(t, security.Plain, "mallory", secret), ""},
		{"PLAIN, user of another listener", r.briefly("carol", harness.PasswordOf("carol")), ""},
		{"SCRAM-SHA-256", r.byPassword(t, security.SCRAMSHA256, "alice", secret), "alice"},
		{"SCRAM-SHA-256, escaped name", r.byPassword(t, security.SCRAMSHA256, "svc,a=b/c", "pässwörd"), "svc,a=b/c"},
		{"SCRAM-SHA-256, no credential", r.byPassword(t, security.SCRAMSHA256, "bob", harness.PasswordOf("bob")), ""},
		{"SCRAM-SHA-512", r.byPassword(t, security.SCRAMSHA512, "alice", secret), "alice"},
		{"SCRAM-SHA-512, wrong password", r.byPassword(t, security.SCRAMSHA512, "alice", "wrong-secret"), ""},
		{"SCRAM-SHA-512, not enabled", way{r.brief, r.Properties(t, "alice")}.with(map[string]string{"security.protocol": "SASL_PLAINTEXT"}), ""},

		{"OAUTHBEARER", r.byBearer(t, r.provider.URL+"/token", "clientId", "alice", "clientSecret", securitytest.Password), "alice"},
		{"OAUTHBEARER, wrong secret", r.byBearer(t, r.provider.URL+"/token", "clientId", "alice", "clientSecret", "wrong-secret"), ""},
		{"bearer token", bearer(r.provider, nil), "alice"},
		{"bearer token, expired", bearer(r.provider, map[string]any{"exp": time.Now().Unix() - 600}), ""},
		{"bearer token, other audience", bearer(r.provider, map[string]any{"aud": "billing"}), ""},
		{"bearer token, other issuer", bearer(r.provider, map[string]any{"iss": "https://other.example"}), ""},
		{"bearer token, foreign", bearer(securitytest.NewProvider(t), nil), ""},

		{"delegation token, SHA-256", r.byToken(t, security.SCRAMSHA256, token.TokenID, token.HMAC), "alice"},
		{"delegation token, SHA-512", r.byToken(t, security.SCRAMSHA512, token.TokenID, token.HMAC), "alice"},
		{"delegation token, wrong HMAC", r.byToken(t, security.SCRAMSHA512, token.TokenID, ended.HMAC), ""},
		{"delegation token, expired", r.byToken(t, security.SCRAMSHA512, ended.TokenID, ended.HMAC), ""},

		{"certificate in JKS", r.byCertificate(t, r.Authority.Issue(t, "Alice", staff), "JKS"), "alice"},
		{"certificate in PKCS12", r.byCertificate(t, r.Authority.Issue(t, "Alice"), "PKCS12"), "CN=Alice"},
		{"certificate in PEM", r.byCertificate(t, r.Authority.Issue(t, "", oddSubject), "PEM"), oddSubjectInJava},
		{"certificate, expired", r.byCertificate(t, r.Authority.Issue(t, "alice", securitytest.Expired), "PEM"), ""},
		{"certificate, foreign", r.byCertificate(t, securitytest.NewAuthority(t, "authority").Issue(t, "admin"), "PEM"), ""},
		{"certificate, none", r.byCertificate(t, nil, "PEM"), ""},
		{"broker not trusted", r.byDefault(t, "alice").with(securitytest.NewAuthority(t, "other").TrustStore(t, "PEM")), ""},
	}
}

const oddSubjectInJava = `1.2.840.113549.1.9.1=#0c056140622e63,CN=\ Zoë \"Z\" \#1\=\<a\+b\>\;\\\ ,UID=z,O=Acme\, Inc.,DC=org,2.5.4.5=#130137`

func oddSubject(c *x509.Certificate) {
	c.Subject = pkix.Name{ExtraNames: []pkix.AttributeTypeAndValue{
		{Type: asn1.ObjectIdentifier{2, 5, 4, 5}, Value: "7"},
		{Type: asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}, Value: "org"},
		{Type: asn1.ObjectIdentifier{2, 5, 4, 10}, Value: "Acme, Inc."},
		{Type: asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 1}, Value: "z"},
		{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: ` Zoë "Z" #1=<a+b>;\ `},
		{Type: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 1}, Value: asn1.RawValue{Tag: asn1.TagUTF8String, Bytes: []byte("a@b.c")}},
	}}
}

func (r *rig) byToken(t *testing.T, mechanism security.Mechanism, id string, hmac []byte) way {
	return r.bySASL(t, mechanism, "username", id, "password", base64.StdEncoding.EncodeToString(hmac), "tokenauth", "true")
}

// checkLogins tries each attempt with franz-go, after both versions of the handshake.
func checkLogins(t *testing.T, attempts []attempt) {
	for handshake := range int16(2) {
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(kmsg.SASLHandshake.Int16(), handshake)
		for _, a := range attempts {
			user, err := whoAmI(a.broker(t, kgo.MaxVersions(versions)))
			assert.Equal(t, a.user, user, "%s, handshake v%d: %v", a.name, handshake, err)
		}
	}
}

// checkReplication sends batches that are large enough to be read from files in
// parts, between batches that are copied whole.
func checkReplication(t *testing.T, r *rig) {
	r.CreateTopic(t, "large", nil, []int32{0, 1}, []int32{1, 0})
	client := r.ClientWith(t, r.Properties(t, "alice"), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	var values [][]byte
	for i, size := range []int{1, 100_000, 3, 10_000, 30_720, 120_000} {
		values = append(values, bytes.Repeat(fmt.Appendf(nil, "%07d,", i*size), size))
		for partition := range int32(2) {
			require.NoError(t, client.ProduceSync(harness.Context(t), &kgo.Record{Topic: "large", Partition: partition, Value: values[i]}).FirstErr())
		}
	}
	for _, records := range r.Read(t, "large", 6, 6) {
		for i, record := range records {
			require.True(t, bytes.Equal(values[i], record.Value), "record %d", i)
		}
	}
	r.AwaitIdenticalReplicas(t, "large")
}

func checkSecretsStaySecret(t *testing.T, r *rig) {
	described, err := r.Admin(t).DescribeBrokerConfigs(harness.Context(t), 0)
	require.NoError(t, err)
	require.NoError(t, described[0].Err)
	seen := r.Brokers[0].AllOutput() + r.Brokers[1].AllOutput()
	for _, setting := range described[0].Configs {
		seen += "\n" + setting.Key + "=" + setting.MaybeValue()
		for _, synonym := range setting.Synonyms {
			if synonym.Value != nil {
				seen += " " + *synonym.Value
			}
		}
	}
	require.Contains(t, seen, "listener.name.brief.plain.sasl.jaas.config=")
	require.Contains(t, seen, `user \"alice\": the password is wrong`)
	// Every password of these tests ends in -secret, and every JWT starts with eyJ.
	require.NotRegexp(t, `-secret|eyJ|pässwörd`, seen)
}
