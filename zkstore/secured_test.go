package zkstore_test

import (
	"context"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/internal/security/securitytest"
	"klamm/test/harness/zktest"
	"klamm/zkstore"
)

// client is how one side reaches a secured ZooKeeper.
type client struct {
	kafkaOpts string
	settings  map[string]string
}

func (c client) with(name, value string) client {
	settings := map[string]string{}
	maps.Copy(settings, c.settings)
	settings[name] = value
	return client{c.kafkaOpts, settings}
}

func (c client) dial(t *testing.T, connect string, patience time.Duration) (*zkstore.Store, error) {
	t.Helper()
	t.Setenv("KAFKA_OPTS", c.kafkaOpts)
	ensemble, err := zkstore.NewEnsemble(connect, zkstore.EnsembleOptions{
		SessionTimeout: time.Minute, ConnectionTimeout: patience, Security: c.settings,
	})
	if err != nil {
		return nil, err
	}
	store, err := ensemble.Connect(t.Context())
	if err == nil {
		t.Cleanup(store.Close)
	}
	return store, err
}

func (c client) open(t *testing.T, connect string) zkstore.Raw {
	t.Helper()
	store, err := c.dial(t, connect, time.Minute)
	require.NoError(t, err)
	return store.Raw()
}

func loginOf(t *testing.T, user string) client {
	return client{kafkaOpts: zktest.Login(t, user, zktest.Passwords[user])}
}

func createAll(t *testing.T, tree zkstore.Raw, paths ...string) {
	t.Helper()
	for _, path := range paths {
		_, err := tree.Create(path, []byte("data"), zkstore.Persistent)
		require.NoError(t, err)
	}
}

// rights tries a read and a write.
func rights(t *testing.T, tree zkstore.Raw, path string) (has string) {
	t.Helper()
	_, read := tree.Get(path)
	_, write := tree.Set(path, nil, zkstore.AnyVersion)
	for i, err := range []error{read, write} {
		if err == nil {
			has += "rw"[i : i+1]
		} else {
			require.ErrorContains(t, err, "ACL does not allow it")
		}
	}
	return has
}

