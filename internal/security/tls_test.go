package security_test

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/internal/security"
	"klamm/internal/security/securitytest"
)

func with(s security.Settings, pairs ...string) security.Settings {
	s = maps.Clone(s)
	for i := 0; i < len(pairs); i += 2 {
		s[pairs[i]] = pairs[i+1]
	}
	return s
}

// connect returns both ends of a connection that the client makes to host.
func connect(t *testing.T, server, client security.Settings, host string) (accepted, dialled *security.Conn, err error) {
	serving, err := security.LoadTLS(server)
	require.NoError(t, err)
	dialling, err := security.LoadTLS(client)
	require.NoError(t, err)
	config, err := serving.Server()
	require.NoError(t, err)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	near, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	far, err := listener.AcceptTCP()
	require.NoError(t, errors.Join(err, listener.Close()))
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })

	served := make(chan error)
	go func() {
		var err error
		accepted, err = security.Handshake(t.Context(), far, tls.Server, config)
		served <- err
	}()
	dialled, err = security.Handshake(t.Context(), near, tls.Client, dialling.Client(host))
	err = errors.Join(err, <-served)
	return accepted, dialled, err
}

func TestStoresThatKeytoolAndOpenSSLMake(t *testing.T) {
	t.Chdir(t.TempDir())
	authority := securitytest.NewAuthority(t, "authority")
	id := authority.Issue(t, "broker")
	for name, content := range map[string]string{"key": id.KeyPEM(t), "cert": id.CertificatePEM(), "ca": authority.CertificatePEM()} {
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	}
	const keytool = "keytool -J-XX:TieredStopAtLevel=1 -noprompt "
	for _, command := range []string{
		"openssl pkcs12 -export -name a -inkey key -in cert -certfile ca -passout pass:store-secret -out new.p12",
		"openssl pkcs12 -export -inkey key -in cert -passout pass:store-secret -keypbe PBE-SHA1-3DES -certpbe PBE-SHA1-3DES -macalg sha1 -out old.p12",
		"openssl pkcs8 -topk8 -in key -passout pass:kéy-secret -out pbes2",
		"openssl pkcs8 -topk8 -in key -passout pass:kéy-secret -v1 PBE-SHA1-3DES -out 3des",
		"openssl ec -in key -out sec1",
		keytool + "-importkeystore -srckeystore new.p12 -srcstorepass store-secret -srcalias a -destkeystore real.jks -deststoretype JKS -deststorepass store-secret -destkeypass key-secret",
		"cp new.p12 both.jks",
		keytool + "-importcert -file ca -alias ca -keystore both.jks -storepass store-secret",
	} {
		words := strings.Fields(command)
		output, err := exec.CommandContext(t.Context(), words[0], words[1:]...).CombinedOutput()
		require.NoError(t, err, "%s: %s", command, output)
	}
	file := func(path string) security.Settings {
		return security.Settings{"ssl.keystore.location": path, "ssl.keystore.password": "store-secret "}
	}
	inline := func(path, lineEnd string) security.Settings {
		key, err := os.ReadFile(path)
		require.NoError(t, err)
		return security.Settings{
			"ssl.keystore.key": strings.ReplaceAll(string(key), "\n", lineEnd), "ssl.key.password": "kéy-secret",
			"ssl.keystore.certificate.chain": strings.ReplaceAll(authority.CertificatePEM()+id.CertificatePEM(), "\n", lineEnd),
		}
	}
	trusting := func(path string) security.Settings {
		return security.Settings{"ssl.truststore.location": path, "ssl.truststore.password": "store-secret"}
	}
	for name, server := range map[string]security.Settings{
		"PKCS12": file("new.p12"), "old PKCS12": file("old.p12"), "PKCS12 with a trusted entry": file("both.jks"),
		"JKS":   with(file("real.jks"), "ssl.key.password", "key-secret"),
		"PBES2": inline("pbes2", " "), "3DES": inline("3des", ""), "SEC 1": inline("sec1", "\r\n"),
	} {
		_, dialled, err := connect(t, server, trusting("both.jks"), "localhost")
		require.NoError(t, err, name)
		require.True(t, dialled.ConnectionState().PeerCertificates[0].Equal(id.Certificate), name)
	}
	for _, path := range []string{"new.p12", "real.jks"} {
		_, _, err := connect(t, authority.Issue(t, "sibling").Stores(t, "PEM"), trusting(path), "localhost")
		require.ErrorContains(t, err, "unknown authority", "the chain of a key in %s is not trusted", path)
	}
	for _, wrong := range []security.Settings{
		file("real.jks"), with(inline("pbes2", " "), "ssl.key.password", "x"), with(inline("3des", " "), "ssl.key.password", ""),
	} {
		_, err := security.LoadTLS(wrong)
		require.ErrorContains(t, err, "check ssl.key.password")
	}
}

