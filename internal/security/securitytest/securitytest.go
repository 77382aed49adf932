// Package securitytest makes certificates, key stores and OAuth tokens for tests.
package securitytest

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/stretchr/testify/require"
	"software.sslmate.com/src/go-pkcs12"

	"klamm/internal/security"
)

// T is satisfied by *testing.T.
type T interface {
	require.TestingT
	TempDir() string
	Cleanup(func())
}

// Password protects every store that this package writes.
const Password = "store-secret"

// Identity is a key with its certificate.
type Identity struct {
	Key         *ecdsa.PrivateKey
	Certificate *x509.Certificate
	Issuer      *Identity // An authority is its own.
}

// NewAuthority returns a self-signed certificate authority.
func NewAuthority(t T, name string) *Identity {
	return (*Identity)(nil).Issue(t, name, func(c *x509.Certificate) {
		c.IsCA, c.BasicConstraintsValid, c.KeyUsage = true, true, x509.KeyUsageCertSign
		c.DNSNames, c.IPAddresses = nil, nil
	})
}

// Expired is an edit for Issue.
func Expired(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) }

// Issue signs a certificate with the subject CN=name, for clients and for
// servers on localhost and 127.0.0.1. Edits change it before it is signed.
func (id *Identity) Issue(t T, name string, edits ...func(*x509.Certificate)) *Identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	issued := &Identity{Key: key, Issuer: id, Certificate: &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}}
	for _, edit := range edits {
		edit(issued.Certificate)
	}
	if id == nil {
		issued.Issuer = issued
	}
	der, err := x509.CreateCertificate(rand.Reader, issued.Certificate, issued.Issuer.Certificate, key.Public(), issued.Issuer.Key)
	require.NoError(t, err)
	issued.Certificate, err = x509.ParseCertificate(der)
	require.NoError(t, err)
	return issued
}

// CertificatePEM gives the certificate alone.
func (id *Identity) CertificatePEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.Certificate.Raw}))
}

// KeyPEM gives the key in PKCS #8, not encrypted.
func (id *Identity) KeyPEM(t T) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: id.pkcs8(t)}))
}

func (id *Identity) pkcs8(t T) []byte {
	der, err := x509.MarshalPKCS8PrivateKey(id.Key)
	require.NoError(t, err)
	return der
}

// Stores writes a key store, and a trust store with the issuer, in a format:
// JKS, PKCS12 or PEM. It returns the ssl.* settings that name them.
func (id *Identity) Stores(t T, format string) security.Settings {
	settings := id.Issuer.TrustStore(t, format)
	var data []byte
	switch format {
	case "PEM":
		data = []byte(id.KeyPEM(t) + id.CertificatePEM() + id.Issuer.CertificatePEM())
	case "PKCS12":
		var err error
		data, err = pkcs12.Modern2023.Encode(id.Key, id.Certificate, []*x509.Certificate{id.Issuer.Certificate}, Password)
		require.NoError(t, err)
	default:
		data = jks(t, func(store keystore.KeyStore) error {
			return store.SetPrivateKeyEntry("key", keystore.PrivateKeyEntry{
				PrivateKey: id.pkcs8(t), CertificateChain: []keystore.Certificate{id.forJKS(), id.Issuer.forJKS()},
			}, []byte(Password))
		})
	}
	return addStore(t, settings, "ssl.keystore", format, data)
}

// TrustStore writes a store that trusts id, and returns its ssl.truststore.* settings.
func (id *Identity) TrustStore(t T, format string) security.Settings {
	var data []byte
	switch format {
	case "PEM":
		data = []byte(id.CertificatePEM())
	case "PKCS12":
		var err error
		data, err = pkcs12.Modern2023.EncodeTrustStore([]*x509.Certificate{id.Certificate}, Password)
		require.NoError(t, err)
	default:
		data = jks(t, func(store keystore.KeyStore) error {
			return store.SetTrustedCertificateEntry("authority", keystore.TrustedCertificateEntry{Certificate: id.forJKS()})
		})
	}
	return addStore(t, security.Settings{}, "ssl.truststore", format, data)
}

func (id *Identity) forJKS() keystore.Certificate {
	return keystore.Certificate{Type: "X.509", Content: id.Certificate.Raw}
}

func jks(t T, fill func(keystore.KeyStore) error) []byte {
	store := keystore.New()
	require.NoError(t, fill(store))
	var data bytes.Buffer
	require.NoError(t, store.Store(&data, []byte(Password)))
	return data.Bytes()
}

func addStore(t T, settings security.Settings, prefix, format string, data []byte) security.Settings {
	settings[prefix+".type"], settings[prefix+".location"] = format, File(t, prefix, string(data))
	if format != "PEM" {
		settings[prefix+".password"] = Password
	}
	return settings
}

// File writes a file in a new directory, and returns its path.
func File(t T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
