package harness

import (
	"crypto/pbkdf2"
	"crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/properties"
	"klamm/internal/security"
	"klamm/internal/security/authn"
	"klamm/internal/security/login"
	"klamm/internal/security/securitytest"
	"klamm/kafka"
)

// Admin is the user that a secured cluster's brokers and Cluster.Client are.
const Admin = "admin"

// PasswordOf gives the password of each user of a secured cluster.
func PasswordOf(user string) string { return user + "-secret" }

// Security makes the clients of a secured cluster.
type Security struct {
	Authority *securitytest.Identity
	protocol  kafka.SecurityProtocol
}

// Secure gives the brokers that are added from now on one listener with the
// protocol, named after it. The brokers are Admin to each other. Admin and the
// given users can log in by PLAIN and SCRAM-SHA-512; over SSL a client is the CN
// of its certificate. Settings that the cluster already has stay as they are.
func (c *Cluster) Secure(t T, protocol kafka.SecurityProtocol, users ...string) *Security {
	t.Helper()
	s := &Security{Authority: securitytest.NewAuthority(t, "authority"), protocol: protocol}
	settings := map[string]string{"security.inter.broker.protocol": protocol.String()}
	if protocol.UsesTLS() {
		maps.Copy(settings, s.Authority.Issue(t, Admin).Stores(t, "JKS"))
	}
	if protocol == kafka.SSL {
		settings["ssl.client.auth"], settings["ssl.principal.mapping.rules"] = "required", "RULE:^CN=([^,]+)$/$1/,DEFAULT"
	}
	if protocol.UsesSASL() {
		prefix, listed := "listener.name."+strings.ToLower(protocol.String()), []string{}
		for _, user := range append(users, Admin) {
			listed = append(listed, "user_"+user, PasswordOf(user))
			c.storeUser(t, user)
		}
		own := []string{"username", Admin, "password", PasswordOf(Admin)}
		settings["sasl.enabled.mechanisms"] = "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512"
		settings["sasl.mechanism.inter.broker.protocol"] = "SCRAM-SHA-512"
		settings[prefix+".plain.sasl.jaas.config"] = JAAS(security.Plain, append(listed, own...)...)
		settings[prefix+".scram-sha-256.sasl.jaas.config"] = JAAS(security.SCRAMSHA256, own...)
		settings[prefix+".scram-sha-512.sasl.jaas.config"] = JAAS(security.SCRAMSHA512, own...)
	}
	maps.Copy(settings, c.Settings)
	c.Settings, c.protocol, c.ClientOptions = settings, protocol, OptionsFor(t, s.Properties(t, Admin))
	return s
}

// JAAS gives a mechanism's login module with options, which are names and values in turn.
func JAAS(mechanism security.Mechanism, options ...string) string {
	text := mechanism.ModuleClass() + " required"
	for i := 0; i < len(options); i += 2 {
		text += fmt.Sprintf(" %s=%q", options[i], options[i+1])
	}
	return text + ";"
}

// Properties are those with which a Java client or a tool is the user.
func (s *Security) Properties(t T, user string) map[string]string {
	p := map[string]string{"security.protocol": s.protocol.String()}
	if s.protocol == kafka.SSL {
		maps.Copy(p, s.Authority.Issue(t, user).Stores(t, "PKCS12"))
	} else if s.protocol.UsesTLS() {
		maps.Copy(p, s.Authority.TrustStore(t, "PEM"))
	}
	if s.protocol.UsesSASL() {
		p["sasl.mechanism"], p["sasl.jaas.config"] = "SCRAM-SHA-512", JAAS(security.SCRAMSHA512, "username", user, "password", PasswordOf(user))
	}
	return p
}

// PropertiesFile writes a file for --command-config and its like.
func PropertiesFile(t T, client map[string]string) string {
	return securitytest.File(t, "client.properties", string(properties.Format(client)))
}

// OptionsFor turns a client's properties into franz-go's options.
func OptionsFor(t T, client map[string]string) []kgo.Opt {
	t.Helper()
	protocol, _ := kafka.ParseSecurityProtocol(client["security.protocol"])
	connector, err := login.New(protocol, client, "KafkaClient")
	require.NoError(t, err)
	t.Cleanup(connector.Close)
	return connector.Options(30 * time.Second)
}

// ClientWith is Client for someone other than Admin.
func (c *Cluster) ClientWith(t T, client map[string]string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	other := *c
	other.ClientOptions = OptionsFor(t, client)
	return other.Client(t, options...)
}

// storeUser writes a credential before any broker runs, as kafka-configs.sh --zookeeper does.
func (c *Cluster) storeUser(t T, user string) {
	salt := []byte("salt of " + user)
	salted, err := pbkdf2.Key(sha512.New, PasswordOf(user), salt, authn.MinIterations, sha512.Size)
	require.NoError(t, err)
	credential := authn.NewCredential(security.SCRAMSHA512, salted, salt, authn.MinIterations)
	data, err := json.Marshal(map[string]any{"version": 1, "config": map[string]string{"SCRAM-SHA-512": credential.Encode()}})
	require.NoError(t, err)

	znodes := c.Znodes(t)
	defer znodes.Close()
	for _, folder := range []string{"", "config", "config/users"} {
		if _, err := znodes.Create(path.Join(znodes.Chroot, folder), nil, 0, zk.WorldACL(zk.PermAll)); !errors.Is(err, zk.ErrNodeExists) {
			require.NoError(t, err)
		}
	}
	_, err = znodes.Create(path.Join(znodes.Chroot, "config/users", user), data, 0, zk.WorldACL(zk.PermAll))
	require.NoError(t, err)
}
