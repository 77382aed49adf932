package connect

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/security"
	"klamm/internal/security/login"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/props"
	"klamm/kafka"
)

// The properties that package login reads. Others are left to be warned of.
var (
	tlsProperties = strings.Fields(`
		ssl.keystore.location ssl.keystore.type ssl.keystore.password ssl.key.password
		ssl.keystore.key ssl.keystore.certificate.chain
		ssl.truststore.location ssl.truststore.type ssl.truststore.password ssl.truststore.certificates
		ssl.endpoint.identification.algorithm ssl.enabled.protocols ssl.cipher.suites`)
	saslProperties = strings.Fields(`
		sasl.mechanism sasl.jaas.config sasl.kerberos.service.name sasl.oauthbearer.token.endpoint.url
		sasl.login.connect.timeout.ms sasl.login.read.timeout.ms
		sasl.login.callback.handler.class sasl.client.callback.handler.class sasl.login.class`)
)

// securityOptions takes the properties of TLS and SASL, and loads what they name.
func (f *Flags) securityOptions(p *props.Set) []kgo.Opt {
	name := p.Word("security.protocol", "PLAINTEXT")
	protocol, known := kafka.ParseSecurityProtocol(strings.ToUpper(name))
	if !known {
		p.Refuse("security.protocol=%s: want one of PLAINTEXT, SSL, SASL_PLAINTEXT, SASL_SSL", name)
	}
	settings := security.Settings{}
	take := func(keys []string) {
		for _, key := range keys {
			if p.Has(key) {
				settings[key] = p.Text(key, "")
			}
		}
	}
	if protocol.UsesTLS() {
		take(tlsProperties)
	}
	if protocol.UsesSASL() {
		take(saslProperties)
	}
	client, err := login.New(protocol, settings, "KafkaClient")
	if err != nil {
		p.Refuse("%w", err)
	} else if client.TLS != nil {
		for _, note := range client.TLS.Notes {
			cli.Warn(f.cmd, "%s", note)
		}
	}
	return client.Options(p.Millis("socket.connection.setup.timeout.ms", defaultDialTimeout))
}
