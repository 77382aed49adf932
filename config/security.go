package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// Security holds the settings of authentication that are the same on every
// listener. Broker.ListenerSettings gives the others.
type Security struct {
	InterBrokerMechanism  string
	AuthenticationTimeout time.Duration
	FailureDelay          time.Duration // Before a failed login is answered.
	// Whether a certificate that replaces another while the broker runs may differ so.
	AllowSubjectChanges, AllowHostNameChanges bool

	TokenSecret        string // Empty if there are no delegation tokens.
	TokenMaxLifetime   time.Duration
	TokenRenewalPeriod time.Duration
	TokenCheckInterval time.Duration
}

const (
	jaasSetting       = "sasl.jaas.config"
	clientAuthSetting = "ssl.client.auth"
)

// forListeners marks rows that a listener can have of its own, and change live.
func forListeners(rows ...setting) []setting {
	for i := range rows {
		rows[i].perListener, rows[i].liveForListener = true, true
	}
	return rows
}

var (
	storeType   = matching("JKS, PKCS12 or PEM", `^(?i:JKS|PKCS12|PEM)$`)
	tlsSettings = section{title: "TLS", settings: append(forListeners([]setting{
		{name: "ssl.keystore.location", kind: stringKind, initial: unset, help: "The file with the broker's key and certificate."},
		{name: "ssl.keystore.type", kind: stringKind, initial: "JKS", valid: storeType, help: "Its format. JKS and PKCS12 each read both."},
		{name: "ssl.keystore.password", kind: passwordKind, initial: unset, help: "Its password."},
		{name: "ssl.key.password", kind: passwordKind, initial: unset, help: "The password of the key, in a JKS store or in PEM."},
		{name: "ssl.keystore.key", kind: passwordKind, initial: unset, help: "The key in PEM, in place of a file."},
		{name: "ssl.keystore.certificate.chain", kind: passwordKind, initial: unset, help: "That key's certificates in PEM."},
		{name: "ssl.truststore.location", kind: stringKind, initial: unset,
			help: "The file with the authorities that vouch for clients and other brokers. Unset, they are the system's."},
		{name: "ssl.truststore.type", kind: stringKind, initial: "JKS", valid: storeType, help: "Its format."},
		{name: "ssl.truststore.password", kind: passwordKind, initial: unset, help: "Its password."},
		{name: "ssl.truststore.certificates", kind: passwordKind, initial: unset, help: "The authorities in PEM, in place of a file."},
		{name: clientAuthSetting, kind: stringKind, initial: "none", valid: matching("none, requested or required", `^(?i:none|requested|required)$`),
			help: "Whether clients show a certificate. On a SASL_SSL listener it counts only with that listener's prefix."},
		{name: "ssl.principal.mapping.rules", kind: stringKind, initial: "DEFAULT", help: "How the subject of a client's certificate becomes a user's name."},
		{name: "ssl.endpoint.identification.algorithm", kind: stringKind, initial: "https",
			help: "Empty leaves the host names in other brokers' certificates unchecked."},
		{name: "ssl.enabled.protocols", kind: listKind, initial: "TLSv1.2,TLSv1.3", help: "The versions of TLS. Klamm has these two."},
		{name: "ssl.cipher.suites", kind: listKind, initial: "", help: "The cipher suites. If one of TLSv1.3 is named, all three are offered."},
	}...), []setting{
		{name: "ssl.allow.dn.changes", kind: booleanKind, initial: "false", help: "Whether a reloaded certificate may have another subject."},
		{name: "ssl.allow.san.changes", kind: booleanKind, initial: "false", help: "Whether it may lack host names that the old one had."},
	}...)}
)

