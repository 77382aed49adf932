package config

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/internal/properties"
)

// FuzzSettings takes a properties file as a broker's settings, as its live
// settings with their sealed passwords, and as a topic's.
func FuzzSettings(f *testing.F) {
	base, _, err := FromMap(map[string]string{"password.encoder.secret": "secret", "password.encoder.iterations": "1024"})
	require.NoError(f, err)
	password := map[string]string{"listener.name.plaintext.ssl.key.password": "p"}
	require.NoError(f, base.Seal(nil, password))
	f.Add(properties.Format(password))
	f.Add([]byte("\xef\xbb\xbf# A comment\r\nlog.dirs : /a,\\\n  /\\u00e9\\t\nbroker.id 1\n"))
	f.Add([]byte("\xff\xfea\x00=\x00b\x00"))
	f.Add(properties.Format(map[string]string{
		"listeners": "A://[::1]:1,B://:2", "advertised.listeners": "A://a:1,B://b:2", "inter.broker.listener.name": "A",
		"listener.security.protocol.map": "A:PLAINTEXT,B:SASL_SSL", "listener.name.b.plain.sasl.jaas.config": "M required;",
		"max.connections.per.ip.overrides": "127.0.0.1:5", "super.users": "User:a;User:b", "inter.broker.protocol.version": "2.8-IV1",
	}))
	f.Add(properties.Format(map[string]string{"cleanup.policy": "compact,delete", "leader.replication.throttled.replicas": "0:1,2:3"}))
	for _, t := range []table{brokerTable, topicTable} {
		for _, name := range slices.Sorted(maps.Keys(t)) {
			f.Add([]byte(name + "=1"))
		}
	}

	f.Fuzz(func(t *testing.T, file []byte) {
		entries, err := properties.Parse(file)
		if err != nil {
			require.ErrorContains(t, err, "line ")
			return
		}
		values := properties.Map(entries)
		again, err := properties.Parse(properties.Format(values))
		require.NoError(t, err)
		require.Equal(t, values, properties.Map(again))

		broker, _, err := FromMap(values)
		require.NotEqual(t, broker == nil, err == nil)
		live, _ := base.WithDynamic(values, values)
		require.NotNil(t, live, "a bad stored setting is skipped")
		_ = base.CheckThisBroker(values)
		_, _ = base.Topic(values)
	})
}
