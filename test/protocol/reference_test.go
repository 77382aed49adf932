package protocol_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

var settings = map[string]string{
	"offsets.topic.replication.factor":         "1",
	"offsets.topic.num.partitions":             "3",
	"transaction.state.log.replication.factor": "1",
	"transaction.state.log.min.isr":            "1",
	"transaction.state.log.num.partitions":     "1",
	"group.initial.rebalance.delay.ms":         "0",
	"num.partitions":                           "2",
	"zookeeper.session.timeout.ms":             "60000",
}

const every = math.MaxInt

// comparison is a Kafka and a Klamm that are given the same requests.
type comparison struct {
	kafka, klamm *side
	client       string // The address that compared requests come from.
	served       map[kmsg.Key]kmsg.ApiVersionsResponseApiKey
	seen         map[string]bool // The known differences that have shown.
	requests     int
}

func startComparison(t *testing.T, more map[string]string) *comparison {
	zooKeeper := zktest.Start(t)
	kafka, klamm := harness.NewCluster(zooKeeper, settings), harness.NewCluster(zooKeeper, settings)
	for kind, cluster := range map[harness.Kind]*harness.Cluster{harness.Java: kafka, harness.Klamm: klamm} {
		maps.Copy(cluster.Settings, more)
		cluster.Add(t).Launch(t, kind)
	}
	c := &comparison{kafka: newSide(t, kafka), klamm: newSide(t, klamm), client: localhost}
	c.served, c.seen = map[kmsg.Key]kmsg.ApiVersionsResponseApiKey{}, map[string]bool{}
	for _, served := range dial(t, klamm.Bootstrap()).do(0, kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse).ApiKeys {
		c.served[kmsg.Key(served.ApiKey)] = served
	}
	t.Cleanup(func() { t.Logf("compared the replies to %d requests", c.requests) })
	for _, s := range []*side{c.kafka, c.klamm} {
		s.record(t, localhost, func(r recording) {
			r.awaitCoordinator()
			(&fixture{conn: r.own}).must(3, &kmsg.FindCoordinatorRequest{CoordinatorKey: "any", CoordinatorType: 1})
		})
	}
	return c
}

// run fails on each difference that is not a known one, and returns Kafka's answers.
func (c *comparison) run(t *testing.T, script func(recording)) []answer {
	want, got := c.kafka.record(t, c.client, script), c.klamm.record(t, c.client, script)
	require.Len(t, got, len(want))
	c.requests += len(want)
	for i := range want {
		for _, difference := range differences(want[i], got[i]) {
			line := want[i].label + standing(c.client) + " " + difference
			if row := knownDifference(line); row != "" {
				c.seen[row] = true
			} else {
				t.Errorf("Kafka / Klamm: %.600s", line)
			}
		}
	}
	return want
}

// runSubjects compares the variants of some requests. It insists that Kafka takes
// the sound one, so that no version passes for covered on refusals alone.
func (c *comparison) runSubjects(t *testing.T, p plan, subjects []subject) {
	for _, s := range subjects {
		t.Run(s.key.Name(), func(t *testing.T) {
			served, ok := c.served[s.key]
			if !ok {
				t.Fatal("Klamm does not advertise it")
			}
			answers := c.run(t, s.script(served, p))
			for version := served.MinVersion; version <= served.MaxVersion; version++ {
				label := fullLabel(sound, served.ApiKey, version)
				i := slices.IndexFunc(answers, func(a answer) bool { return a.label == label })
				require.NotEqual(t, -1, i, "%s was not sent", label)
				assert.Equal(t, fmt.Sprint("error ", cmp.Or(s.refusalAt[version], s.refusal)), answers[i].outcome(), "Kafka's answer to %s", label)
			}
		})
	}
}

var scenarios = []struct {
	name string
	run  func(recording)
}{
	{"topics", topicRequests}, {"metadata", metadataRequests}, {"configs", configRequests}, {"between brokers", brokerRequests},
	{"produce", produceRequests}, {"fetch", fetchRequests}, {"fetch sessions", fetchSessionRequests}, {"offsets", offsetRequests},
	{"groups", groupRequests}, {"static members", staticMemberRequests}, {"commits", commitRequests},
}

func compareUnsecured(t *testing.T, p plan) {
	c := startComparison(t, nil)
	for key := range c.served {
		covered := slices.ContainsFunc(slices.Concat(listings, others), func(s subject) bool { return s.key == key })
		assert.True(t, covered, "%s needs a subject in values_test.go", key.Name())
	}
	c.runSubjects(t, p, listings)
	for _, scenario := range scenarios {
		t.Run(scenario.name, func(t *testing.T) { c.run(t, scenario.run) })
	}
	c.runSubjects(t, p, others)
	c.requireSeen(t, knownDifferences)
}

// requireSeen is a subtest, so that it is left out when -run picks others.
func (c *comparison) requireSeen(t *testing.T, rows []known) {
	t.Run("every known difference showed", func(t *testing.T) {
		for _, known := range rows {
			assert.True(t, c.seen[known.row], "%q no longer differs: take it out here and in docs/migrating.md", known.row)
		}
	})
}

func TestKlammAnswersAsKafkaDoes(t *testing.T) { compareUnsecured(t, plan{newest: every, older: 2}) }
