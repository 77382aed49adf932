package login

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/auth"
	"klamm/broker/internal/console"
	"klamm/config"
	"klamm/internal/security"
	"klamm/internal/security/authn"
	"klamm/kafka"
)

// sessionHeader carries a page's session. A cookie would also go to every other
// port of the host, and with requests that other sites cause.
const sessionHeader = "Klamm-Session"

const anonymous = "User:ANONYMOUS"

// Guard authenticates the requests of one broker. It is safe for concurrent use.
type Guard struct {
	Config      *config.Broker
	Listener    func(kafka.ListenerName) *authn.Listener
	Credentials authn.Credentials
	Authorizer  *auth.Authorizer
	Logger      *zap.Logger

	sessions sessions
	attempts attempts
}

// Ways says how one can log in, and otherwise what to do.
type Ways struct {
	Password bool   `json:"password"`
	Token    bool   `json:"token"`
	Advice   string `json:"advice"`
}

var (
	errUnknown = console.Refuse(http.StatusUnauthorized, "log in first")
	errPlain   = console.Refuse(http.StatusUpgradeRequired, "this broker has TLS: use https:// at the same address")
	errWrong   = console.Refuse(http.StatusUnauthorized, "the user, password or token is wrong")
)

// TLS returns the configuration that the HTTP listener should offer, if any.
func (g *Guard) TLS() *tls.Config { return g.policy().TLS }

// LacksTLS reports whether a request came in the clear and should not have.
func (g *Guard) LacksTLS(r *http.Request) bool { return r.TLS == nil && g.TLS() != nil }

// Secured reports whether the cluster has ACLs, or a listener that asks who one is.
func (g *Guard) Secured() bool { return g.policy().secured }

// Ways returns the ways to log in that are open to the sender of a request.
func (g *Guard) Ways(r *http.Request) Ways {
	p := g.policy()
	switch {
	case p.takesCertificates():
		return Ways{Advice: "Give your browser a client certificate that this cluster trusts, and open the page again."}
	case !p.takesPasswords() && !p.takesTokens():
		return Ways{Advice: "This cluster is secured, and has no kind of user that the console can check: " +
			"PLAIN, SCRAM, OAUTHBEARER or client certificates. See klamm.http.security.listener."}
	case r.TLS == nil && !p.named && !hostOf(r).IsLoopback():
		return Ways{Advice: "Without TLS, logins are taken only from the broker's own machine. Use a tunnel, or see klamm.http.security.listener."}
	}
	return Ways{Password: p.takesPasswords(), Token: p.takesTokens()}
}

// Identify says who sent a request: by its certificate, by its session, or by
// the Basic or Bearer credentials that a program sends.
func (g *Guard) Identify(r *http.Request) (auth.Subject, error) {
	p, who := g.policy(), auth.Subject{Host: hostOf(r)}
	user, password, basic := r.BasicAuth()
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	var proved *authn.Identity
	var err error
	switch {
	case g.LacksTLS(r):
		err = errPlain
	case p.takesAnyone():
		proved = &authn.Identity{Principal: anonymous}
	case p.takesCertificates() && len(r.TLS.VerifiedChains) > 0:
		if proved, err = p.CheckCertificate(r.TLS.PeerCertificates[0]); err != nil {
			err = console.Refuse(http.StatusForbidden, "%v", err)
		}
	case r.Header.Get(sessionHeader) != "":
		proved, err = g.sessions.find(time.Now(), r.Header.Get(sessionHeader))
	case basic:
		proved, err = g.check(r, user, password, "")
	case strings.EqualFold(scheme, "Bearer"):
		proved, err = g.check(r, "", "", token)
	default:
		err = errUnknown
	}
	if err != nil {
		return who, err
	}
	who.Principal = proved.Principal
	return who, nil
}

// LogIn takes a form with a user and a password, or a token, and opens a session.
func (g *Guard) LogIn(r *http.Request) (session string, err error) {
	if g.LacksTLS(r) {
		return "", errPlain
	}
	proved, err := g.check(r, r.PostFormValue("user"), r.PostFormValue("password"), r.PostFormValue("token"))
	if err != nil {
		return "", err
	}
	g.Logger.Info("Logged in to the console", zap.String("principal", proved.Principal), zap.Stringer("client", hostOf(r)))
	return g.sessions.open(time.Now(), *proved), nil
}

// LogOut ends a request's session.
func (g *Guard) LogOut(r *http.Request) { g.sessions.end(r.Header.Get(sessionHeader)) }

// check tries a token, or else a password. The identity expires when a Kafka
// client with the same proof would have to log in again.
func (g *Guard) check(r *http.Request, user, password, token string) (*authn.Identity, error) {
	if advice := g.Ways(r).Advice; advice != "" {
		return nil, console.Refuse(http.StatusForbidden, "%s", strings.TrimSuffix(advice, "."))
	}
	p, now, host := g.policy(), time.Now(), hostOf(r)
	if wait := g.attempts.begin(now, host); wait > 0 {
		return nil, console.Refuse(http.StatusTooManyRequests, "too many logins from this address have failed; wait %v", wait.Truncate(time.Second)+time.Second)
	}
	var proved *authn.Identity
	mechanisms, why := passwordMechanisms, errors.New("the user or the password is wrong")
	if token != "" {
		mechanisms = []security.Mechanism{security.OAuthBearer}
		proved, why = p.CheckBearer(now, strings.TrimSpace(token))
	} else {
		proved = p.CheckPassword(g.Credentials, user, password)
	}
	if proved == nil {
		// The name stays out of the log: it may be a password in the wrong field.
		g.Logger.Warn("Refused an HTTP login", zap.Stringer("client", host), zap.Error(why))
		return nil, errWrong
	}
	g.attempts.succeed(host)
	for _, mechanism := range mechanisms {
		proved.Expires = p.SessionEnd(mechanism, proved, now)
	}
	return proved, nil
}

// Require serves a program, such as Prometheus, if entitled holds of it.
func (g *Guard) Require(right string, entitled func(auth.Subject) bool, serve func(http.ResponseWriter, *http.Request, auth.Subject)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !g.Secured() {
			serve(w, r, auth.Subject{Principal: anonymous, Host: hostOf(r)})
			return
		}
		who, err := g.Identify(r)
		if err == nil && !entitled(who) {
			err = console.Refuse(http.StatusForbidden, "this takes %s", right)
		}
		if err == nil {
			serve(w, r, who)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="Klamm", charset="UTF-8"`)
		http.Error(w, err.Error(), console.StatusOf(err))
	})
}

// hostOf believes no header: ACLs name hosts, and failures are counted by host.
func hostOf(r *http.Request) netip.Addr {
	address, _ := netip.ParseAddrPort(r.RemoteAddr) // The server wrote it.
	return address.Addr().Unmap().WithZone("")
}
