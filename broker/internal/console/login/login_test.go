package login

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"klamm/broker/internal/console"
	"klamm/config"
	"klamm/internal/security"
	"klamm/internal/security/authn"
	"klamm/internal/security/securitytest"
	"klamm/kafka"
)

// guardOf has the listeners OPEN, ENCRYPTED, CLEAR and SAFE to choose from. The
// last two have the user alice.
func guardOf(t *testing.T, listeners string, more map[string]string) *Guard {
	all := securitytest.NewAuthority(t, "authority").Issue(t, "broker").Stores(t, "PEM")
	users := security.Plain.ModuleClass() + ` required user_alice="word";`
	maps.Copy(all, map[string]string{
		"listeners": "OPEN://127.0.0.1:1," + listeners, "inter.broker.listener.name": "OPEN", "sasl.enabled.mechanisms": "PLAIN",
		"listener.security.protocol.map":             "OPEN:PLAINTEXT,ENCRYPTED:SSL,CLEAR:SASL_PLAINTEXT,SAFE:SASL_SSL",
		"listener.name.clear.plain.sasl.jaas.config": users, "listener.name.safe.plain.sasl.jaas.config": users,
	})
	maps.Copy(all, more)
	settings, _, err := config.FromMap(all)
	require.NoError(t, err)
	loaded, err := authn.Load(settings, zap.NewNop())
	require.NoError(t, err)
	t.Cleanup(loaded.Close)
	return &Guard{Config: settings, Listener: loaded.Of, Logger: zap.NewNop()}
}

func loginFrom(address string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/api/login", strings.NewReader("user=alice&password=word"))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.RemoteAddr = address
	return r
}

func TestTheListenerWithUsersAndTLSIsChosen(t *testing.T) {
	for listeners, want := range map[string]kafka.ListenerName{
		"ENCRYPTED://:2": "ENCRYPTED", "ENCRYPTED://:2,CLEAR://:3": "CLEAR", "CLEAR://:3,SAFE://:4,ENCRYPTED://:2": "SAFE",
	} {
		p := guardOf(t, listeners, nil).policy()
		require.Equal(t, want, p.endpoint.Listener)
		require.Equal(t, want == "ENCRYPTED", p.takesAnyone())
	}
	_, _, err := config.FromMap(map[string]string{"klamm.http.security.listener": "ABSENT"})
	require.ErrorContains(t, err, "listeners has none called ABSENT")
}

func TestAPasswordInTheClearNeedsLoopbackOrConsent(t *testing.T) {
	guard := guardOf(t, "CLEAR://:3", nil)
	_, err := guard.LogIn(loginFrom("192.0.2.1:1"))
	require.ErrorContains(t, err, "only from the broker's own machine")
	_, err = guard.LogIn(loginFrom("[::1]:1"))
	require.NoError(t, err)
	_, err = guardOf(t, "CLEAR://:3", map[string]string{"klamm.http.security.listener": "CLEAR"}).LogIn(loginFrom("192.0.2.1:1"))
	require.NoError(t, err)
	_, err = guardOf(t, "SAFE://:4", nil).LogIn(loginFrom("127.0.0.1:1"))
	require.Equal(t, http.StatusUpgradeRequired, console.StatusOf(err))
}

func TestSessionsEnd(t *testing.T) {
	for reauth, life := range map[string]time.Duration{"0": longestSession, "60000": time.Minute} {
		guard := guardOf(t, "CLEAR://:3", map[string]string{"connections.max.reauth.ms": reauth})
		synctest.Test(t, func(t *testing.T) {
			request := loginFrom("127.0.0.1:1")
			session, err := guard.LogIn(request)
			require.NoError(t, err)
			request.Header.Set(sessionHeader, session)
			time.Sleep(life - time.Second)
			who, err := guard.Identify(request)
			require.NoError(t, err)
			require.Equal(t, "User:alice", who.Principal)
			time.Sleep(time.Second)
			_, err = guard.Identify(request)
			require.ErrorIs(t, err, errUnknown)
		})
	}
}

func TestSessionsAreBounded(t *testing.T) {
	var s sessions
	now := time.Now()
	first, second := s.open(now, authn.Identity{}), s.open(now.Add(time.Second), authn.Identity{})
	for range maxSessions - 1 {
		s.open(now.Add(time.Minute), authn.Identity{})
	}
	_, err := s.find(now, first)
	require.Error(t, err)
	_, err = s.find(now, second)
	require.NoError(t, err)
}

func TestFailuresAreLimitedByNetwork(t *testing.T) {
	var a attempts
	now, host := time.Now(), netip.MustParseAddr("2001:db8::1")
	for range freeFailures {
		require.Zero(t, a.begin(now, host))
		a.succeed(host)
		require.Zero(t, a.begin(now, host), "a success forgives no failure")
	}
	require.Equal(t, penalty, a.begin(now, host.Next()))
	require.Zero(t, a.begin(now, netip.MustParseAddr("2001:db8:0:1::1")))
	require.Zero(t, a.begin(now.Add(penalty), host))
	require.Equal(t, penalty, a.begin(now.Add(penalty), host))

	allowed, other := 0, netip.MustParseAddr("10.0.0.0")
	for range maxNetworks + 100 {
		if other = other.Next(); a.begin(now, other) == 0 {
			allowed++
		}
	}
	require.Equal(t, maxNetworks-2+freeFailures, allowed)
	require.Len(t, a.forgiven, maxNetworks+1)
}
