package api

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/broker/internal/network"
	"klamm/internal/security"
	"klamm/internal/security/authn"
	"klamm/kafka"
)

// loginStage is how far a connection has got with proving who it is.
type loginStage int

const (
	loggedIn          loginStage = iota // Also where there is nothing to prove.
	choosingMechanism                   // Before SaslHandshake.
	sendingTokens                       // In SaslAuthenticate, after a v1 handshake.
	sendingBareTokens                   // Without headers, after a v0 handshake.
	turnedAway
)

// login is a connection's authentication.
type login struct {
	stage loginStage

	listener  *authn.Listener // As it was when the exchange began.
	mechanism security.Mechanism
	exchange  authn.Exchange
	// These describe the last exchange that succeeded.
	proved *authn.Identity
	ends   time.Time // Zero if it holds for good.
}

// Logins counts the SASL exchanges that have ended, and refused certificates.
type Logins struct{ Accepted, Refused atomic.Uint64 }

// beginLogin gives a new connection the principal of its certificate, unless it
// has to log in by SASL.
func (s *session) beginLogin() {
	switch peer := s.client.Peer; {
	case peer.Protocol.UsesSASL():
		s.login = login{stage: choosingMechanism, listener: s.Listeners.Of(peer.Listener)}
	case peer.Certificate != nil:
		if proved, err := s.Listeners.Of(peer.Listener).CheckCertificate(peer.Certificate); err != nil {
			s.turnAway(err)
		} else {
			s.client.Principal = Principal(proved.Principal)
		}
	}
}

// turnAway logs the cause at once, since the client may hang up before its answer.
// The cause can quote a stranger, and so is cut short.
func (s *session) turnAway(cause error) {
	s.Logins.Refused.Add(1)
	s.Logging.Logger("security").Warn("Turned a client away", zap.Stringer("client", s.client.Address),
		zap.String("listener", string(s.client.Listener)), zap.String("cause", fmt.Sprintf("%.1000s", cause)))
	s.login.stage = turnedAway
}

// Probation implements network.Session.
func (s *session) Probation() (maxRequestBytes int) {
	if s.login.listener == nil || s.login.proved != nil {
		return 0
	}
	return s.login.listener.MaxLoginBytes
}

// admit lets through only the requests that belong to the stage.
func (l *login) admit(now time.Time, key kmsg.Key) error {
	switch {
	case l.stage == loggedIn && (l.ends.IsZero() || now.Before(l.ends) || key == kmsg.SASLHandshake):
	case l.stage == loggedIn:
		return fmt.Errorf("the login of %q has run out, and the client did not repeat it", l.proved.Principal)
	case l.stage == turnedAway:
		return net.ErrClosed
	case l.stage == choosingMechanism && (key == kmsg.ApiVersions || key == kmsg.SASLHandshake):
	case l.stage == sendingTokens && key == kmsg.SASLAuthenticate:
	default:
		return fmt.Errorf("the client sent %s without logging in; it may lack security.protocol", key.Name())
	}
	return nil
}

// stepLogin hands the exchange a token. If that turns the client away, the error
// is what the client may be told.
func (s *session) stepLogin(now time.Time, token []byte) (challenge []byte, err error) {
	l := &s.login
	challenge, proved, err := l.exchange.Step(now, token)
	if err == nil && proved != nil && l.proved != nil && proved.Principal != l.proved.Principal {
		err = errors.New("a connection cannot change its principal")
	}
	if err != nil {
		s.turnAway(fmt.Errorf("a login by %s was refused: %w", l.mechanism, err))
		return nil, kafka.Errorf(kafka.SASLAuthenticationFailed, "Authentication failed: the credentials for %s are not valid", l.mechanism)
	}
	if proved != nil {
		s.Logins.Accepted.Add(1)
		s.client.Principal = Principal(proved.Principal)
		l.stage, l.exchange, l.proved, l.ends = loggedIn, nil, proved, l.listener.SessionEnd(l.mechanism, proved, now)
	}
	return challenge, nil
}

// farewell is the last reply to a client that is turned away. It is late, which
// slows the guessing of passwords, and it closes the connection.
type farewell struct {
	network.Reply
	due time.Time
}

// orFarewell returns the reply as it is, unless the client has been turned away.
func (s *session) orFarewell(now time.Time, reply network.Reply) network.Reply {
	if s.login.stage != turnedAway {
		return reply
	}
	return farewell{reply, now.Add(s.Config().Security.FailureDelay)}
}

func (f farewell) Poll(now time.Time, out *network.Output) (time.Time, error) {
	if now.Before(f.due) {
		return f.due, nil
	}
	_, err := f.Reply.Poll(now, out)
	return time.Time{}, cmp.Or(err, net.ErrClosed)
}
