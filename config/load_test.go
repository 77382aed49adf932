package config

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/kafka"
)

// load reads text as the file "server.properties", and gives the warnings as lines.
func load(t *testing.T, text string, overrides ...string) (*Broker, []string, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("server.properties", []byte(text), 0o600))
	b, warnings, err := Load("server.properties", overrides)
	return b, lines(warnings), err
}

func lines(warnings []Warning) (all []string) {
	for _, warning := range warnings {
		all = append(all, warning.String())
	}
	return all
}

func broker(t *testing.T, settings ...string) *Broker {
	t.Helper()
	b, _, err := FromMap(pairs(settings...))
	require.NoError(t, err)
	return b
}

func pairs(settings ...string) map[string]string {
	byName := map[string]string{}
	for _, setting := range settings {
		name, text, _ := strings.Cut(setting, "=")
		byName[name] = text
	}
	return byName
}

func TestTheSampleLoadsWithoutARemark(t *testing.T) {
	b, warnings, err := Load("server.properties", nil)
	require.NoError(t, err)
	require.Empty(t, warnings)
	require.Equal(t, []kafka.Endpoint{{Listener: "PLAINTEXT", Host: "127.0.0.1", Port: 9092}}, b.AdvertisedListeners)
}

func TestAnEditedFileReadsLikeACleanOne(t *testing.T) {
	b, warnings, err := load(t, "\ufeffbroker.id : 4 \r\nlog.dirs = one, \\\r\n\ttwo/\r\nzookeeper.connect a:1, b:2/k\r\n"+
		"delete.topic.enable=False\r\nnum.partitions=010\r\nlog.roll.hours=x\r\nlog.roll.hours=2\r\nnum.network.threads=3\r\n"+
		"offsets.commit.required.acks=-1\r\nsecurity.providers=mine\r\nLog.Retention.Hours=1\r\nbroker.rack=a # west\r\nport=9093\r\nretention.ms=1\r\nbroker.id.generation.enable=false",
		"broker.id=5")
	require.NoError(t, err)
	here, err := os.Getwd()
	require.NoError(t, err)
	require.Equal(t, kafka.BrokerID(5), b.ID)
	require.Equal(t, []string{filepath.Join(here, "one"), filepath.Join(here, "two")}, b.LogDirs)
	require.Equal(t, "a:1,b:2/k", b.ZooKeeperConnect)
	require.False(t, b.DeleteTopicEnable)
	require.EqualValues(t, 10, b.NumPartitions)
	require.Equal(t, 2*time.Hour, b.DefaultTopic.SegmentAge)
	require.Equal(t, 168*time.Hour, b.DefaultTopic.Retention, "Kafka tells upper case from lower")
	require.ElementsMatch(t, []string{
		"server.properties, line 8: log.roll.hours: also set on line 7; the last value wins",
		"server.properties, line 9: num.network.threads: has no meaning in Klamm. Klamm sizes its own threads, queues and buffers.",
		"server.properties, line 11: security.providers: is not supported, and has no effect. Klamm loads no Java plug-ins and has no JMX.",
		"server.properties, line 12: Log.Retention.Hours: ignored: unknown setting; did you mean log.retention.hours?",
		`server.properties, line 13: broker.rack: the value is all of "a # west": a comment cannot follow a value; put it on a line of its own`,
		"server.properties, line 14: port: ignored: Kafka 3.0 removed this setting; use listeners",
		"server.properties, line 15: retention.ms: ignored: this is a topic's setting; a broker's is log.retention.ms",
	}, warnings)
}

func TestEveryMistakeIsListedAtOnce(t *testing.T) {
	_, warnings, err := load(t, "num.partitions=3 # few\nmessage.max.bytes=2 MB\nbroker.rak=a\nlisteners=TLS://:9093\n", "oops", "log.roll.ms=2h")
	require.Equal(t, []string{"server.properties, line 3: broker.rak: ignored: unknown setting; did you mean broker.rack?"}, warnings)
	require.EqualError(t, err, `--override: oops: an override has the form key=value
server.properties, line 1: num.partitions: "3 # few" is not valid: a comment cannot follow a value; put it on a line of its own
server.properties, line 2: message.max.bytes: "2 MB" is not valid: give bytes: 2097152
--override: log.roll.ms: "2h" is not valid: give milliseconds: 7200000
server.properties, line 4: listeners: "TLS://:9093": add its name to listener.security.protocol.map, as in NAME:PLAINTEXT
server.properties: zookeeper.connect: it must be set, as in localhost:2181/kafka`)
}

