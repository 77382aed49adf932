package security

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"software.sslmate.com/src/go-pkcs12"
)

// As in Java, the types JKS and PKCS12 each read both formats: keytool writes
// PKCS12 whatever a file is called, and Kafka's default type is JKS.
var jksMagic = []byte{0xfe, 0xed, 0xfe, 0xed}

// store is the content of a key store or a trust store.
type store struct {
	data     []byte
	pem      bool
	password string
}

// openStore reads the store of the settings that start with prefix. It returns
// nil if they name none.
func openStore(s Settings, prefix string) (*store, error) {
	path, kind := s.Get(prefix+".location"), strings.ToUpper(cmp.Or(s.Get(prefix+".type"), "JKS"))
	if path == "" {
		return nil, nil
	}
	if !slices.Contains([]string{"JKS", "PKCS12", "PEM"}, kind) {
		return nil, fmt.Errorf("%s.type must be JKS, PKCS12 or PEM", prefix)
	}
	data, err := ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s.location: %w", prefix, err)
	}
	if kind != "PEM" && pemBlock.Match(data) {
		return nil, fmt.Errorf("%s is in PEM; set %s.type=PEM", path, prefix)
	}
	return &store{data: data, pem: kind == "PEM", password: s.Get(prefix + ".password")}, nil
}

// loadKeys returns the keys, each with its chain, that ssl.keystore.* give.
func loadKeys(s Settings) ([]tls.Certificate, error) {
	key, chain := s.Get("ssl.keystore.key"), s.Get("ssl.keystore.certificate.chain")
	if key != "" || chain != "" {
		if s.Get("ssl.keystore.location") != "" {
			return nil, errors.New("set ssl.keystore.location or ssl.keystore.key, not both")
		}
		keys, err := pemKeys([]byte(key+"\n"+chain), s.Get("ssl.key.password"))
		return keys, explain(err, "ssl.keystore.key with ssl.keystore.certificate.chain")
	}
	st, err := openStore(s, "ssl.keystore")
	if st == nil {
		return nil, err
	}
	keys, err := st.keys(s.Get("ssl.key.password"))
	if err == nil && len(keys) == 0 {
		err = errors.New("it has no private key")
	}
	return keys, explain(err, "the key store "+s.Get("ssl.keystore.location"))
}

// loadTrusted returns the authorities that ssl.truststore.* give, or nil for
// those of the system.
func loadTrusted(s Settings) (*x509.CertPool, error) {
	st, err := openStore(s, "ssl.truststore")
	source := "the trust store " + s.Get("ssl.truststore.location")
	if inline := s.Get("ssl.truststore.certificates"); inline != "" && err == nil {
		if st != nil {
			return nil, errors.New("set ssl.truststore.location or ssl.truststore.certificates, not both")
		}
		st, source = &store{data: []byte(inline), pem: true}, "ssl.truststore.certificates"
	}
	if st == nil {
		return nil, err
	}
	certificates, err := st.trusted()
	if err == nil && len(certificates) == 0 {
		err = errors.New("it has no certificate")
	}
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool, explain(err, source)
}

func explain(err error, source string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", source, err)
}

func (st *store) keys(keyPassword string) ([]tls.Certificate, error) {
	switch {
	case st.pem:
		return pemKeys(st.data, keyPassword)
	case bytes.HasPrefix(st.data, jksMagic):
		return st.jksKeys(cmp.Or(keyPassword, st.password))
	}
	key, first, others, err := pkcs12.DecodeChain(st.data, st.password)
	if err != nil {
		return nil, err
	}
	pair, _, err := pairUp(key, append([]*x509.Certificate{first}, others...))
	return []tls.Certificate{pair}, err
}

// trusted follows Java: a store vouches for its certificate entries, and for
// the first certificate of each key, but not for the rest of that key's chain.
func (st *store) trusted() ([]*x509.Certificate, error) {
	switch {
	case st.pem:
		return pemCertificates(st.data)
	case bytes.HasPrefix(st.data, jksMagic):
		return st.jksTrusted()
	}
	certificates, err := pkcs12.DecodeTrustStore(st.data, st.password)
	if err == nil {
		return certificates, nil
	}
	key, first, others, keyErr := pkcs12.DecodeChain(st.data, st.password)
	if keyErr != nil {
		return nil, err
	}
	pair, unused, err := pairUp(key, append([]*x509.Certificate{first}, others...))
	return append(unused, pair.Leaf), err
}

// pairUp finds a key's certificate and then its issuers, in whatever order they
// were stored. It also returns the certificates that are not in that chain.
func pairUp(key crypto.PrivateKey, certificates []*x509.Certificate) (tls.Certificate, []*x509.Certificate, error) {
	signer, signs := key.(crypto.Signer)
	if !signs {
		return tls.Certificate{}, nil, errors.New("the key must be RSA, EC or Ed25519")
	}
	take := func(wanted func(*x509.Certificate) bool) (taken *x509.Certificate) {
		if i := slices.IndexFunc(certificates, wanted); i >= 0 {
			taken = certificates[i]
			certificates = slices.Delete(certificates, i, i+1)
		}
		return taken
	}
	public := signer.Public().(interface{ Equal(crypto.PublicKey) bool })
	pair := tls.Certificate{PrivateKey: key, Leaf: take(func(c *x509.Certificate) bool { return public.Equal(c.PublicKey) })}
	if pair.Leaf == nil {
		return pair, nil, errors.New("no certificate belongs to the private key")
	}
	for link := pair.Leaf; link != nil; {
		pair.Certificate = append(pair.Certificate, link.Raw)
		if bytes.Equal(link.RawIssuer, link.RawSubject) {
			break
		}
		link = take(func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, link.RawIssuer) })
	}
	return pair, certificates, nil
}
