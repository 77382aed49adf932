package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/security"
	"klamm/internal/security/login"
	"klamm/internal/tools/internal/cli"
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
func (f *Flags) securityOptions(p *Properties) []kgo.Opt {
	name := p.Word("security.protocol", "PLAINTEXT")
	protocol, known := kafka.ParseSecurityProtocol(strings.ToUpper(name))
	if !known {
		p.Refuse("security.protocol=%s: want one of PLAINTEXT, SSL, SASL_PLAINTEXT, SASL_SSL", name)
	}
	settings := security.Settings{}
	take := func(keys []string) {
		for _, key := range keys {
			if _, set := p.values[key]; set {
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

// reach waits for a broker to answer. It gives up at once on a refused login or
// certificate, which trying again would not mend.
func reach(ctx context.Context, client *kgo.Client, patience time.Duration, seeds string) error {
	var refusal error
	err := Retry(ctx, patience, func(ctx context.Context) error {
		err := client.Ping(ctx)
		if isRefusal(err) {
			refusal, err = err, nil
		}
		return err
	})
	switch {
	case refusal != nil:
		return fmt.Errorf("Cannot authenticate at %s: %w", seeds, refusal)
	case errors.Is(err, io.EOF):
		return fmt.Errorf("The broker at %s hangs up; check that security.protocol is that of its listener: %w", seeds, err)
	case err != nil:
		return fmt.Errorf("Cannot reach a broker at %s within %v: %w", seeds, patience, err)
	}
	return nil
}

func isRefusal(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	failed, _ := errors.AsType[*net.OpError](err)
	return untrusted || failed != nil && failed.Op == "remote error" || // That is how a TLS alert comes.
		errors.Is(err, login.ErrNoToken) || errors.Is(err, kerr.SaslAuthenticationFailed) ||
		errors.Is(err, kerr.UnsupportedSaslMechanism) || errors.Is(err, kerr.IllegalSaslState)
}
