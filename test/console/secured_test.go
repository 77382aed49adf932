package console

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"klamm/internal/security"
	"klamm/internal/security/securitytest"
	"klamm/kafka"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

// everyRoute, but for the first, shows a super user something called secret.
var everyRoute = []string{
	"overview", "map", "topics", "topic?name=shared", "groups", "group?name=team", "reassignments", "status",
	"znode?path=/brokers/topics",
}

var withACLs = map[string]string{"authorizer.class.name": "kafka.security.authorizer.AclAuthorizer", "super.users": "User:admin"}

// secured is a cluster with TLS and ACLs, whose brokers are the user admin.
type secured struct {
	*harness.Cluster
	authority *securitytest.Identity
	trusting  *tls.Config
}

func newSecured(t *testing.T, protocol kafka.SecurityProtocol, users ...string) secured {
	c := harness.NewCluster(zktest.Start(t), withACLs)
	authority := c.Secure(t, protocol, users...).Authority
	trust, err := security.LoadTLS(authority.TrustStore(t, "PEM"))
	require.NoError(t, err)
	return secured{c, authority, trust.Client("127.0.0.1")}
}

// startWithUsers has alice, by SCRAM, who may read one topic and describe one
// more, and monitor, by PLAIN, who may describe the cluster and the first.
func startWithUsers(t *testing.T) secured {
	s := newSecured(t, kafka.SASLSSL, "alice")
	keys, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: s.authority.Key.Public(), Use: "sig"}}})
	require.NoError(t, err)
	maps.Copy(s.Settings, map[string]string{
		"sasl.enabled.mechanisms":                             "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
		"listener.name.sasl_ssl.plain.sasl.jaas.config":       harness.JAAS(security.Plain, "user_monitor", harness.PasswordOf("monitor")),
		"listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": harness.JAAS(security.OAuthBearer),
		"sasl.oauthbearer.jwks.endpoint.url":                  "file://" + securitytest.File(t, "jwks.json", string(keys)),
		"klamm.http.pprof.enable":                             "true",
	})
	s.Start(t, harness.Klamm, harness.Klamm, harness.Klamm)
	admin := s.Admin(t)
	s.CreateTopic(t, "shared", map[string]string{"retention.ms": "123456789"}, []int32{1, 0})
	s.CreateTopic(t, "listed", nil, []int32{1})
	s.CreateTopic(t, "secret", throttled, []int32{0, 2})
	produce(t, producer(t, s.Cluster), textRecord("shared", 0, "hello"), textRecord("shared", 0, "again"), textRecord("listed", 0, "unread"))
	fill(t, producer(t, s.Cluster), "secret", 0, 6)
	commit(t, admin, "team", "shared", 1)
	commit(t, admin, "team", "secret", 0)
	commit(t, admin, "secret-team", "shared", 0)
	s.grant(t, kadm.NewACLs().Topics("shared").Allow("User:alice").AllowHosts("127.0.0.1").Operations(kadm.OpRead))
	s.grant(t, kadm.NewACLs().Topics("listed").Groups("team").Allow("User:alice").Operations(kadm.OpDescribe))
	s.grant(t, kadm.NewACLs().Clusters().Topics("shared").Groups("team").Allow("User:monitor").Operations(kadm.OpDescribe))
	awaitText(t, s.as(basic("monitor", harness.PasswordOf("monitor"))), "group?name=team", `"lag":1,`)
	return s
}

func (s secured) grant(t *testing.T, acls *kadm.ACLBuilder) {
	created, err := s.Admin(t).CreateACLs(harness.Context(t), acls.ResourcePatternType(kadm.ACLPatternLiteral))
	require.NoError(t, err)
	for _, acl := range created {
		require.NoError(t, acl.Err)
	}
}

func (s secured) root(t harness.T) string {
	return strings.Replace(s.Brokers[0].URL(t), "http:", "https:", 1)
}

