package security

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Mechanism is the name of a SASL mechanism.
type Mechanism string

// The mechanisms that Kafka has.
const (
	Plain       Mechanism = "PLAIN"
	SCRAMSHA256 Mechanism = "SCRAM-SHA-256"
	SCRAMSHA512 Mechanism = "SCRAM-SHA-512"
	OAuthBearer Mechanism = "OAUTHBEARER"
	GSSAPI      Mechanism = "GSSAPI"
)

const kafkaSecurity = "org.apache.kafka.common.security."

var moduleClasses = map[Mechanism]string{
	Plain:       kafkaSecurity + "plain.PlainLoginModule",
	SCRAMSHA256: kafkaSecurity + "scram.ScramLoginModule",
	SCRAMSHA512: kafkaSecurity + "scram.ScramLoginModule",
	OAuthBearer: kafkaSecurity + "oauthbearer.OAuthBearerLoginModule",
	GSSAPI:      "com.sun.security.auth.module.Krb5LoginModule",
}

// knownPlugIns gives, for each setting that names a Java class, those of Kafka's
// own classes whose work Klamm does.
var knownPlugIns = map[string][]string{
	"sasl.server.callback.handler.class": {
		"plain.internals.PlainServerCallbackHandler", "scram.internals.ScramServerCallbackHandler",
		"authenticator.SaslServerCallbackHandler",
		"oauthbearer.OAuthBearerValidatorCallbackHandler", "oauthbearer.secured.OAuthBearerValidatorCallbackHandler",
	},
	"sasl.login.callback.handler.class": {
		"oauthbearer.OAuthBearerLoginCallbackHandler", "oauthbearer.secured.OAuthBearerLoginCallbackHandler",
	},
	"sasl.client.callback.handler.class": nil,
	"sasl.login.class":                   nil,
}

// ModuleClass returns the class of the mechanism's login module.
func (m Mechanism) ModuleClass() string { return moduleClasses[m] }

// LoginModule returns the mechanism's module: that of sasl.jaas.config, or else
// one from the first of the sections that the JAAS file has. Found is false if
// neither has one. Any mechanism, module or handler that Klamm does not know is
// an error, because it may be there to turn someone away.
func (m Mechanism) LoginModule(s Settings, sections ...string) (module LoginModule, found bool, err error) {
	if m.ModuleClass() == "" {
		return module, false, fmt.Errorf("the SASL mechanism %q is none of %q", m, slices.Sorted(maps.Keys(moduleClasses)))
	}
	if err := checkPlugIns(s); err != nil {
		return module, false, err
	}
	modules, err := configuredModules(s, sections)
	for _, candidate := range slices.Backward(modules) {
		if candidate.Class == m.ModuleClass() {
			module, found = candidate, true
		} else if !slices.Contains(slices.Collect(maps.Values(moduleClasses)), candidate.Class) {
			return module, false, fmt.Errorf("the login module %q is not one of Kafka's own, and Klamm cannot load Java classes", candidate.Class)
		}
	}
	return module, found, err
}

// MissingModule says where a mechanism's login module was looked for.
func (m Mechanism) MissingModule(section string) error {
	return fmt.Errorf("%s needs %s, in sasl.jaas.config or in section %s of the file that "+
		"KAFKA_OPTS=-Djava.security.auth.login.config=FILE names", m, m.ModuleClass(), section)
}

func configuredModules(s Settings, sections []string) ([]LoginModule, error) {
	inline := s.Get("sasl.jaas.config")
	if inline == "" {
		return JAASSection(sections...)
	}
	module, err := ParseJAAS(inline)
	if err != nil {
		return nil, fmt.Errorf("sasl.jaas.config: %w", err)
	}
	return []LoginModule{module}, nil
}

func checkPlugIns(s Settings) error {
	for _, name := range slices.Sorted(maps.Keys(knownPlugIns)) {
		if class := s.Get(name); class != "" && !slices.Contains(knownPlugIns[name], strings.TrimPrefix(class, kafkaSecurity)) {
			return fmt.Errorf("%s: Klamm does not know %q, and cannot load Java classes", name, class)
		}
	}
	return nil
}
