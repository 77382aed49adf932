package config

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/kafka"
)

func TestTheNarrowestPrefixWins(t *testing.T) {
	b := broker(t, "listeners=PLAINTEXT://:1,SSL://:2,SASL_SSL://:3", "ssl.client.auth=required", "sasl.jaas.config=ignored",
		"connections.max.reauth.ms=1", "listener.name.sasl_ssl.connections.max.reauth.ms=2",
		"listener.name.sasl_ssl.scram-sha-256.connections.max.reauth.ms=3", "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=own")
	for _, c := range [][4]string{
		{"SSL", "", "connections.max.reauth.ms", "1"},
		{"SASL_SSL", "PLAIN", "connections.max.reauth.ms", "2"},
		{"SASL_SSL", "SCRAM-SHA-256", "connections.max.reauth.ms", "3"},
		{"SASL_SSL", "SCRAM-SHA-256", jaasSetting, "own"},
		{"SASL_SSL", "PLAIN", jaasSetting, ""},
		{"SSL", "", clientAuthSetting, "required"},
		{"SASL_SSL", "", clientAuthSetting, ""},
	} {
		require.Equal(t, c[3], b.ListenerSettings(kafka.ListenerName(c[0]), c[1])[c[2]], c)
	}
}

func TestAPrefixMustNameAListener(t *testing.T) {
	const right, wrong = "listener.name.plaintext.max.connections", "listener.name.plain.max.connections"
	b, warnings, err := load(t, "zookeeper.connect=z\n"+right+"=1\n"+wrong+"=1\n")
	require.NoError(t, err)
	require.Equal(t, []string{"server.properties, line 3: " + wrong + `: has no effect: listeners has none called "PLAIN"`}, warnings)

	require.NoError(t, b.CheckThisBroker(pairs(right+"=2")))
	stray := pairs(wrong + "=2")
	require.ErrorContains(t, b.CheckThisBroker(stray), `listeners has none called "PLAIN"`)
	require.NoError(t, b.CheckClusterDefault(stray), "another broker may have that listener")
	require.NoError(t, b.WithOwn(stray).CheckThisBroker(pairs(wrong+"=2", right+"=2")), "what is stored blocks no other change")
}

func TestWarningsKeepSecrets(t *testing.T) {
	_, warnings, err := load(t, `zookeeper.connect=z
ssl.keystore.password=hunter2 # mine
listener.name.SSL.ssl.key.password=hunter2
sasl.jaas.config=M required password="hunter2";
listener.name.ssl.ssl.keystore.key=-----BEGIN PRIVATE KEY-----
MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQghunter2hunter2hu
`)
	require.NoError(t, err)
	all := strings.Join(warnings, "\n")
	require.NotContains(t, all, "hunter2")
	for _, want := range []string{"must be in lower case", "sasl.jaas.config: has no effect, as in Kafka", "a line of a PEM block"} {
		require.Contains(t, all, want)
	}
}

func TestSealedPasswords(t *testing.T) {
	const name, password = "listener.name.ssl.ssl.key.password", "pä🔑ss, 16 b:s"
	inForce := func(b *Broker, stored map[string]string) string {
		return b.WithOwn(stored).ListenerSettings("SSL", "")["ssl.key.password"]
	}
	for field, choice := range map[string]string{
		"passwordLength:14": "iterations=4096", "authenticationTagLength:128": "cipher.algorithm=AES/GCM/NoPadding",
		"keyLength:256": "key.length=256", "iterations:1024": "iterations=1024", ":PBKDF2WithHmacSHA1": "keyfactory.algorithm=PBKDF2WithHmacSHA1",
	} {
		first, stored := broker(t, "password.encoder.secret=first", "password.encoder."+choice), map[string]string{name: password}
		require.NoError(t, first.Seal(nil, stored))
		require.Contains(t, stored[name], field)
		require.Equal(t, password, inForce(first, stored))
		unchanged := maps.Clone(stored)
		require.NoError(t, first.Seal(stored, unchanged))
		require.Equal(t, stored, unchanged)

		second := broker(t, "password.encoder.secret=second")
		_, warnings := second.WithDynamic(nil, stored)
		require.Contains(t, fmt.Sprint(warnings), "was not encrypted with this broker's password.encoder.secret")
		changed, err := broker(t, "password.encoder.secret=second", "password.encoder.old.secret=first").Reseal(stored)
		require.NoError(t, err)
		require.True(t, changed)
		require.Equal(t, password, inForce(second, stored))
	}
	require.ErrorIs(t, broker(t).Seal(nil, map[string]string{name: password}), kafka.InvalidConfig)
	require.ErrorContains(t, broker(t).CheckClusterDefault(map[string]string{name: password}), "only for a single broker")
}