// send makes one request to broker 0, over TLS.
func (s secured) send(t harness.T, config *tls.Config, method, path string, header http.Header, form url.Values) (int, string) {
	request, err := http.NewRequestWithContext(harness.Context(t), method, s.root(t)+path, strings.NewReader(form.Encode()))
	require.NoError(t, err)
	maps.Copy(request.Header, header)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func (s secured) with(config *tls.Config, header http.Header) site {
	return func(t harness.T, path string) (int, string) {
		return s.send(t, config, http.MethodGet, path, header, nil)
	}
}

func (s secured) as(header http.Header) site { return s.with(s.trusting, header) }

// logIn returns the header of a session.
func (s secured) logIn(t *testing.T, form url.Values) http.Header {
	status, body := s.send(t, s.trusting, http.MethodPost, "/api/login", nil, form)
	require.Equal(t, http.StatusOK, status, body)
	var answer struct{ Session string }
	require.NoError(t, json.Unmarshal([]byte(body), &answer))
	return http.Header{"Klamm-Session": {answer.Session}}
}

func basic(user, password string) http.Header {
	return http.Header{"Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))}}
}

// token is signed with the key of the cluster's authority, which is in its JWKS.
func (s secured) token(t *testing.T, user string, life time.Duration) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: s.authority.Key}, nil)
	require.NoError(t, err)
	token, err := jwt.Signed(signer).Claims(jwt.Claims{IssuedAt: jwt.NewNumericDate(time.Now()), Subject: user, Expiry: jwt.NewNumericDate(time.Now().Add(life))}).Serialize()
	require.NoError(t, err)
	return token
}

func requireStatus(t *testing.T, get site, want int, paths ...string) {
	t.Helper()
	for _, path := range paths {
		status, body := get(t, path)
		require.Equal(t, want, status, "%s: %.300s", path, body)
	}
}

func guardedPaths() []string {
	paths := []string{"/api/records?topic=shared", "/metrics"}
	for _, route := range everyRoute {
		paths = append(paths, "/api/"+route)
	}
	return paths
}

func TestUsersAndACLs(t *testing.T) {
	t.Parallel()
	s := startWithUsers(t)
	session := s.logIn(t, url.Values{"user": {"alice"}, "password": {harness.PasswordOf("alice")}})
	alice, monitor, admin := s.as(session), s.as(basic("monitor", harness.PasswordOf("monitor"))), s.as(basic("admin", harness.PasswordOf("admin")))

	t.Run("strangers get the page and the probes", func(t *testing.T) {
		for _, stranger := range []site{s.as(nil), s.as(http.Header{"Klamm-Session": {"guess"}})} {
			requireStatus(t, stranger, http.StatusUnauthorized, append(guardedPaths(), "/debug/pprof/heap")...)
			requireStatus(t, stranger, http.StatusOK, "/", "/main.js", "/api/login", "/livez")
		}
		requireStatus(t, s.Brokers[0].Get, http.StatusUpgradeRequired, guardedPaths()...)
		requireStatus(t, s.Brokers[0].Get, http.StatusOK, "/livez", "/readyz")
	})
	t.Run("nothing secret is named or counted", func(t *testing.T) {
		throttle(t, s.Admin(t), "1")
		move(t, s.Admin(t), "secret", 0, 0, 2, 1)
		s.Brokers[2].Shutdown(t)
		commit(t, s.Admin(t), "secret-team", "shared", 0) // Once its coordinator has moved.
		for _, route := range everyRoute[1:] {
			awaitText(t, admin, route, "secret")
		}
		for _, path := range guardedPaths() {
			for _, viewer := range []site{alice, monitor} {
				_, body := viewer(t, path)
				require.NotContains(t, body, "secret", path)
			}
		}
		awaitText(t, alice, "overview", `"topics":2,"partitions":2,"groups":1`, `"lag":1}]`, `"endpoints":[]`)
		awaitText(t, admin, "overview", `"lag":9}]`)
		awaitText(t, alice, "status", `"user":"User:alice"`, "2 partitions, all in sync")
		awaitText(t, monitor, "reassignments", `"running":0`)
		for _, route := range []string{"topic?name=%s", "records?topic=%s", "group?name=%s-team"} {
			_, absent := alice(t, "/api/"+fmt.Sprintf(route, "absent"))
			requireRefusal(t, alice, fmt.Sprintf(route, "secret"), http.StatusNotFound, strings.ReplaceAll(absent, "absent", "secret"))
		}
	})
	t.Run("each thing takes its own right", func(t *testing.T) {
		require.Equal(t, []string{"hello", "again"}, ask[reading](t, alice, "records?topic=shared").values())
		awaitText(t, alice, "topic?name=shared", `"readable":true,"settings":null`)
		requireStatus(t, alice, http.StatusForbidden, "/api/records?topic=listed", "/api/reassignments", "/api/znode", "/metrics")
		requireStatus(t, monitor, http.StatusForbidden, "/api/records?topic=shared", "/api/znode", "/debug/pprof/heap")
		requireStatus(t, admin, http.StatusOK, "/debug/pprof/heap")
		_, metrics := admin(t, "/metrics")
		require.Contains(t, metrics, `topic="secret"`)
		_, metrics = monitor(t, "/metrics")
		require.Contains(t, metrics, `topic="shared"`)
		credentials := ask[struct{ Data field }](t, admin, "znode?path=/config/users/alice").Data.Start
		require.Contains(t, string(credentials), `"SCRAM-SHA-512": "[hidden]"`)
	})
	t.Run("tokens", func(t *testing.T) {
		awaitText(t, s.as(s.logIn(t, url.Values{"token": {s.token(t, "alice", time.Hour)}})), "status", "User:alice")
		requireStatus(t, s.as(http.Header{"Authorization": {"Bearer " + s.token(t, "monitor", time.Hour)}}), http.StatusOK, "/metrics")
		requireStatus(t, s.as(http.Header{"Authorization": {"Bearer " + s.token(t, "monitor", -time.Hour)}}), http.StatusUnauthorized, "/metrics")
	})
	t.Run("a session follows the ACLs, and ends", func(t *testing.T) {
		s.grant(t, kadm.NewACLs().Topics("shared").Deny("User:alice").Operations(kadm.OpRead))
		awaitText(t, alice, "records?topic=shared", "you may not read")
		s.send(t, s.trusting, http.MethodPost, "/api/logout", session, nil)
		requireStatus(t, alice, http.StatusUnauthorized, "/api/status")
	})
	t.Run("failures are limited", func(t *testing.T) {
		wrong := s.as(basic("alice", "not-her-secret"))
		requireStatus(t, wrong, http.StatusUnauthorized, "/api/status", "/metrics")
		awaitText(t, wrong, "status", "too many logins")
		harness.Eventually(t, "the right password to be refused too", func() error {
			wrong(t, "/api/status")
			_, body := s.send(t, s.trusting, http.MethodPost, "/api/login", nil, url.Values{"user": {"alice"}, "password": {harness.PasswordOf("alice")}})
			return lacking(body, []string{"too many logins"})
		})
		s.Brokers[0].AwaitOutput(t, "Refused an HTTP login")
		require.NotContains(t, s.Brokers[0].Output(), "-secret")
	})
}

