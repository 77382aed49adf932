package security_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"klamm/internal/security"
	"klamm/internal/security/securitytest"
	"klamm/test/harness"
)

// mutualKeyStore gives the live settings that put id on the listener MUTUAL.
func mutualKeyStore(t *testing.T, id *securitytest.Identity) map[string]string {
	settings := map[string]string{}
	for name, value := range id.Stores(t, "PKCS12") {
		if strings.HasPrefix(name, "ssl.keystore.") {
			settings["listener.name.mutual."+name] = value
		}
	}
	return settings
}

// awaitCertificate waits until the listener MUTUAL shows id's.
func (r *rig) awaitCertificate(t *testing.T, id *securitytest.Identity) {
	t.Helper()
	client, err := security.LoadTLS(r.Authority.Issue(t, "alice").Stores(t, "PEM"))
	require.NoError(t, err)
	harness.Eventually(t, "a new certificate", func() error {
		conn, err := tls.Dial("tcp", r.mutual, client.Client("127.0.0.1"))
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		if !conn.ConnectionState().PeerCertificates[0].Equal(id.Certificate) {
			return errors.New("the listener shows another")
		}
		return nil
	})
}

func checkReloading(t *testing.T, r *rig) {
	const location = "listener.name.mutual.ssl.keystore.location"
	connected := r.byCertificate(t, r.Authority.Issue(t, "early"), "PEM").broker(t)
	_, err := whoAmI(connected)
	require.NoError(t, err)

	second := r.Authority.Issue(t, harness.Admin)
	settings := mutualKeyStore(t, second)
	require.NoError(t, r.alterBroker(t, settings))
	r.awaitCertificate(t, second)
	var stored struct{ Config map[string]string }
	r.Znodes(t).Await(t, "/config/brokers/0", &stored)
	sealed := stored.Config["listener.name.mutual.ssl.keystore.password"]
	require.NotContains(t, sealed, securitytest.Password)
	require.Subset(t, strings.Split(sealed, ","), []string{
		"keyFactoryAlgorithm:PBKDF2WithHmacSHA512", "cipherAlgorithm:AES/CBC/PKCS5Padding", "keyLength:128", "iterations:4096", "passwordLength:12",
	})

	wrongPassword := maps.Clone(settings)
	wrongPassword["listener.name.mutual.ssl.keystore.password"] = "wrong-secret"
	for name, refused := range map[string]map[string]string{
		"a wrong password": wrongPassword,
		"a missing file":   {location: settings[location] + ".missing"},
		"another subject":  mutualKeyStore(t, r.Authority.Issue(t, "other")),
		"fewer hosts":      mutualKeyStore(t, r.Authority.Issue(t, harness.Admin, func(c *x509.Certificate) { c.DNSNames = nil })),
		"no prefix":        {"ssl.keystore.location": settings[location]},
	} {
		err := r.alterBroker(t, refused)
		require.True(t, errors.Is(err, kerr.InvalidConfig) || errors.Is(err, kerr.InvalidRequest), "%s: %v", name, err)
		require.NotContains(t, err.Error(), "-secret")
	}
	r.awaitCertificate(t, second)

	// A file that was replaced is read again when its setting is set to what it was.
	third := r.Authority.Issue(t, harness.Admin)
	require.NoError(t, os.Rename(mutualKeyStore(t, third)[location], settings[location]))
	require.NoError(t, r.alterBroker(t, map[string]string{location: settings[location]}))
	r.awaitCertificate(t, third)
	_, err = whoAmI(connected)
	require.NoError(t, err)
}