func TestSecuredEnsemble(t *testing.T) {
	server := zktest.StartSecured(t)
	certificateOf := func(name, format string) client {
		return client{settings: zktest.TLSSettings(t, server.Authority.Issue(t, name), format)}
	}

	t.Run("ACLs keep others out", func(t *testing.T) {
		connect := server.Chroot()
		owner := loginOf(t, "kafka").with("zookeeper.set.acl", "true").open(t, connect)
		createAll(t, owner, "/consumers", "/config", "/config/topics", "/config/users", "/config/users/ann", "/config/brokers",
			"/delegation_token", "/delegation_token/tokens")
		outsiders := []zkstore.Raw{
			client{}.open(t, connect), loginOf(t, "stranger").open(t, connect), loginOf(t, "visitor").open(t, connect),
			certificateOf("kafka", "JKS").open(t, server.OverTLS(connect)),
		}
		peer := loginOf(t, "kafka").open(t, connect)
		for path, want := range map[string]string{
			"/": "r", "/consumers": "rw", "/config/topics": "r", "/delegation_token": "r",
			"/config/users": "", "/config/users/ann": "", "/config/brokers": "", "/delegation_token/tokens": "",
		} {
			require.Equal(t, "rw", rights(t, peer, path), path)
			for _, outsider := range outsiders {
				require.Equal(t, want, rights(t, outsider, path), path)
			}
		}
		createAll(t, peer, "/open")
		require.Equal(t, "rw", rights(t, outsiders[0], "/open"), "without zookeeper.set.acl")
	})

	t.Run("a certificate is an identity", func(t *testing.T) {
		connect := server.OverTLS(server.Chroot())
		createAll(t, certificateOf("kafka", "JKS").with("zookeeper.set.acl", "true").open(t, connect), "/a")
		require.Equal(t, "rw", rights(t, certificateOf("kafka", "PKCS12").open(t, connect), "/a"))
		require.Equal(t, "r", rights(t, certificateOf("other", "PEM").open(t, connect), "/a"))

		stores := server.Authority.Issue(t, "kafka").Stores(t, "JKS")
		byProperties := client{kafkaOpts: strings.Join([]string{
			"-Dzookeeper.client.secure=true",
			"-Dzookeeper.ssl.keyStore.location=" + stores["ssl.keystore.location"], "-Dzookeeper.ssl.keyStore.password=" + securitytest.Password,
			"-Dzookeeper.ssl.trustStore.location=" + stores["ssl.truststore.location"], "-Dzookeeper.ssl.trustStore.password=" + securitytest.Password,
		}, " ")}
		require.Equal(t, "rw", rights(t, byProperties.open(t, connect), "/a"))
	})

	t.Run("refusals", func(t *testing.T) {
		_, err := client{kafkaOpts: zktest.Login(t, "kafka", "guess")}.dial(t, server.Addr, time.Hour)
		require.ErrorIs(t, err, zkstore.ErrLoginRefused)
		require.NotContains(t, err.Error(), "guess")

		foreign := securitytest.NewAuthority(t, "foreign")
		good := certificateOf("kafka", "JKS")
		for says, c := range map[string]client{
			"unknown authority": good.with("zookeeper.ssl.truststore.location", foreign.TrustStore(t, "JKS")["ssl.truststore.location"]),
			"tls: ":             {settings: zktest.TLSSettings(t, server.Authority.Issue(t, "kafka", securitytest.Expired), "JKS")},
			"TLS":               {},
		} {
			// A slow machine may run out of time before it has seen the cause.
			require.Eventually(t, func() bool {
				store, err := c.dial(t, server.TLSAddr, time.Second)
				return store == nil && strings.Contains(err.Error(), says)
			}, time.Minute, time.Millisecond, says)
		}
	})

	t.Run("a reconnect logs in again, with the newest certificate", func(t *testing.T) {
		connect := server.OverTLS(server.Chroot())
		renewing := certificateOf("old", "JKS")
		createAll(t, renewing.open(t, connect), "/open")
		createAll(t, loginOf(t, "kafka").with("zookeeper.set.acl", "true").open(t, strings.Replace(connect, server.TLSAddr, server.Addr, 1)), "/login")
		createAll(t, certificateOf("new", "JKS").with("zookeeper.set.acl", "true").open(t, connect), "/certificate")
		renewing.kafkaOpts = loginOf(t, "kafka").kafkaOpts
		tree := renewing.open(t, connect)
		require.Equal(t, "r", rights(t, tree, "/certificate"))
		changed, signal := context.WithCancel(t.Context())
		_, err := tree.Watch("/open", signal)
		require.NoError(t, err)

		const location = "zookeeper.ssl.keystore.location"
		require.NoError(t, os.Rename(certificateOf("new", "JKS").settings[location], renewing.settings[location]))
		server.Restart(t)
		require.Equal(t, "rw", rights(t, tree, "/login"))
		require.Equal(t, "rw", rights(t, tree, "/certificate"))
		require.Equal(t, "rw", rights(t, tree, "/open"))
		require.Eventually(t, func() bool { return changed.Err() != nil }, time.Minute, time.Millisecond, "the watch has survived")
	})
}

func TestALoginNeedsAServerWithSASL(t *testing.T) {
	_, err := loginOf(t, "kafka").dial(t, zktest.Start(t).Addr, time.Hour)
	require.ErrorContains(t, err, "does not offer DIGEST-MD5")
}

func TestSecurityThatCannotBeHadIsRefused(t *testing.T) {
	jaas := func(module string) string {
		return "-Djava.security.auth.login.config=" + securitytest.File(t, "jaas.conf", "Client { "+module+"; };")
	}
	acl, tls := client{}.with("zookeeper.set.acl", "true"), client{}.with("zookeeper.ssl.client.enable", "true")
	login := loginOf(t, "kafka").kafkaOpts
	for _, tc := range []struct {
		client
		says string
	}{
		{acl, "nothing tells ZooKeeper who this is"},
		{tls.with("zookeeper.set.acl", "true"), "nothing tells ZooKeeper who this is"},
		{client{login + " -Dzookeeper.sasl.client=false", acl.settings}, "nothing tells ZooKeeper who this is"},
		{client{kafkaOpts: login + " -Dzookeeper.sasl.clientconfig=Other"}, `"Other", which is missing`},
		{client{kafkaOpts: jaas("com.sun.security.auth.module.Krb5LoginModule required")}, "Krb5LoginModule"},
		{client{kafkaOpts: jaas(`org.apache.kafka.common.security.plain.PlainLoginModule required username="a"`)}, "a password"},
		{client{kafkaOpts: login + ".missing"}, "no such file"},
		{client{}.with("zookeeper.ssl.client.enable", "yes"), "true or false"},
		{tls.with("zookeeper.ssl.ocsp.enable", "true"), "revoked"},
		{tls.with("zookeeper.ssl.keystore.location", t.TempDir()+"/missing"), "no such file"},
	} {
		t.Setenv("KAFKA_OPTS", tc.kafkaOpts)
		_, err := zkstore.NewEnsemble("never-dialled", zkstore.EnsembleOptions{Security: tc.settings})
		require.ErrorContains(t, err, tc.says)
	}
}