func TestClientCertificates(t *testing.T) {
	t.Parallel()
	s := newSecured(t, kafka.SSL)
	s.Settings["ssl.client.auth"] = "requested"
	s.Start(t, harness.Klamm)
	holding := func(id *securitytest.Identity) site {
		config := s.trusting.Clone()
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &tls.Certificate{Certificate: [][]byte{id.Certificate.Raw}, PrivateKey: id.Key}, nil
		}
		return s.with(config, nil)
	}
	s.CreateTopic(t, "secret", nil, []int32{0})
	awaitText(t, holding(s.authority.Issue(t, "admin")), "topics", "secret")
	bob := holding(s.authority.Issue(t, "bob"))
	awaitText(t, bob, "status", `"user":"User:bob"`)
	awaitText(t, bob, "topics", `"total":0`)

	requireStatus(t, s.as(nil), http.StatusUnauthorized, guardedPaths()...)
	awaitText(t, s.as(nil), "login", "client certificate")
	const noAnswer = 0
	requireStatus(t, holding(securitytest.NewAuthority(t, "other").Issue(t, "admin")), noAnswer, "/api/status")
	requireStatus(t, holding(s.authority.Issue(t, "admin", securitytest.Expired)), noAnswer, "/api/status")
}

func TestWithoutUsersItStaysClosedUntilOpened(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(zktest.Start(t), withACLs)
	c.Settings["allow.everyone.if.no.acl.found"] = "true"
	c.Start(t, harness.Klamm)
	c.Settings["klamm.http.metrics.login.enable"] = "false"
	c.Start(t, harness.Klamm)
	c.Settings["klamm.http.security.listener"] = "plaintext"
	c.Start(t, harness.Klamm)

	requireStatus(t, c.Brokers[0].Get, http.StatusUnauthorized, guardedPaths()...)
	awaitText(t, c.Brokers[0].Get, "login", "no kind of user that the console can check")
	requireStatus(t, c.Brokers[1].Get, http.StatusOK, "/metrics")
	requireStatus(t, c.Brokers[1].Get, http.StatusUnauthorized, "/api/status")
	awaitText(t, c.Brokers[2].Get, "status", `"user":"User:ANONYMOUS"`)
	requireStatus(t, c.Brokers[2].Get, http.StatusForbidden, "/api/znode")
	requireStatus(t, c.Brokers[2].Get, http.StatusNotFound, "/debug/pprof/heap") // It is off.
}
