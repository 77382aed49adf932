package ensemble

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-zookeeper/zk"
	"go.uber.org/zap"

	"klamm/internal/security"
)

// Security is how a client proves who it is, and protects what it writes. The
// zero value does neither.
type Security struct {
	login *login // Nil without SASL.
	// stores holds the ssl.* settings, and lastTLS what was last loaded by them. Both are nil without TLS.
	stores  security.Settings
	lastTLS atomic.Pointer[security.TLS]
	setACL  bool
}

const (
	enableTLS = "zookeeper.ssl.client.enable"
	checkHost = "zookeeper.ssl.endpoint.identification.algorithm"
)

// javaProperties gives, for each of Kafka's settings, the system property of
// ZooKeeper's Java client that counts where the setting is absent.
var javaProperties = map[string]string{
	enableTLS:                           "zookeeper.client.secure",
	checkHost:                           "zookeeper.ssl.hostnameVerification",
	"zookeeper.ssl.cipher.suites":       "zookeeper.ssl.ciphersuites",
	"zookeeper.ssl.crl.enable":          "zookeeper.ssl.crl",
	"zookeeper.ssl.enabled.protocols":   "zookeeper.ssl.enabledProtocols",
	"zookeeper.ssl.keystore.location":   "zookeeper.ssl.keyStore.location",
	"zookeeper.ssl.keystore.password":   "zookeeper.ssl.keyStore.password",
	"zookeeper.ssl.keystore.type":       "zookeeper.ssl.keyStore.type",
	"zookeeper.ssl.ocsp.enable":         "zookeeper.ssl.ocsp",
	"zookeeper.ssl.protocol":            "zookeeper.ssl.protocol",
	"zookeeper.ssl.truststore.location": "zookeeper.ssl.trustStore.location",
	"zookeeper.ssl.truststore.password": "zookeeper.ssl.trustStore.password",
	"zookeeper.ssl.truststore.type":     "zookeeper.ssl.trustStore.type",
}

// LoadSecurity reads Kafka's zookeeper.* settings, and what $KAFKA_OPTS adds to
// them. It refuses whatever it cannot do as a Java broker would.
func LoadSecurity(given security.Settings, logger *zap.Logger) (*Security, error) {
	settings := withJavaProperties(given)
	on := map[string]bool{}
	for _, name := range []string{enableTLS, "zookeeper.set.acl", "zookeeper.ssl.crl.enable", "zookeeper.ssl.ocsp.enable"} {
		value := strings.ToLower(settings.Get(name))
		if on[name] = value == "true"; !on[name] && value != "false" && value != "" {
			return nil, fmt.Errorf("%s must be true or false", name)
		}
	}
	login, err := findLogin()
	if err != nil {
		return nil, err
	}
	s := &Security{login: login, setACL: on["zookeeper.set.acl"]}
	certified := false
	if on[enableTLS] {
		if on["zookeeper.ssl.crl.enable"] || on["zookeeper.ssl.ocsp.enable"] {
			return nil, errors.New("zookeeper.ssl.crl.enable, zookeeper.ssl.ocsp.enable: Klamm cannot check whether a certificate is revoked")
		}
		s.stores = sslSettings(settings)
		loaded, err := security.LoadTLS(s.stores)
		if err != nil {
			return nil, fmt.Errorf("TLS to ZooKeeper, by the zookeeper.ssl.* settings: %w", err)
		}
		for _, note := range loaded.Notes {
			logger.Warn("zookeeper." + note)
		}
		s.lastTLS.Store(loaded)
		certified = len(loaded.Certificates()) > 0
	}
	if s.setACL && login == nil && !certified {
		return nil, errors.New("zookeeper.set.acl is true, but nothing tells ZooKeeper who this is: " +
			"give a JAAS file with a Client section as KAFKA_OPTS=-Djava.security.auth.login.config=FILE, " +
			"or set zookeeper.ssl.client.enable and zookeeper.ssl.keystore.location")
	}
	return s, nil
}

func withJavaProperties(given security.Settings) security.Settings {
	settings := security.Settings{}
	for name, property := range javaProperties {
		value, set := security.SystemProperty(property)
		if !set {
			continue
		}
		if settings[name] = value; name == checkHost {
			if settings[name] = "https"; strings.EqualFold(value, "false") {
				settings[name] = ""
			}
		}
	}
	maps.Copy(settings, given)
	return settings
}

// sslSettings renames the settings to those of any other client.
func sslSettings(settings security.Settings) security.Settings {
	ssl := security.Settings{}
	for name, value := range settings {
		if _, known := javaProperties[name]; known {
			ssl[strings.TrimPrefix(name, "zookeeper.")] = value
		}
	}
	// ZooKeeper goes by a store's file name, and has one password for store and key.
	for _, store := range []string{"ssl.keystore", "ssl.truststore"} {
		if ssl.Get(store+".type") == "" && strings.EqualFold(filepath.Ext(ssl.Get(store+".location")), ".pem") {
			ssl[store+".type"] = "PEM"
		}
	}
	ssl["ssl.key.password"] = ssl["ssl.keystore.password"]
	if protocol := cmp.Or(ssl.Get("ssl.protocol"), "TLSv1.2"); ssl.Get("ssl.enabled.protocols") == "" && protocol == "TLSv1.2" {
		ssl["ssl.enabled.protocols"] = protocol
	}
	return ssl
}

// currentTLS reads the stores again, so that each connection has the newest
// certificate. It returns nil if TLS is off.
func (s *Security) currentTLS(logger *zap.Logger) *security.TLS {
	if s.stores == nil {
		return nil
	}
	if loaded, err := security.LoadTLS(s.stores); err == nil {
		s.lastTLS.Store(loaded)
	} else {
		logger.Warn("Cannot read the stores for ZooKeeper again; using them as they were", zap.Error(err))
	}
	return s.lastTLS.Load()
}

var (
	openACL    = zk.WorldACL(zk.PermAll)
	secretACL  = zk.AuthACL(zk.PermAll) // ZooKeeper fills in the session's identities.
	guardedACL = slices.Concat(secretACL, zk.WorldACL(zk.PermRead))

	secretPaths = []string{"/config/users", "/config/brokers", "/delegation_token/tokens"}
)

// aclFor gives Kafka's ACL for a new znode, by its path below the chroot.
func (s *Security) aclFor(path string) []zk.ACL {
	switch {
	case !s.setACL || path == "/consumers": // Old consumers write there, and cannot log in.
		return openACL
	case slices.ContainsFunc(secretPaths, func(secret string) bool { return strings.HasPrefix(path, secret) }):
		return secretACL
	}
	return guardedACL
}
