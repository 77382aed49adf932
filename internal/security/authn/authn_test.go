package authn

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"maps"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"klamm/config"
	"klamm/internal/security"
	"klamm/internal/security/securitytest"
)

const inline = "listener.name.sasl_plaintext.plain.sasl.jaas.config"

var plainModule = security.Plain.ModuleClass() + ` required username="admin" password="a" user_alice="alice-secret";`

func settingsOf(t testing.TB, more map[string]string) *config.Broker {
	settings := map[string]string{"listeners": "PLAINTEXT://:1,SASL_PLAINTEXT://:2", "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256", inline: plainModule}
	maps.Copy(settings, more)
	b, _, err := config.FromMap(settings)
	require.NoError(t, err)
	return b
}

func listenerOf(t testing.TB, more map[string]string) *Listener {
	listeners, err := Load(settingsOf(t, more), zap.NewNop())
	require.NoError(t, err)
	return listeners.Of("SASL_PLAINTEXT")
}

func TestWhatKlammCannotFollowStopsTheStart(t *testing.T) {
	for want, settings := range map[string]map[string]string{
		`"com.acme.Ldap" is not one of Kafka's own`: {inline: `com.acme.Ldap required password="a-secret";`},
		`does not know "com.acme.Handler"`:          {"listener.name.sasl_plaintext.plain.sasl.server.callback.handler.class": "com.acme.Handler"},
		`does not know "com.acme.Login"`:            {"sasl.login.callback.handler.class": "com.acme.Login"},
		`"DIGEST-MD5" is none of`:                   {"sasl.enabled.mechanisms": "PLAIN,DIGEST-MD5"},
		"sasl.enabled.mechanisms is empty":          {"sasl.enabled.mechanisms": ""},
		"PLAIN needs org.apache.kafka":              {inline: "", "sasl.jaas.config": plainModule},
		"Klamm has no unsigned tokens":              {"sasl.enabled.mechanisms": "OAUTHBEARER"},
		"reading the JWKS":                          {"sasl.enabled.mechanisms": "OAUTHBEARER", "sasl.oauthbearer.jwks.endpoint.url": "file:" + securitytest.File(t, "jwks", "{}")},
		"which sasl.enabled.mechanisms lacks":       {"inter.broker.listener.name": "SASL_PLAINTEXT"},
		"SCRAM-SHA-256 needs org.apache.kafka":      {"inter.broker.listener.name": "SASL_PLAINTEXT", "sasl.mechanism.inter.broker.protocol": "SCRAM-SHA-256"},
		"listener SSL: it has no key":               {"listeners": "PLAINTEXT://:1,SSL://:2"},
		"no lookaround":                             {"listeners": "PLAINTEXT://:1,SSL://:2", "ssl.principal.mapping.rules": "RULE:(?!x).*/y/"},
	} {
		_, err := Load(settingsOf(t, settings), zap.NewNop())
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "-secret")
	}
	t.Setenv("KAFKA_OPTS", "-Djava.security.auth.login.config="+securitytest.File(t, "jaas", "KafkaServer {"+plainModule+" com.acme.Veto required; };"))
	_, err := Load(settingsOf(t, map[string]string{inline: ""}), zap.NewNop())
	require.ErrorContains(t, err, "com.acme.Veto")
	_, err = Load(settingsOf(t, nil).WithOwn(map[string]string{"listener.name.sasl_plaintext.principal.builder.class": "com.acme.Names"}), zap.NewNop())
	require.ErrorContains(t, err, "com.acme.Names")
}

// oneUser is bob, with the password, salt and iterations of RFC 7677.
type oneUser struct{ salted, salt []byte }

func newUser(t testing.TB) oneUser {
	salt, err := base64.StdEncoding.DecodeString("W22ZaJ0SNY7soEsUEjb6gQ==")
	require.NoError(t, err)
	salted, err := pbkdf2.Key(sha256.New, "pencil", salt, 4096, sha256.Size)
	require.NoError(t, err)
	return oneUser{salted, salt}
}

func (u oneUser) SCRAM(name string, mechanism security.Mechanism) (Credential, bool) {
	return NewCredential(mechanism, u.salted, u.salt, 4096), name == "bob"
}

func (oneUser) Token(string) (string, Identity, bool) { return "", Identity{}, false }

