package broker

import (
	"crypto/tls"
	"fmt"
	"slices"

	"klamm/internal/security/authn"
	"klamm/kafka"
	"klamm/zkstore"
)

// loadSecurity reads the listeners' keys and logins, and writes nothing. It needs
// ZooKeeper, because their passwords may be among the live settings alone.
func (b *broker) loadSecurity(store *zkstore.Store) error {
	// The node reports what is not in force.
	entities := []zkstore.Entity{zkstore.DefaultBrokerEntity(), zkstore.BrokerEntity(b.self.ID)}
	live, damaged, err := store.ConfigsOfEach(entities)
	if err != nil {
		return err
	}
	if len(damaged) > 0 && slices.ContainsFunc(b.options.Config.Listeners, func(e kafka.Endpoint) bool { return e.Protocol != kafka.Plaintext }) {
		return fmt.Errorf("%w; it may hold settings that guard a listener, so repair or delete it", damaged[0])
	}
	settings, _ := b.options.Config.WithDynamic(live[entities[0]], live[entities[1]])
	b.security, err = authn.Load(settings, b.logging.Logger("security"))
	return err
}

func (b *broker) closeSecurity() {
	if b.security != nil {
		b.security.Close()
	}
}

// resealPasswords completes a change of password.encoder.secret.
func (b *broker) resealPasswords(store *zkstore.Store) error {
	own := zkstore.BrokerEntity(b.self.ID)
	live, _, err := store.ConfigsOfEach([]zkstore.Entity{own})
	if err != nil {
		return err
	}
	if changed, err := b.options.Config.Reseal(live[own]); !changed {
		return err
	}
	return store.SetConfig(own, live[own])
}

func (b *broker) tlsOf(listener kafka.ListenerName) *tls.Config { return b.security.Of(listener).TLS }
