// Package login is the client's side of a secured connection. The tools use it
// with Java's client properties, and a broker with its inter-broker settings.
package login

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"klamm/internal/security"
	"klamm/kafka"
)

// Client is what it takes to connect to one kind of listener. The zero value is
// for PLAINTEXT. It is safe for concurrent use.
type Client struct {
	TLS  *security.TLS  // Nil without TLS.
	SASL sasl.Mechanism // Nil without SASL.
}

// New reads the stores and the credentials that the protocol needs. Without
// sasl.jaas.config, the credentials are in the first of the sections that the
// JAAS file has.
func New(protocol kafka.SecurityProtocol, s security.Settings, sections ...string) (c Client, err error) {
	if protocol.UsesTLS() {
		c.TLS, err = security.LoadTLS(s)
	}
	if protocol.UsesSASL() && err == nil {
		c.SASL, err = newMechanism(s, sections)
	}
	return c, err
}

func newMechanism(s security.Settings, sections []string) (sasl.Mechanism, error) {
	name := cmp.Or(security.Mechanism(strings.ToUpper(s.Get("sasl.mechanism"))), security.GSSAPI)
	module, found, err := name.LoginModule(s, sections...)
	if err == nil && !found && name == security.Plain {
		module, found, err = security.SCRAMSHA256.LoginModule(s, sections...) // It serves Java as well.
	}
	switch {
	case err != nil:
		return nil, err
	case !found:
		return nil, name.MissingModule(sections[len(sections)-1])
	case name == security.GSSAPI:
		return newKerberos(s, module)
	case name == security.OAuthBearer:
		return newBearer(s, module)
	}
	user, password := module.Options["username"], module.Options["password"]
	if user == "" || password == "" {
		return nil, errors.New(module.Class + " needs the options username and password")
	}
	salted := scram.Auth{User: user, Pass: password, IsToken: module.Flag("tokenauth")}
	return map[security.Mechanism]sasl.Mechanism{
		security.Plain:       plain.Auth{User: user, Pass: password}.AsMechanism(),
		security.SCRAMSHA256: salted.AsSha256Mechanism(),
		security.SCRAMSHA512: salted.AsSha512Mechanism(),
	}[name], nil
}

// Dial connects, and shakes hands if there is TLS. It does not log in.
func (c Client) Dial(ctx context.Context, address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil || c.TLS == nil {
		return socket, err
	}
	host, _, _ := net.SplitHostPort(address) // It was good enough to dial.
	secured, err := security.Handshake(ctx, socket.(*net.TCPConn), tls.Client, c.TLS.Client(host))
	if err != nil {
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return secured, nil
}

// Options make a franz-go client connect and log in this way.
func (c Client) Options(dialTimeout time.Duration) []kgo.Opt {
	options := []kgo.Opt{kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
		return c.Dial(ctx, address, dialTimeout)
	})}
	if c.SASL != nil {
		// Hiding its Close leaves the mechanism to those who share it.
		options = append(options, kgo.SASL(struct{ sasl.Mechanism }{c.SASL}))
	}
	return options
}

// Close ends the renewal of a Kerberos ticket. No new login may follow.
func (c Client) Close() {
	if closing, ok := c.SASL.(sasl.ClosingMechanism); ok {
		closing.Close()
	}
}
