package security

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

// TLS is a set of ssl.* settings with their stores loaded. It never changes.
type TLS struct {
	// Notes say which parts of the settings cannot be followed.
	Notes []string

	common         *tls.Config
	trusted        *x509.CertPool // Nil for the system's.
	clientAuth     tls.ClientAuthType
	checksHostName bool
}

var (
	clientAuthTypes = map[string]tls.ClientAuthType{
		"": tls.NoClientCert, "none": tls.NoClientCert,
		"requested": tls.VerifyClientCertIfGiven, "required": tls.RequireAndVerifyClientCert,
	}
	tlsVersions = map[string]uint16{"TLSv1.2": tls.VersionTLS12, "TLSv1.3": tls.VersionTLS13}
)

// LoadTLS reads the stores that the settings name.
func LoadTLS(s Settings) (*TLS, error) {
	if check, _ := SystemProperty("com.sun.net.ssl.checkRevocation"); strings.EqualFold(check, "true") {
		return nil, errors.New("$KAFKA_OPTS asks to check for revoked certificates, which Klamm cannot do")
	}
	keys, err := loadKeys(s)
	if err != nil {
		return nil, err
	}
	// Full records cost the least CPU. Without tickets, every connection has its
	// certificate checked against the trust store that is in force.
	t := &TLS{common: &tls.Config{Certificates: keys, DynamicRecordSizingDisabled: true, SessionTicketsDisabled: true}}
	if t.trusted, err = loadTrusted(s); err != nil {
		return nil, err
	}
	var known bool
	if t.clientAuth, known = clientAuthTypes[strings.ToLower(s.Get("ssl.client.auth"))]; !known {
		return nil, errors.New("ssl.client.auth must be none, requested or required")
	}
	const identification = "ssl.endpoint.identification.algorithm"
	_, set := s[identification]
	if t.checksHostName = !set || strings.EqualFold(s.Get(identification), "https"); !t.checksHostName && s.Get(identification) != "" {
		return nil, errors.New(identification + " must be https, or empty to leave host names unchecked")
	}
	return t, t.chooseVersions(s)
}

func (t *TLS) chooseVersions(s Settings) error {
	names := s.List("ssl.enabled.protocols")
	if len(names) == 0 {
		names = []string{"TLSv1.2", "TLSv1.3"}
	}
	usable := t.chooseSuites(s.List("ssl.cipher.suites"))
	var versions []uint16
	for _, name := range names {
		if version, known := tlsVersions[name]; !known {
			t.Notes = append(t.Notes, fmt.Sprintf("ssl.enabled.protocols: %q is not offered; Klamm has TLSv1.2 and TLSv1.3", name))
		} else if slices.Contains(usable, version) {
			versions = append(versions, version)
		}
	}
	if len(versions) == 0 {
		return errors.New("ssl.enabled.protocols and ssl.cipher.suites leave neither TLSv1.2 nor TLSv1.3")
	}
	t.common.MinVersion, t.common.MaxVersion = slices.Min(versions), slices.Max(versions)
	return nil
}

// chooseSuites returns the versions that have a suite among those named.
func (t *TLS) chooseSuites(names []string) (versions []uint16) {
	if len(names) == 0 {
		return []uint16{tls.VersionTLS12, tls.VersionTLS13}
	}
	suites := slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites())
	for _, name := range names {
		if i := slices.IndexFunc(suites, func(suite *tls.CipherSuite) bool { return suite.Name == name }); i >= 0 {
			t.common.CipherSuites = append(t.common.CipherSuites, suites[i].ID)
			versions = append(versions, suites[i].SupportedVersions...)
		} else {
			t.Notes = append(t.Notes, fmt.Sprintf("ssl.cipher.suites: Klamm does not have %q", name))
		}
	}
	for _, suite := range suites {
		if suite.SupportedVersions[0] == tls.VersionTLS13 && slices.Contains(versions, tls.VersionTLS13) && !slices.Contains(names, suite.Name) {
			t.Notes = append(t.Notes, "ssl.cipher.suites: "+suite.Name+" is offered too, since TLSv1.3 comes with all its suites")
		}
	}
	return versions
}

// Server returns the configuration of a listener.
func (t *TLS) Server() (*tls.Config, error) {
	if len(t.common.Certificates) == 0 {
		return nil, errors.New("it has no key; set ssl.keystore.location")
	}
	config := t.common.Clone()
	config.ClientAuth, config.ClientCAs = t.clientAuth, t.trusted
	config.VerifyConnection = func(state tls.ConnectionState) error {
		// Java holds a client's certificate to its stated key usage, and Go does not.
		if chain := state.PeerCertificates; len(chain) > 0 && chain[0].KeyUsage != 0 && chain[0].KeyUsage&x509.KeyUsageDigitalSignature == 0 {
			return errors.New("the client's certificate does not allow its key to sign")
		}
		return nil
	}
	return config, nil
}

// Client returns the configuration for connecting to host, a name or an address.
func (t *TLS) Client(host string) *tls.Config {
	config := t.common.Clone()
	config.ServerName = host
	// Go's own check can neither leave out the name nor fall back on the CN.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		err := t.verify(state.PeerCertificates, x509.ExtKeyUsageServerAuth)
		if err == nil && t.checksHostName {
			err = verifyHostName(*state.PeerCertificates[0], host)
		}
		if err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
	return config
}

func (t *TLS) verify(chain []*x509.Certificate, usage x509.ExtKeyUsage) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: t.trusted, Intermediates: intermediates, KeyUsages: []x509.ExtKeyUsage{usage}})
	return err
}

// verifyHostName takes the CN of a certificate without DNS names, as Java does.
// Many brokers' certificates were made that way.
func verifyHostName(certificate x509.Certificate, host string) error {
	if len(certificate.DNSNames) == 0 && net.ParseIP(host) == nil {
		certificate.DNSNames = []string{certificate.Subject.CommonName}
	}
	return certificate.VerifyHostname(host)
}

// Certificates returns the certificate of each key.
func (t *TLS) Certificates() []*x509.Certificate {
	var leaves []*x509.Certificate
	for _, pair := range t.common.Certificates {
		leaves = append(leaves, pair.Leaf)
	}
	return leaves
}

// Expires is when the first of those certificates does. There must be one.
func (t *TLS) Expires() time.Time {
	return slices.MinFunc(t.Certificates(), func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
}

// TrustsItself checks that two brokers with these stores would accept each other.
func (t *TLS) TrustsItself() error {
	for _, pair := range t.common.Certificates {
		chain, err := x509.ParseCertificates(slices.Concat(pair.Certificate...))
		if err == nil {
			err = t.verify(chain, x509.ExtKeyUsageServerAuth)
		}
		if err == nil && t.clientAuth != tls.NoClientCert {
			err = t.verify(chain, x509.ExtKeyUsageClientAuth)
		}
		if err != nil {
			return fmt.Errorf("the trust store does not accept the key store's certificate: %w", err)
		}
	}
	return nil
}
