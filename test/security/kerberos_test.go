//go:build full

package security_test

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/internal/security"
	"klamm/internal/security/securitytest"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/test/internal/proc"
)

const realm = "KLAMM.TEST"

// kdc is MIT's, on loopback.
type kdc struct {
	dir, config string
	env         []string
}

func startKDC(t *testing.T) *kdc {
	k, address := &kdc{dir: t.TempDir()}, proc.FreeAddress(t)
	k.config = securitytest.File(t, "krb5.conf", fmt.Sprintf(`[libdefaults]
default_realm = %[1]s
udp_preference_limit = 1
dns_lookup_kdc = false
dns_canonicalize_hostname = false
rdns = false
[realms]
%[1]s = {
  kdc = %[2]s
  kdc_listen = ""
  kdc_tcp_listen = %[2]s
  database_name = %[3]s/principals
  key_stash_file = %[3]s/stash
}
`, realm, address, k.dir))
	k.env = []string{"KRB5_CONFIG=" + k.config, "KRB5_KDC_PROFILE=" + k.config, "KRB5CCNAME=FILE:" + filepath.Join(k.dir, "cache")}
	k.command("/usr/sbin/kdb5_util", "create", "-s", "-P", "master").Run(t)
	server := proc.NewServer(t, "KDC")
	server.Start(t, k.command("/usr/sbin/krb5kdc", "-n").Cmd())
	server.Await(t, "the KDC to listen", func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			err = conn.Close()
		}
		return err
	})
	return k
}

func (k *kdc) command(args ...string) harness.Command { return harness.Command{Args: args, Env: k.env} }

// add returns the keytab of a new principal.
func (k *kdc) add(t *testing.T, principal string) string {
	keytab := filepath.Join(t.TempDir(), "keytab")
	k.command("/usr/sbin/kadmin.local", "addprinc", "-randkey", "+requires_preauth", principal).Run(t)
	k.command("/usr/sbin/kadmin.local", "ktadd", "-k", keytab, principal).Run(t)
	return keytab
}

func kerberosModule(principal, keytab string) string {
	return harness.JAAS(security.GSSAPI, "useKeyTab", "true", "storeKey", "true", "keyTab", keytab, "principal", principal+"@"+realm)
}

// A Java and a Klamm broker log in to each other with a JAAS file, and clients to Klamm.
func TestFullSecurityKerberos(t *testing.T) {
	k := startKDC(t)
	jaas := securitytest.File(t, "jaas.conf", "KafkaServer {\n"+kerberosModule("kafka/localhost", k.add(t, "kafka/localhost"))+"\n};\n")
	jvm := []string{"-Djava.security.krb5.conf=" + k.config, "-Djava.security.auth.login.config=" + jaas}
	t.Setenv("KAFKA_OPTS", strings.Join(jvm, " "))
	keytabs := map[string]string{}
	for _, principal := range []string{"alice", "Batch/worker", "http/localhost"} {
		keytabs[principal] = k.add(t, principal)
	}
	ways := func(address, principal string) way {
		return way{address, map[string]string{
			"security.protocol": "SASL_PLAINTEXT", "sasl.kerberos.service.name": "kafka", "sasl.jaas.config": kerberosModule(principal, keytabs[principal]),
		}}
	}

	c := harness.NewCluster(zktest.Start(t), map[string]string{
		"security.inter.broker.protocol": "SASL_PLAINTEXT", "sasl.kerberos.service.name": "kafka", "delegation.token.secret.key": tokenSecret,
		"sasl.kerberos.principal.to.local.rules": `RULE:[2:$1-$2@$0](Batch-.*@KLAMM\.TEST)s/@.*//L,RULE:[1:$1](nobody),DEFAULT`,
	})
	c.ClientOptions = harness.OptionsFor(t, ways("", "alice").properties)
	for _, kind := range []harness.Kind{harness.Klamm, harness.Java} {
		b := c.Add(t)
		b.Addr, b.JVM = strings.Replace(b.Addr, "127.0.0.1", "localhost", 1), append(jvm, b.JVM...)
		b.Settings["listeners"] = "SASL_PLAINTEXT://" + b.Addr
		b.Launch(t, kind)
	}
	c.AwaitBrokers(t)
	c.CreateTopic(t, topic, nil, []int32{0, 1}, []int32{1, 0})
	harness.StartLoad(t, c, topic).Verify(t)

	attemptsAt := func(address string) []attempt {
		return []attempt{
			{"user", ways(address, "alice"), "alice"},
			{"mapped service", ways(address, "Batch/worker"), "batch-worker"},
			{"ticket for another service", ways(address, "alice").with(map[string]string{"sasl.kerberos.service.name": "http"}), ""},
		}
	}
	klamm := c.Brokers[0].Addr
	t.Run("franz-go", func(t *testing.T) { checkLogins(t, append(attemptsAt(klamm), attemptsAt(c.Brokers[1].Addr)...)) })
	t.Run("Java", func(t *testing.T) { checkJavaLogins(t, attemptsAt(klamm), jvm[0]) })

	k.command("kinit", "-k", "-t", keytabs["alice"], "alice").Run(t)
	kcat := []string{"security.protocol=SASL_PLAINTEXT", "sasl.kerberos.min.time.before.relogin=0"}
	t.Run("librdkafka", func(t *testing.T) {
		checkKcat(t, attemptsAt(klamm)[0], k.env, kcat...)
		checkKcat(t, attemptsAt(klamm)[2], k.env, append(kcat, "sasl.kerberos.service.name=http")...)
	})
	t.Run("a tool with a ticket cache", func(t *testing.T) {
		cached := ways(klamm, "alice").with(map[string]string{"sasl.jaas.config": harness.JAAS(security.GSSAPI, "useTicketCache", "true")})
		list := cached.tool(t, "topics", "--command-config", "--list")
		list.Env = append(list.Env, k.env...)
		require.Contains(t, list.Run(t), topic+"\n")
	})
	t.Run("a foreign KDC", func(t *testing.T) {
		foreign := startKDC(t)
		foreign.add(t, "kafka/localhost")
		foreign.command("kinit", "-k", "-t", foreign.add(t, "alice"), "alice").Run(t)
		refusals := func() int { return strings.Count(c.Brokers[0].Output(), "a login by GSSAPI was refused") }
		before := refusals()
		checkKcat(t, attempt{"foreign ticket", ways(klamm, "alice"), ""}, foreign.env, kcat...)
		c.Brokers[0].Await(t, "the refusal in the log", func() error {
			if refusals() == before {
				return errors.New("it is not there")
			}
			return nil
		})
	})
}
