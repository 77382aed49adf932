//go:build full

package clients_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

func TestFullClientsConsumeThroughRebalances(t *testing.T) {
	c, goDriver := startCluster(t, nil), goDrivers(t)
	for name, d := range map[string]driver{
		"java-3.9":               java3(t),
		"java-4":                 java4(t),
		"librdkafka":             librdkafka(t),
		"librdkafka-cooperative": librdkafka(t).with("partition.assignment.strategy=cooperative-sticky"),
		"franz-go":               goDriver("franz-go"),
		"sarama":                 goDriver("sarama"),
		"kafka-go":               goDriver("kafka-go"),
		"kafka-python":           kafkaPython(t),
		"kafkajs":                kafkaJS(t),
	} {
		t.Run(name, func(t *testing.T) { shareAndHandOver(newGroup(t, c, d), func(shares) {}) })
	}
}

// shareAndHandOver has one consumer read alone, share with a second, and leave
// it everything. Each must go on from where the other committed.
func shareAndHandOver(g *group, whileShared func(shares), settings ...string) {
	first := g.join("first", settings...)
	g.round(g.await("first"), map[string]*member{"first": first})

	second := g.join("second", settings...)
	owned := g.await("first", "second")
	whileShared(owned)
	g.round(owned, map[string]*member{"first": first, "second": second})

	g.stop(first)
	g.round(g.await("second"), map[string]*member{"second": second})
	g.stop(second)
	g.awaitState("Empty")
}

func (g *group) awaitState(state string) {
	g.t.Helper()
	harness.Eventually(g.t, "the group to be "+state, func() error {
		described, err := g.describe()
		if err == nil && described.State != state {
			return fmt.Errorf("it is %s", described.State)
		}
		return err
	})
}

func TestFullClientsUseJavasAssignors(t *testing.T) {
	c, java := startCluster(t, nil), java3(t)
	for _, assignor := range []struct {
		protocol, class string
		split           [][]int32 // Nil if any even split will do.
	}{
		{"range", "RangeAssignor", [][]int32{{0, 1}, {2, 3}}},
		{"roundrobin", "RoundRobinAssignor", [][]int32{{0, 2}, {1, 3}}},
		{"sticky", "StickyAssignor", nil},
		{"cooperative-sticky", "CooperativeStickyAssignor", nil},
	} {
		t.Run(assignor.protocol, func(t *testing.T) {
			g := newGroup(t, c, java)
			shareAndHandOver(g, func(owned shares) {
				described, err := g.describe()
				require.NoError(t, err)
				require.Equal(t, assignor.protocol, described.Protocol)
				if assignor.split != nil {
					require.ElementsMatch(t, assignor.split, slices.Collect(maps.Values(owned)))
				}
			}, "partition.assignment.strategy=org.apache.kafka.clients.consumer."+assignor.class)
		})
	}
}

func TestFullClientsSubscribeByPattern(t *testing.T) {
	c := startCluster(t, nil)
	for name, d := range map[string]driver{"java-3.9": java3(t), "java-4": java4(t)} {
		t.Run(name, func(t *testing.T) {
			g := newGroup(t, c, d)
			g.createTopic("not-" + g.name)
			reader := g.subscribe("^"+g.name+".*", "reader", "metadata.max.age.ms=500")
			g.round(g.await("reader"), map[string]*member{"reader": reader})

			g.createTopic(g.name + "-later")
			g.awaitTopic(g.name+"-later", "reader")
			described, err := g.describe()
			require.NoError(t, err)
			require.ElementsMatch(t, []string{g.name, g.name + "-later"}, described.AssignedPartitions().Topics())
		})
	}
}
