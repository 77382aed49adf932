package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"klamm/internal/properties"
	"klamm/kafka"
)

// A setting can be given for one listener as listener.name.LISTENER.SETTING, and
// one of SASL's for one mechanism there as listener.name.LISTENER.MECHANISM.SETTING.
// Kafka looks for both names in lower case only.
const listenerPrefix = "listener.name."

var prefixedName = regexp.MustCompile(`^listener\.name\.[^.A-Z]+\.(?:[^.A-Z]+\.(sasl\..+|connections\.max\.reauth\.ms)|(.+))$`)

// find returns the row of a setting, or nil. For a name with a prefix it
// derives one.
func (t table) find(name string) *setting {
	parts := prefixedName.FindStringSubmatch(name)
	if parts == nil {
		return t[name]
	}
	plain := t[parts[1]+parts[2]]
	if plain == nil || (!plain.perListener && plain.support == honoured) {
		return nil
	}
	derived := *plain
	derived.name, derived.plain, derived.live = name, plain, plain.live || plain.liveForListener
	return &derived
}

func prefixOf(listener kafka.ListenerName) string {
	return listenerPrefix + strings.ToLower(string(listener)) + "."
}

// checkPrefix fails if name has the prefix of a listener that b lacks. A slip
// there would leave the listener that was meant without its certificate or limit.
func (b *Broker) checkPrefix(name string) error {
	rest, prefixed := strings.CutPrefix(name, listenerPrefix)
	if !prefixed || slices.ContainsFunc(b.Listeners, func(e kafka.Endpoint) bool { return strings.HasPrefix(name, prefixOf(e.Listener)) }) {
		return nil
	}
	listener, _, _ := strings.Cut(rest, ".")
	return fmt.Errorf("listeners has none called %s", properties.Quote(strings.ToUpper(listener)))
}

// forListener returns a listener's own value of a setting, or else the broker's.
func (b *Broker) forListener(listener kafka.ListenerName, name string) value {
	if own, set := b.values[prefixOf(listener)+name]; set {
		return own
	}
	return b.values.get(name)
}

// ListenerSettings returns those settings that a listener can have of its own,
// as they are in force on it for a SASL mechanism, which may be empty. The
// names have no prefix. The values include passwords.
func (b *Broker) ListenerSettings(listener kafka.ListenerName, mechanism string) map[string]string {
	settings := map[string]string{}
	for name, s := range brokerTable {
		if !s.perListener {
			continue
		}
		v, forMechanism := b.values[prefixOf(listener)+strings.ToLower(mechanism)+"."+name]
		if !forMechanism && name == jaasSetting {
			continue
		} else if !forMechanism {
			v = b.forListener(listener, name)
		}
		if !v.null {
			settings[name] = v.text
		}
	}
	// Kafka ignored the broker's value on SASL listeners before it had this one (KIP-684).
	if _, own := b.values[prefixOf(listener)+clientAuthSetting]; !own {
		if endpoint, _ := (kafka.Broker{Endpoints: b.Listeners}).Endpoint(listener); endpoint.Protocol.UsesSASL() {
			delete(settings, clientAuthSetting)
		}
	}
	return settings
}
