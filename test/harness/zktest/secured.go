package zktest

import (
	"fmt"
	"strings"

	"klamm/internal/security/securitytest"
	"klamm/test/internal/proc"
)

// Passwords are the users of a Secured server. Some need quoting, or are not ASCII.
var Passwords = map[string]string{"kafka": "zk-secret", "stranger": `"päss",\word`, "visitor": "пароль"}

// Secured is a server that takes logins by DIGEST-MD5, and has a second port
// for TLS, where it demands a client certificate. As any ZooKeeper does, it
// leaves it to the znodes' ACLs what a client without either may do.
type Secured struct {
	*Server
	TLSAddr   string
	Authority *securitytest.Identity // Of its own certificate, and of the clients'.
}

// StartSecured is Start for a Secured server.
func StartSecured(t proc.T) *Secured {
	t.Helper()
	s := &Secured{TLSAddr: proc.FreeAddress(t), Authority: securitytest.NewAuthority(t, "ZooKeeper's authority")}
	stores := s.Authority.Issue(t, "zookeeper").Stores(t, "JKS")
	host, port, _ := strings.Cut(s.TLSAddr, ":")
	users := ""
	for user, password := range Passwords {
		users += fmt.Sprintf(" user_%s=%q", user, password)
	}
	s.Server = start(t, []string{jaas(t, "Server", users)}, map[string]string{
		"secureClientPortAddress": host,
		"secureClientPort":        port,
		"serverCnxnFactory":       "org.apache.zookeeper.server.NettyServerCnxnFactory",
		"authProvider.sasl":       "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
		"authProvider.x509":       "org.apache.zookeeper.server.auth.X509AuthenticationProvider",
		"ssl.keyStore.location":   stores["ssl.keystore.location"],
		"ssl.keyStore.password":   securitytest.Password,
		"ssl.keyStore.type":       "JKS",
		"ssl.trustStore.location": stores["ssl.truststore.location"],
		"ssl.trustStore.password": securitytest.Password,
		"ssl.trustStore.type":     "JKS",
	})
	return s
}

// Login writes a JAAS file with a Client section, and returns the flag that
// names it, for Java or for $KAFKA_OPTS.
func Login(t proc.T, user, password string) string {
	return jaas(t, "Client", fmt.Sprintf("username=%q password=%q", user, password))
}

func jaas(t proc.T, section, options string) string {
	text := fmt.Sprintf("%s {\n  org.apache.zookeeper.server.auth.DigestLoginModule required %s;\n};\n", section, options)
	return "-Djava.security.auth.login.config=" + securitytest.File(t, "jaas.conf", text)
}

// TLSSettings returns Kafka's settings for a client with that certificate, in
// stores of a format: JKS, PKCS12 or PEM.
func TLSSettings(t proc.T, client *securitytest.Identity, format string) map[string]string {
	settings := map[string]string{
		"zookeeper.ssl.client.enable": "true",
		"zookeeper.clientCnxnSocket":  "org.apache.zookeeper.ClientCnxnSocketNetty",
	}
	for name, value := range client.Stores(t, format) {
		if name != "ssl.key.password" {
			settings["zookeeper."+name] = value
		}
	}
	return settings
}

// OverTLS turns a connect string from Chroot into one for the TLS port.
func (s *Secured) OverTLS(connect string) string {
	return s.TLSAddr + strings.TrimPrefix(connect, s.Addr)
}