func TestSCRAMFinalMessages(t *testing.T) {
	known, m := newUser(t), scramMechanism(security.SCRAMSHA256)
	logIn := func(name string, final func(nonce string) string) (challenge string, proved *Identity) {
		exchange, first := m.begin(known, netip.Addr{}), "n="+name+",r=client"
		reply, _, err := exchange.Step(time.Now(), []byte("n,,"+first))
		require.NoError(t, err)
		withoutProof := final(regexp.MustCompile(`^r=([^,]+)`).FindStringSubmatch(string(reply))[1])
		proof := m.sign(known.salted, "Client Key")
		subtle.XORBytes(proof, proof, m.sign(m.digest(proof), first+","+string(reply)+","+withoutProof))
		_, proved, err = exchange.Step(time.Now(), base64.StdEncoding.AppendEncode([]byte(withoutProof+",p="), proof))
		require.NotEqual(t, err == nil, proved == nil)
		return string(reply), proved
	}
	for final, accepted := range map[string]bool{
		"c=biws,r=NONCE": true, "c=biws,r=clientNONCE": true, "c=biws,r=NONCE,x=extension": true,
		"c=biws,r=client": false, "c=biws,r=NONCEx": false, "c=eSws,r=NONCE": false, "r=NONCE": false,
	} {
		_, proved := logIn("bob", func(nonce string) string { return strings.ReplaceAll(final, "NONCE", nonce) })
		require.Equal(t, accepted, proved != nil, final)
	}
	proper := func(nonce string) string { return "c=biws,r=" + nonce }
	first, proved := logIn("nobody", proper)
	second, _ := logIn("nobody", proper)
	require.Nil(t, proved)
	require.Equal(t, strings.Split(first, ",")[1:], strings.Split(second, ",")[1:], "an unknown user has a steady salt too")
}

func TestPasswordsOutsideSASL(t *testing.T) {
	l, known := listenerOf(t, nil), newUser(t)
	require.Equal(t, user("alice"), l.CheckPassword(known, "alice", "alice-secret"))
	require.Equal(t, user("bob"), l.CheckPassword(known, "bob", "pencil"))
	for _, wrong := range [][2]string{{"alice", "pencil"}, {"bob", ""}, {"admin", "a"}, {"", ""}, {"nobody", "pencil"}} {
		require.Nil(t, l.CheckPassword(known, wrong[0], wrong[1]), wrong)
	}
}

func bearerListener(t *testing.T, provider *securitytest.Provider, more map[string]string) *Listener {
	settings := provider.Settings()
	settings["sasl.enabled.mechanisms"] = "OAUTHBEARER"
	maps.Copy(settings, more)
	return listenerOf(t, settings)
}

func TestBearerTokens(t *testing.T) {
	provider, now := securitytest.NewProvider(t), time.Now()
	l := bearerListener(t, provider, map[string]string{"sasl.oauthbearer.sub.claim.name": "email", "connections.max.reauth.ms": "60000"})
	token := func(claims map[string]any) string {
		claims["email"] = "alice@example.com"
		return provider.Token(t, "17", claims)
	}
	good := token(map[string]any{"exp": now.Unix() + 10, "aud": []string{"other", securitytest.Audience}})
	_, proved, err := l.Begin(security.OAuthBearer, nil, netip.Addr{}).Step(now, []byte("n,,\x01auth=Bearer "+good+"\x01trace=1\x01\x01"))
	require.NoError(t, err)
	require.Equal(t, "User:alice@example.com", proved.Principal)
	require.Equal(t, now.Unix()+10, l.SessionEnd(security.OAuthBearer, proved, now).Unix(), "a login ends with its token")
	require.Equal(t, now.Add(time.Minute), l.SessionEnd(security.OAuthBearer, &Identity{Expires: now.Add(time.Hour)}, now))

	parts, other := strings.Split(good, "."), strings.Split(token(map[string]any{}), ".")
	for name, bad := range map[string]string{
		"unsigned":        base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".",
		"other claims":    parts[0] + "." + other[1] + "." + parts[2],
		"without a date":  token(map[string]any{"iat": nil}),
		"without expiry":  token(map[string]any{"exp": nil}),
		"past the skew":   token(map[string]any{"exp": now.Unix() - 40}),
		"not yet valid":   token(map[string]any{"nbf": now.Unix() + 600}),
		"for no audience": token(map[string]any{"aud": nil}),
		"without a name":  provider.Token(t, "17", nil),
	} {
		_, err := l.CheckBearer(now, bad)
		require.Error(t, err, name)
	}
	_, err = bearerListener(t, provider, map[string]string{"sasl.oauthbearer.expected.audience": ""}).CheckBearer(now, good)
	require.ErrorContains(t, err, "expected.audience is not set")
}

func TestKeysFollowTheProviderAndOutlastIt(t *testing.T) {
	provider, start := securitytest.NewProvider(t), time.Now()
	l := bearerListener(t, provider, map[string]string{"sasl.oauthbearer.jwks.endpoint.refresh.ms": "600000"})
	accepts := func(after time.Duration, token string) bool {
		_, err := l.CheckBearer(start.Add(after), token)
		return err == nil
	}
	first := provider.Token(t, "alice", nil)
	require.True(t, accepts(0, first))
	provider.Rotate(t)
	second := provider.Token(t, "alice", nil)
	require.False(t, accepts(time.Second, second))
	require.EqualValues(t, 1, provider.Fetches.Load(), "an unknown key does not always cause a fetch")
	require.True(t, accepts(2*time.Minute, second))
	require.False(t, accepts(2*time.Minute, first))

	provider.Rotate(t)
	require.True(t, accepts(10*time.Minute, second))
	require.False(t, accepts(13*time.Minute, second), "a withdrawn key goes at the next refresh")
	third := provider.Token(t, "alice", nil)
	provider.Close()
	require.True(t, accepts(40*time.Minute, third))
}