func TestMistakesInSettings(t *testing.T) {
	authority := securitytest.NewAuthority(t, "authority")
	id := authority.Issue(t, "broker")
	jks, pem := id.Stores(t, "JKS"), id.Stores(t, "PEM")
	for want, settings := range map[string]security.Settings{
		"the password is wrong":         with(jks, "ssl.keystore.password", "x"),
		"password incorrect":            with(id.Stores(t, "PKCS12"), "ssl.truststore.password", "x"),
		"no such file":                  with(jks, "ssl.keystore.location", filepath.Join(t.TempDir(), "none")),
		"set ssl.keystore.type=PEM":     with(pem, "ssl.keystore.type", ""),
		"it has no private key":         with(jks, "ssl.keystore.location", jks["ssl.truststore.location"]),
		"it has no certificate":         with(pem, "ssl.truststore.location", securitytest.File(t, "empty", "")),
		"not both":                      with(pem, "ssl.keystore.key", id.KeyPEM(t)),
		"no certificate belongs":        {"ssl.keystore.key": id.KeyPEM(t), "ssl.keystore.certificate.chain": authority.CertificatePEM()},
		"neither TLSv1.2 nor TLSv1.3":   {"ssl.enabled.protocols": "TLSv1.3", "ssl.cipher.suites": "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"},
		"must be https, or empty":       {"ssl.endpoint.identification.algorithm": `""`},
		"none, requested or required":   {"ssl.client.auth": "true"},
		"one private key and its certi": {"ssl.keystore.key": id.KeyPEM(t)},
	} {
		_, err := security.LoadTLS(settings)
		require.ErrorContains(t, err, want)
	}
	t.Setenv("KAFKA_OPTS", "-Dcom.sun.net.ssl.checkRevocation=true")
	_, err := security.LoadTLS(pem)
	require.ErrorContains(t, err, "revoked certificates")
}

func TestWhomAClientAccepts(t *testing.T) {
	authority := securitytest.NewAuthority(t, "authority")
	trust := with(authority.TrustStore(t, "JKS"), "ssl.truststore.password", "")
	unchecked := with(trust, "ssl.endpoint.identification.algorithm", "")
	named := authority.Issue(t, "kafka1").Stores(t, "PEM")
	onlyCN := authority.Issue(t, "kafka1", func(c *x509.Certificate) { c.DNSNames, c.IPAddresses = nil, nil }).Stores(t, "PEM")
	for _, c := range []struct {
		server, client security.Settings
		host           string
		accepted       bool
	}{
		{named, trust, "localhost", true}, {named, trust, "127.0.0.1", true}, {named, trust, "kafka1", false},
		{onlyCN, trust, "kafka1", true}, {onlyCN, trust, "kafka2", false}, {onlyCN, trust, "127.0.0.1", false},
		{named, unchecked, "kafka2", true},
		{authority.Issue(t, "kafka1", securitytest.Expired).Stores(t, "PEM"), unchecked, "localhost", false},
		{securitytest.NewAuthority(t, "authority").Issue(t, "kafka1").Stores(t, "PEM"), unchecked, "localhost", false},
	} {
		_, _, err := connect(t, c.server, c.client, c.host)
		require.Equal(t, c.accepted, err == nil, "%+v: %v", c, err)
	}
}

func TestVersionsAndSuites(t *testing.T) {
	const suite = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
	stores := securitytest.NewAuthority(t, "authority").Issue(t, "broker").Stores(t, "PEM")
	narrow := with(stores, "ssl.enabled.protocols", "TLSv1.1,TLSv1.2,TLSv1.3", "ssl.cipher.suites", "TLS_DHE_RSA_WITH_AES_128_GCM_SHA256, "+suite)
	_, dialled, err := connect(t, narrow, stores, "localhost")
	require.NoError(t, err)
	require.Equal(t, suite, tls.CipherSuiteName(dialled.ConnectionState().CipherSuite))
	loaded, err := security.LoadTLS(narrow)
	require.NoError(t, err)
	require.Len(t, loaded.Notes, 2)
	_, _, err = connect(t, with(stores, "ssl.enabled.protocols", "TLSv1.3"), narrow, "localhost")
	require.Error(t, err)
}

func TestBytesCrossBatchesUnchanged(t *testing.T) {
	stores := securitytest.NewAuthority(t, "authority").Issue(t, "broker").Stores(t, "PEM")
	accepted, dialled, err := connect(t, stores, stores, "localhost")
	require.NoError(t, err)
	data := make([]byte, 3<<20)
	_, _ = rand.Read(data)
	written := make(chan error, 1)
	go func() {
		var err error
		for rest, size := data, 1; len(rest) > 0 && err == nil; size = 3*size + 1 {
			var n int
			n, err = dialled.Write(rest[:min(size, len(rest))])
			rest = rest[n:]
		}
		written <- errors.Join(err, dialled.Close())
	}()
	received, err := io.ReadAll(accepted)
	require.NoError(t, errors.Join(err, <-written))
	require.True(t, bytes.Equal(data, received))
}

func TestAClientsKeyMustBeAllowedToSign(t *testing.T) {
	authority := securitytest.NewAuthority(t, "authority")
	server := with(authority.Issue(t, "broker").Stores(t, "PEM"), "ssl.client.auth", "required")
	logIn := func(usage x509.KeyUsage) error {
		client := authority.Issue(t, "client", func(c *x509.Certificate) { c.KeyUsage = usage })
		_, _, err := connect(t, server, client.Stores(t, "PEM"), "localhost")
		return err
	}
	require.NoError(t, logIn(x509.KeyUsageDigitalSignature|x509.KeyUsageKeyEncipherment))
	require.ErrorContains(t, logIn(x509.KeyUsageKeyEncipherment), "does not allow its key to sign")
}

func TestATrustStoreMayHaveANegativeSerial(t *testing.T) {
	dir := t.TempDir()
	output, err := exec.CommandContext(t.Context(), "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=old",
		"-set_serial", "-5", "-keyout", filepath.Join(dir, "key"), "-out", filepath.Join(dir, "old")).CombinedOutput()
	require.NoError(t, err, "%s", output)
	_, err = security.LoadTLS(security.Settings{"ssl.truststore.type": "PEM", "ssl.truststore.location": filepath.Join(dir, "old")})
	require.NoError(t, err)
}
