package config

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestVariablesBecomeSettings(t *testing.T) {
	secrets := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(secrets, "creds"), []byte("pa$$\\wörd ${HOME}\r\n"), 0o600))
	for _, c := range []struct{ variable, given, setting, want string }{
		{"KAFKA_BROKER_RACK", "a\\n$(id)\nlog.dirs=/x", "broker.rack", "a\\n$(id)\nlog.dirs=/x"},
		{"KAFKA_LISTENER_NAME_SASL__SSL_SCRAM___SHA___256_SASL_JAAS_CONFIG", `m required p="a=b";`, "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config", `m required p="a=b";`},
		{"KAFKA_SSL_KEYSTORE_FILENAME", "broker.jks", "ssl.keystore.location", filepath.Join(secrets, "broker.jks")},
		{"KAFKA_SSL_KEY_CREDENTIALS", "creds", "ssl.key.password", "pa$$\\wörd ${HOME}"},
		{"KAFKA_LOG4J_ROOT_LOGLEVEL", "warn", "klamm.log.level", "WARN"},
	} {
		got, err := assignmentFrom(c.variable, map[string]string{c.variable: c.given, "KAFKA_SECRETS_DIR": secrets})
		require.NoError(t, err)
		require.Equal(t, assignment{name: c.setting, text: c.want, origin: "$" + c.variable}, got)
	}
}

func TestEnvironmentLiesBetweenFileAndOverrides(t *testing.T) {
	file := filepath.Join(t.TempDir(), "server.properties")
	require.NoError(t, os.WriteFile(file, []byte("broker.id=1\nbroker.rack=file\nzookeeper.connect=file:2181\n"), 0o600))
	b, warnings, err := LoadWithEnvironment(file, []string{
		"KAFKA_BROKER_ID=2", "KAFKA_ZOOKEEPER_CONNECT=zk:2181", "KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://kafka.example.com:29092",
		"KAFKA_HEAP_OPTS=-Xmx1G", "KAFKA_OPTS=", "KAFKA_JMX_PORT=9101", "KAFKA_SERVICE_HOST=10.0.0.1", "PATH=/bin", "KAFKA_NUM_PARTITION=secret",
	}, []string{"broker.id=3"})
	require.NoError(t, err)
	require.EqualValues(t, 3, b.ID)
	require.Equal(t, "zk:2181", b.ZooKeeperConnect)
	require.Equal(t, "0.0.0.0:29092", b.Listeners[0].Address())
	require.Equal(t, "[$KAFKA_NUM_PARTITION: num.partition: ignored: unknown setting; did you mean num.partitions?]", fmt.Sprint(warnings))

	_, _, err = LoadWithEnvironment(file, []string{"KAFKA_NUM_PARTITIONS=many", "KAFKA_SECRETS_DIR=" + t.TempDir(), "KAFKA_SSL_KEY_CREDENTIALS=absent"}, nil)
	require.ErrorContains(t, err, "$KAFKA_NUM_PARTITIONS: num.partitions")
	require.ErrorContains(t, err, "absent: no such file")
}