var saslSettings = section{title: "SASL", settings: append(forListeners([]setting{
	{name: "sasl.enabled.mechanisms", kind: listKind, initial: "GSSAPI", help: "Any of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER and GSSAPI."},
	{name: jaasSetting, kind: passwordKind, initial: unset,
		help: "A mechanism's login module, in place of the JAAS file's. It needs the prefix of a listener and the mechanism."},
	{name: "sasl.server.callback.handler.class", kind: classKind, initial: unset, help: "One of Kafka's own handlers for the mechanism. Any other stops the start."},
	{name: "sasl.login.callback.handler.class", kind: classKind, initial: unset, help: "The same for logging in to other brokers."},
	{name: "connections.max.reauth.ms", kind: longKind, initial: "0", help: "How long a login holds before the client must repeat it. With 0 it holds for good."},
	{name: "sasl.server.max.receive.size", kind: intKind, initial: "524288", valid: atLeast(1), help: "The largest request before a login."},
	{name: "sasl.kerberos.service.name", kind: stringKind, initial: unset, help: "The first part of the brokers' Kerberos principals."},
	{name: "sasl.kerberos.principal.to.local.rules", kind: listKind, initial: "DEFAULT", help: "How a Kerberos principal becomes a user's name."},
	{name: "sasl.oauthbearer.jwks.endpoint.url", kind: stringKind, initial: unset, help: "Where the keys that sign tokens are: an https, http or file URL."},
	{name: "sasl.oauthbearer.jwks.endpoint.refresh.ms", kind: longKind, initial: "3600000", valid: atLeast(1), help: "How long those keys are used before they are read again."},
	{name: "sasl.oauthbearer.expected.audience", kind: listKind, initial: unset, help: "A token must be for one of these. Unset, it must name no audience."},
	{name: "sasl.oauthbearer.expected.issuer", kind: stringKind, initial: unset, help: "The issuer that a token must name."},
	{name: "sasl.oauthbearer.sub.claim.name", kind: stringKind, initial: "sub", help: "The claim with the user's name."},
	{name: "sasl.oauthbearer.clock.skew.seconds", kind: intKind, initial: "30", valid: atLeast(0), help: "How far the issuer's clock may be off."},
	{name: "sasl.oauthbearer.token.endpoint.url", kind: stringKind, initial: unset, help: "Where this broker gets its own token, to log in to other brokers."},
	{name: "sasl.login.connect.timeout.ms", kind: intKind, initial: unset, valid: atLeast(1), help: "The time to connect to either URL. Unset, it is 10 seconds."},
	{name: "sasl.login.read.timeout.ms", kind: intKind, initial: unset, valid: atLeast(1), help: "The time for its answer. Unset, it is 10 seconds."},
}...), []setting{
	{name: "sasl.mechanism.inter.broker.protocol", kind: stringKind, initial: "GSSAPI", help: "The mechanism by which brokers log in to each other."},
	{name: "connection.failed.authentication.delay.ms", kind: intKind, initial: "100", valid: atLeast(0), help: "How long a refused login waits for its answer."},
	{name: "klamm.authentication.timeout.ms", kind: intKind, initial: "30000", valid: atLeast(1),
		help: "The time that a new connection has for its TLS handshake and its login."},
}...)}

var secretSettings = section{title: "Delegation tokens and stored passwords", settings: []setting{
	{name: "delegation.token.secret.key", kind: passwordKind, initial: unset, help: "Signs delegation tokens, and switches them on. Every broker needs the same."},
	{name: "delegation.token.master.key", kind: passwordKind, initial: unset, help: "Its older name."},
	{name: "delegation.token.max.lifetime.ms", kind: longKind, initial: "604800000", valid: atLeast(1), help: "The age beyond which no token can be renewed."},
	{name: "delegation.token.expiry.time.ms", kind: longKind, initial: "86400000", valid: atLeast(1), help: "How long a token lasts unless it is renewed."},
	{name: "delegation.token.expiry.check.interval.ms", kind: longKind, initial: "3600000", valid: atLeast(1), help: "How often the controller deletes expired tokens."},
	{name: "password.encoder.secret", kind: passwordKind, initial: unset, help: "Encrypts the passwords among this broker's live settings. Without it none can be set."},
	{name: "password.encoder.old.secret", kind: passwordKind, initial: unset, help: "The secret before that. At the start, what it encrypted is encrypted anew."},
	{name: "password.encoder.cipher.algorithm", kind: stringKind, initial: aesCBC, valid: oneOf(aesCBC, aesGCM),
		help: "The cipher for that."},
	{name: "password.encoder.keyfactory.algorithm", kind: stringKind, initial: unset, valid: oneOf(defaultKeyFactory, "PBKDF2WithHmacSHA256", "PBKDF2WithHmacSHA1"),
		help: "How its key comes from the secret. Unset, it is the first of these."},
	{name: "password.encoder.key.length", kind: intKind, initial: "128", valid: oneOf("128", "192", "256"), help: "The bits of that key."},
	{name: "password.encoder.iterations", kind: intKind, initial: "4096", valid: between(1024, 1<<24-1), help: "The rounds of deriving it."},
}}

// CheckLivePlugIns refuses a Java class for a listener among the live settings. A
// running broker only warns of one, but none may start without its rules.
func (b *Broker) CheckLivePlugIns() error {
	var problems []Warning
	for _, stored := range []map[string]string{b.layers.storedForCluster, b.layers.storedForBroker} {
		for _, name := range slices.Sorted(maps.Keys(stored)) {
			if s := brokerTable.find(name); s != nil && s.plain != nil && s.support == refused {
				if _, err := s.parse(stored[name]); err != nil {
					problems = append(problems, Warning{Origin: "live settings", Setting: name, Message: err.Error()})
				}
			}
		}
	}
	return listed(problems)
}

func (b *Broker) readSecurity() []problem {
	get := b.values.get
	b.Security = Security{
		InterBrokerMechanism:  strings.ToUpper(get("sasl.mechanism.inter.broker.protocol").text),
		AuthenticationTimeout: get("klamm.authentication.timeout.ms").millis(),
		FailureDelay:          get("connection.failed.authentication.delay.ms").millis(),
		AllowSubjectChanges:   get("ssl.allow.dn.changes").boolean(),
		AllowHostNameChanges:  get("ssl.allow.san.changes").boolean(),
		TokenSecret:           cmp.Or(get("delegation.token.secret.key").text, get("delegation.token.master.key").text),
		TokenMaxLifetime:      get("delegation.token.max.lifetime.ms").millis(),
		TokenRenewalPeriod:    get("delegation.token.expiry.time.ms").millis(),
		TokenCheckInterval:    get("delegation.token.expiry.check.interval.ms").millis(),
	}
	return nil
}
