package authn

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"klamm/config"
	"klamm/internal/security"
	"klamm/kafka"
)

// Listeners holds the Listener in force for each of a broker's listeners. A
// reload affects the connections and logins that follow it.
type Listeners struct {
	logger    *zap.Logger
	current   atomic.Pointer[generation]
	reloading sync.Mutex
}

type generation map[kafka.ListenerName]loaded

type loaded struct {
	*Listener
	source [sha256.Size]byte // A digest of the settings and stores that it was made of.
}

// Load reads every key store and login module that the broker's listeners need.
func Load(settings *config.Broker, logger *zap.Logger) (*Listeners, error) {
	l := &Listeners{logger: logger}
	l.current.Store(&generation{})
	return l, errors.Join(settings.CheckLivePlugIns(), l.Reload(settings))
}

// Of returns a listener of this broker's, or nil.
func (l *Listeners) Of(name kafka.ListenerName) *Listener { return (*l.current.Load())[name].Listener }

// Check returns the error that Reload would.
func (l *Listeners) Check(settings *config.Broker) error {
	old := *l.current.Load()
	next, err := old.next(settings)
	next.closeUnlessIn(old)
	return err
}

// Reload takes up the settings and the stores that have changed. A listener for
// which they are not usable stays as it was.
func (l *Listeners) Reload(settings *config.Broker) error {
	l.reloading.Lock()
	defer l.reloading.Unlock()
	old := *l.current.Load()
	next, err := old.next(settings)
	l.current.Store(&next)
	old.closeUnlessIn(next)
	for name, listener := range next {
		if listener != old[name] && listener.Stores != nil {
			l.report(name, listener.Stores)
		}
	}
	return err
}

func (l *Listeners) report(name kafka.ListenerName, stores *security.TLS) {
	logger := l.logger.With(zap.String("listener", string(name)))
	for _, note := range stores.Notes {
		logger.Warn(note)
	}
	for _, certificate := range stores.Certificates() {
		log, event := logger.Info, "Loaded a certificate"
		if time.Now().After(certificate.NotAfter) {
			log, event = logger.Error, "Loaded a certificate that has expired"
		}
		log(event, zap.Stringer("subject", certificate.Subject), zap.Time("expires", certificate.NotAfter))
	}
}

// Close ends what the listeners keep running.
func (l *Listeners) Close() { l.current.Load().closeUnlessIn(nil) }

func (g generation) closeUnlessIn(kept generation) {
	for name, listener := range g {
		if listener != kept[name] {
			listener.Peer.Close()
		}
	}
}

func (g generation) next(settings *config.Broker) (next generation, failure error) {
	next = generation{}
	for _, endpoint := range settings.Listeners {
		name, source := endpoint.Listener, sourceOf(settings, endpoint)
		old, running := g[name]
		if running {
			if next[name] = old; old.source == source {
				continue
			}
		}
		listener, err := loadListener(settings, endpoint)
		if err == nil && running && old.Stores != nil {
			if err = checkSuccessor(settings, name, old.Stores, listener.Stores); err != nil {
				listener.Peer.Close()
			}
		}
		if err != nil {
			failure = errors.Join(failure, fmt.Errorf("listener %s: %w", name, err))
		} else {
			next[name] = loaded{listener, source}
		}
	}
	return next, failure
}

func sourceOf(settings *config.Broker, endpoint kafka.Endpoint) (digest [sha256.Size]byte) {
	if endpoint.Protocol == kafka.Plaintext {
		return digest
	}
	s := security.Settings(settings.ListenerSettings(endpoint.Listener, ""))
	all := fmt.Appendf(nil, "%q", s)
	for _, mechanism := range enabledMechanisms(s) {
		all = fmt.Appendf(all, "%q", settings.ListenerSettings(endpoint.Listener, mechanism))
	}
	for _, location := range []string{"ssl.keystore.location", "ssl.truststore.location"} {
		content, _ := security.ReadFile(s.Get(location)) // Loading reports a store that cannot be read.
		all = append(all, content...)
	}
	return sha256.Sum256(all)
}

// checkSuccessor refuses stores that would lock out those whom the old ones let
// in: clients check the host names, and other brokers' ACLs name the subject.
func checkSuccessor(settings *config.Broker, name kafka.ListenerName, old, next *security.TLS) error {
	for _, was := range old.Certificates() {
		if !slices.ContainsFunc(next.Certificates(), func(is *x509.Certificate) bool {
			return (settings.Security.AllowSubjectChanges || is.Subject.String() == was.Subject.String()) &&
				(settings.Security.AllowHostNameChanges || !slices.ContainsFunc(hostsOf(was), func(host string) bool {
					return !slices.Contains(hostsOf(is), host)
				}))
		}) {
			return fmt.Errorf("the new certificate must keep the subject %q and the host names %q, "+
				"unless ssl.allow.dn.changes or ssl.allow.san.changes is set", was.Subject, hostsOf(was))
		}
	}
	if joinsBrokers(settings, name) && old.TrustsItself() == nil {
		return next.TrustsItself()
	}
	return nil
}

func hostsOf(certificate *x509.Certificate) []string {
	hosts := slices.Clone(certificate.DNSNames)
	for _, address := range certificate.IPAddresses {
		hosts = append(hosts, address.String())
	}
	return hosts
}
