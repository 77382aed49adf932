package security_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/internal/fuzztest"
	"klamm/internal/security"
	"klamm/internal/security/securitytest"
)

// FuzzSecurityFiles reads bytes as JAAS, as a key store and as a trust store. A
// refusal must name the file.
func FuzzSecurityFiles(f *testing.F) {
	identity := securitytest.NewAuthority(f, "ca").Issue(f, "broker")
	for _, format := range []string{"JKS", "PKCS12", "PEM"} {
		stores := identity.Stores(f, format)
		for _, setting := range []string{"ssl.keystore.location", "ssl.truststore.location"} {
			content, err := os.ReadFile(stores[setting])
			require.NoError(f, err)
			f.Add(content)
		}
	}
	const module = `a.B required user="x\ty\101" /* c */ path="${user.home}${/}k" bare=true;`
	f.Add([]byte(module))
	f.Add([]byte("\xef\xbb\xbf// A comment\r\nKafkaServer { " + module + " };\n\"Client\" {};"))

	path := filepath.Join(f.TempDir(), "input")
	f.Fuzz(func(t *testing.T, content []byte) {
		fuzztest.LimitAllocation(t, 256<<20)
		require.NoError(t, os.WriteFile(path, content, 0o600))
		if module, err := security.ParseJAAS(string(content)); err == nil {
			require.NotEmpty(t, module.Class)
		}
		if _, err := security.ReadJAASFile(path); err != nil {
			require.ErrorContains(t, err, path)
		}
		for _, store := range []string{"ssl.keystore", "ssl.truststore"} {
			for _, kind := range []string{"JKS", "PEM"} {
				_, err := security.LoadTLS(security.Settings{store + ".location": path, store + ".type": kind, store + ".password": securitytest.Password})
				if err != nil {
					require.ErrorContains(t, err, path)
				}
			}
		}
	})
}