func TestUnreadableFilesAreNamed(t *testing.T) {
	_, _, err := load(t, "a=1\nlog.dirs=c:\\users")
	require.ErrorContains(t, err, `server.properties: line 2: \u needs`)
	_, _, err = load(t, strings.Repeat("#", 2<<20))
	require.ErrorContains(t, err, "server.properties: a properties file has at most")
	_, _, err = Load("missing", nil)
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestRefusals(t *testing.T) {
	const two = "listener.security.protocol.map=A:PLAINTEXT,B:PLAINTEXT inter.broker.listener.name=A "
	for settings, want := range map[string]string{
		"log.segment.bytes=2.097152e+07":        "give it in plain digits: 20971520",
		"log.segment.bytes=4294967297":          "cannot go beyond 2147483647",
		"log.segment.bytes=":                    "a whole number",
		`num.partitions="3"`:                    "quotes count as part of a value",
		"num.partitions=0":                      "at least 1",
		"delete.topic.enable=yes":               "true or false",
		"log.cleaner.min.cleanable.ratio=0,5":   "a point before any decimals",
		"log.cleaner.min.cleanable.ratio=NaN":   "must be a number",
		"log.cleanup.policy=compact,remove":     "a list of compact, delete",
		"log.retention.minutes=0":               "log.retention.minutes: 0 would delete every record",
		"log.dirs=/a,/b/../a/":                  `"/a" is named twice`,
		"log.dirs=,":                            "at least one directory",
		"broker.id=1001":                        "raise reserved.broker.max.id",
		"broker.id=1 node.id=2":                 "must equal broker.id",
		"broker.id.generation.enable=false":     "broker.id: it must be set",
		"replica.lag.time.max.ms=100":           "at least replica.fetch.wait.max.ms",
		"queued.max.request.bytes=5":            "at least socket.request.max.bytes",
		"max.connections.per.ip=0":              "shuts everyone out",
		"max.connections.per.ip.overrides=host": "host:count",
		"inter.broker.protocol.version=2.7":     "upgrade the Java brokers to Kafka 2.8",
		"inter.broker.protocol.version=2.8\nlog.message.format.version=0.10.2": "formats from before 0.11",
		"authorizer.class.name=Acl":                           "cannot load another",
		"process.roles=broker":                                "only with ZooKeeper",
		"zookeeper.metadata.migration.enable=TRUE":            "only with ZooKeeper",
		"remote.log.storage.system.enable=true":               "it needs klamm.remote.storage.url",
		"create.topic.policy.class.name=Mine":                 "cannot load Java classes",
		`listeners="PLAINTEXT://:9092"`:                       "quotes count as part of a value",
		"listeners=localhost:9092":                            "NAME://host:port",
		"listeners=PLAINTEXT://:99999":                        "NAME://host:port",
		"listeners=MINE://:9092":                              "add its name to listener.security.protocol.map",
		"listener.name.a.principal.builder.class=Mine":        "cannot load Java classes",
		"listeners=PLAINTEXT://0.0.0.0:9092":                  "cannot connect to 0.0.0.0",
		"listeners=PLAINTEXT://:1,plaintext://:2":             "two listeners are named",
		"listener.security.protocol.map=A":                    "NAME:PROTOCOL",
		"security.inter.broker.protocol=SSL":                  "must name an advertised listener",
		"control.plane.listener.name=PLAINTEXT":               "other than the inter-broker one",
		two + "listeners=A://:1,B://:1":                       "two listeners have port 1",
		two + "listeners=B://:1":                              "must name an advertised listener",
		two + "listeners=B://:1 advertised.listeners=A://h:1": "not among the listeners",
	} {
		_, _, err := FromMap(pairs(strings.Fields(settings)...))
		require.ErrorContains(t, err, want, settings)
		require.NotContains(t, err.Error(), "\n", "one mistake makes one line")
	}
}

func TestValuesThatNeedReading(t *testing.T) {
	b := broker(t, "node.id=7", "connections.max.idle.ms=-1", "zookeeper.session.timeout.ms=4000",
		"inter.broker.protocol.version=3.9", "authorizer.class.name=", "max.connections.per.ip.overrides=db:5, [::1]:9",
		"listener.security.protocol.map=in:plaintext, OUT:PLAINTEXT, UNUSED:SSL", "inter.broker.listener.name=in",
		"listeners=in://[::1]:9092, OUT://127.0.0.1:9092")
	require.Equal(t, kafka.BrokerID(7), b.ID)
	require.Equal(t, Forever, b.ConnectionsMaxIdle)
	require.Equal(t, 4*time.Second, b.ZooKeeperConnectionTimeout)
	require.Equal(t, map[string]int32{"db": 5, "::1": 9}, b.MaxConnectionsByHost)
	require.Equal(t, kafka.ListenerName("IN"), b.InterBrokerListener)
	require.Equal(t, []kafka.Endpoint{{Listener: "IN", Host: "::1", Port: 9092}, {Listener: "OUT", Host: "127.0.0.1", Port: 9092}}, b.Listeners)
}

// A row that says "honoured" must reach a field or a check, or it would silently do nothing.
func TestEveryHonouredSettingChangesAField(t *testing.T) {
	others := map[string][]string{
		"listeners": {"PLAINTEXT://:1"}, "advertised.listeners": {"PLAINTEXT://h:1"}, "security.inter.broker.protocol": {"SSL"},
		"listener.security.protocol.map": {"PLAINTEXT:SSL"}, "replica.selector.class": {rackAwareSelector},
		"inter.broker.protocol.version": {"2.8"},

		storeSetting: {"file:///store"}, "klamm.remote.storage.s3.endpoint": {"http://127.0.0.1:1"}, "klamm.remote.storage.cache.bytes": {"7777777"},

		"authorizer.class.name": {aclAuthorizer},
		"ssl.keystore.type":     {"PEM"}, "ssl.truststore.type": {"PEM"}, clientAuthSetting: {"required"},
	}
	fields := func(l layer) [3]any {
		b, conflicts := build(layers{static: l})
		forListener := b.ListenerSettings("A", "PLAIN")
		b.layers, b.values, b.topicDefaults = layers{}, nil, nil
		return [3]any{*b, conflicts, forListener}
	}
	defaults := fields(nil)
	for name, s := range brokerTable {
		if s.support != honoured || strings.HasPrefix(name, "password.encoder.") { // Those have TestSealedPasswords.
			continue
		}
		if name == jaasSetting {
			name = "listener.name.a.plain." + name
		}
		err := errors.New("no value changes a field")
		for _, text := range append(others[name], "2", "7777", "true", "false", "0.25", "h:1", "compact", "gzip", "LogAppendTime", "DEBUG") {
			if v, parseErr := s.parse(text); parseErr == nil && !reflect.DeepEqual(defaults, fields(layer{name: v})) {
				err = nil
				break
			}
		}
		require.NoError(t, err, name)
	}
	require.Len(t, brokerSettings(), len(brokerTable), "a setting is in the table twice")
}
