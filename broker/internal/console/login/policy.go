// Package login finds out who sent an HTTP request. The console has no users of
// its own: it borrows the TLS and the users of one of the broker's listeners.
//
// It fails closed. On a secured cluster nobody is anonymous, and no secret is
// taken in the clear from another machine, unless the operator has named a
// listener that does the same.
package login

import (
	"crypto/tls"
	"slices"

	"klamm/internal/security"
	"klamm/internal/security/authn"
	"klamm/kafka"
)

// policy is how requests are authenticated at one moment. It is worked out for
// each, since the listeners' settings are live.
type policy struct {
	*authn.Listener
	endpoint kafka.Endpoint
	// named is whether the operator chose the listener.
	named bool
	// secured is whether the cluster has ACLs or any listener that asks who one is.
	secured bool
}

func (g *Guard) policy() (best policy) {
	secured := g.Authorizer != nil
	for _, endpoint := range g.Config.Listeners {
		p := policy{Listener: g.Listener(endpoint.Listener), endpoint: endpoint, named: endpoint.Listener == g.Config.HTTP.SecurityListener}
		secured = secured || len(p.Mechanisms) > 0 || p.takesCertificates()
		if best.Listener == nil || slices.Compare(g.merits(p), g.merits(best)) > 0 {
			best = p
		}
	}
	best.secured = secured
	return best
}

// merits are what speaks for a listener, the weightiest first.
func (g *Guard) merits(p policy) (merits []int) {
	name := p.endpoint.Listener
	for _, merit := range []bool{
		p.named,
		p.takesPasswords() || p.takesTokens() || p.takesCertificates(),
		p.TLS != nil,
		name != g.Config.ControlPlaneListener,
		name != g.Config.InterBrokerListener, // Its users may be the brokers alone.
	} {
		if merits = append(merits, 0); merit {
			merits[len(merits)-1] = 1
		}
	}
	return merits
}

var passwordMechanisms = []security.Mechanism{security.Plain, security.SCRAMSHA256, security.SCRAMSHA512}

func (p policy) has(mechanism security.Mechanism) bool {
	return slices.Contains(p.Mechanisms, string(mechanism))
}

func (p policy) takesPasswords() bool { return slices.ContainsFunc(passwordMechanisms, p.has) }

func (p policy) takesTokens() bool { return p.has(security.OAuthBearer) }

// takesCertificates is false with SASL, where a certificate names nobody.
func (p policy) takesCertificates() bool {
	return p.endpoint.Protocol == kafka.SSL && p.TLS.ClientAuth != tls.NoClientCert
}

func (p policy) takesAnyone() bool {
	return !p.secured || p.named && len(p.Mechanisms) == 0 && !p.takesCertificates()
}
