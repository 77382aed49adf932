// Package authn finds out who a broker's clients are: from a certificate, or by
// a SASL exchange. It also holds what the broker shows to other brokers.
//
// It fails closed. A setting that it cannot follow is an error, never a default.
package authn

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"klamm/internal/security"
	"klamm/internal/security/login"
)

// Identity is who a client has proved to be.
type Identity struct {
	Principal string    // Such as "User:alice".
	Expires   time.Time // When the proof stops holding; zero for never.
	ByToken   bool      // The proof was a delegation token of the principal's.
}

func user(name string) *Identity { return &Identity{Principal: "User:" + name} }

// Exchange is the server's side of one SASL login.
type Exchange interface {
	// Step takes the client's message. The login is complete once there is an
	// identity. A nil challenge, unlike an empty one, means that none is to be
	// sent. An error is for the broker's log: it may tell a stranger too much.
	Step(now time.Time, message []byte) (challenge []byte, proved *Identity, err error)
}

// mechanism is a SASL mechanism as one listener has it.
type mechanism interface {
	begin(known Credentials, client netip.Addr) Exchange
}

// Listener is how one listener authenticates. It never changes.
type Listener struct {
	// TLS is nil unless the protocol has TLS.
	TLS *tls.Config
	// Mechanisms is empty unless it has SASL.
	Mechanisms []string
	// MaxLoginBytes bounds the requests of a client that has not logged in.
	MaxLoginBytes int
	// Peer connects to the same listener of other brokers, if brokers use it.
	Peer login.Client
	// Stores is nil unless the protocol has TLS.
	Stores *security.TLS

	subjectRules subjectRules
	mechanisms   map[security.Mechanism]mechanism
	maxSessions  map[security.Mechanism]time.Duration
}

// Begin starts a login, or returns nil if the listener lacks the mechanism.
func (l *Listener) Begin(name security.Mechanism, known Credentials, client netip.Addr) Exchange {
	if m := l.mechanisms[name]; m != nil {
		return m.begin(known, client)
	}
	return nil
}

// SessionEnd is when a client that has just logged in must have done so again
// (KIP-368), or zero if it need not.
func (l *Listener) SessionEnd(name security.Mechanism, proved *Identity, now time.Time) time.Time {
	if longest := l.maxSessions[name]; longest > 0 && (proved.Expires.IsZero() || proved.Expires.Sub(now) > longest) {
		return now.Add(longest)
	}
	return proved.Expires
}

// CheckCertificate gives the identity of a client whose certificate TLS has verified.
func (l *Listener) CheckCertificate(certificate *x509.Certificate) (*Identity, error) {
	subject, err := distinguishedName(certificate.RawSubject)
	if err != nil {
		return nil, err
	}
	name, mapped := l.subjectRules.apply(subject)
	if !mapped {
		return nil, fmt.Errorf("none of ssl.principal.mapping.rules applies to %q", subject)
	}
	return user(name), nil
}

var (
	errWrongPassword = errors.New("the password is wrong")
	errUnknownUser   = errors.New("the user is unknown")
)

// CheckPassword is a login without SASL, by whichever of PLAIN and SCRAM the
// listener has. It returns nil unless the password is the user's.
func (l *Listener) CheckPassword(known Credentials, name, password string) *Identity {
	for _, m := range l.mechanisms {
		checker, hasPasswords := m.(interface {
			check(known Credentials, name, password string) error
		})
		if hasPasswords && checker.check(known, name, password) == nil {
			return user(name)
		}
	}
	return nil
}

// CheckBearer is a login by OAUTHBEARER without SASL.
func (l *Listener) CheckBearer(now time.Time, token string) (*Identity, error) {
	if m, enabled := l.mechanisms[security.OAuthBearer].(*bearerMechanism); enabled {
		return m.check(now, token)
	}
	return nil, errors.New("the listener does not have OAUTHBEARER")
}
