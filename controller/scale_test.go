package controller

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/kafka"
)

// BenchmarkLargeCluster times the controller's own work for 200,000 partitions
// on 200 brokers. The tree is in memory and brokers answer at once, so it leaves
// out ZooKeeper and the network.
func BenchmarkLargeCluster(b *testing.B) {
	const brokers, topics, partitions = 200, 2000, 100
	w := newWorld(b, brokers)
	for i := range topics {
		_, _, err := w.admin().CreateTopic(NewTopic{Name: fmt.Sprint("t", i), Partitions: partitions, ReplicationFactor: 3})
		require.NoError(b, err)
	}
	machine := w.controller().machine
	settle := func() {
		machine.Step(w.now)
		for _, m := range machine.Outbox() {
			machine.Replied(w.now, m, m.Request.ResponseKind())
		}
	}
	settle()

	victim := kafka.BrokerID(0)
	for _, event := range []struct {
		name   string
		happen func()
	}{
		{"takeover", func() { require.NoError(b, w.operator.VacateController()) }},
		{"broker restarts", func() {
			victim = 2 + (victim+1)%(brokers-1)
			w.kill(victim)
			w.start(victim)
		}},
		{"topic is created", func() {
			victim++
			w.create(fmt.Sprint("u", victim), replicas{1, 2, 3})
		}},
	} {
		b.Run(event.name, func(b *testing.B) {
			for b.Loop() {
				event.happen()
				settle()
			}
		})
	}
}
