package zkstore

import (
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/kafka"
)

func nodeWith(data string) Node { return Node{Data: []byte(data)} }

func TestOlderBrokerVersions(t *testing.T) {
	plain := kafka.Endpoint{Listener: "PLAINTEXT", Protocol: kafka.Plaintext, Host: "a", Port: 9092}
	secure := kafka.Endpoint{Listener: "SSL", Protocol: kafka.SSL, Host: "a", Port: 9093}
	for data, want := range map[string]kafka.Broker{
		`{"version":1,"host":"a","port":9092,"jmx_port":-1,"timestamp":"1"}`:              {Endpoints: []kafka.Endpoint{plain}},
		`{"version":2,"host":"a","port":9092,"endpoints":["PLAINTEXT://a:9092"]}`:         {Endpoints: []kafka.Endpoint{plain}},
		`{"version":3,"host":null,"port":-1,"endpoints":["SSL://a:9093"],"rack":"r"}`:     {Endpoints: []kafka.Endpoint{secure}, Rack: "r"},
		`{"version":4,"endpoints":["SSL://a:9093"],"rack":null,"timestamp":1,"new":true}`: {Endpoints: []kafka.Endpoint{secure}},
	} {
		require.Equal(t, want, must(parseRegistration(0, nodeWith(data))).Broker, data)
	}
}

func TestOlderTopicVersion(t *testing.T) {
	want := Topic{Name: "t", Partitions: map[kafka.PartitionID]Assignment{0: {Replicas: ids{2, 1}}}}
	require.Equal(t, want, must(parseTopic("t", nodeWith(`{"version":1,"partitions":{"0":[2,1]}}`))))
	require.NotContains(t, string(encodeTopic(want)), "topic_id")
}

func TestUnusableNodes(t *testing.T) {
	broker := func(data string) error { return errOf(parseRegistration(0, nodeWith(data))) }
	topic := func(data string) error { return errOf(parseTopic("t", nodeWith(data))) }
	for want, err := range map[string]error{
		"no endpoints":               broker(`null`),
		"want LISTENER://host:port":  broker(`{"endpoints":["a:1"]}`),
		"is not a port":              broker(`{"endpoints":["SSL://a:70000"]}`),
		"no known security protocol": broker(`{"endpoints":["X://a:1"]}`),
		"no partitions":              topic(`{"version":3}`),
		"numbered -1":                topic(`{"partitions":{"-1":[1]}}`),
		"has no replicas":            topic(`{"partitions":{"0":null}}`),
		"is not a topic id":          topic(`{"topic_id":"x","partitions":{"0":[1]}}`),
		"may hold only":              errOf(parseTopic("a b", nodeWith(`{"partitions":{"0":[1]}}`))),
		`needs "leader"`:             errOf(parseState(nodeWith(`{"leader_epoch":1,"isr":[1]}`))),
		"invalid syntax":             errOf(parseTerm(nodeWith(``))),
	} {
		require.ErrorContains(t, err, want)
	}
}
