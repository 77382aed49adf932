// Package console tests the web console on real clusters: its routes here, and
// the page in Chromium with scripts/test-full console.
package console

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
)

// site sends a GET to a broker's HTTP listener, as one viewer.
type site func(t harness.T, path string) (status int, body string)

// ask decodes a route's answer.
func ask[Answer any](t *testing.T, get site, route string) (answer Answer) {
	t.Helper()
	status, body := get(t, "/api/"+route)
	require.Equal(t, http.StatusOK, status, body)
	require.NoError(t, json.Unmarshal([]byte(body), &answer))
	return answer
}

// awaitText waits until a route's answer has all the texts in it, and returns it.
func awaitText(t *testing.T, get site, route string, texts ...string) (body string) {
	t.Helper()
	harness.Eventually(t, route, func() error {
		_, body = get(t, "/api/"+route)
		return lacking(body, texts)
	})
	return body
}

func lacking(whole string, texts []string) error {
	for _, text := range texts {
		if !strings.Contains(whole, text) {
			return fmt.Errorf("%q is not in: %.2000s", text, whole)
		}
	}
	return nil
}

func requireRefusal(t *testing.T, get site, route string, status int, reason string) {
	t.Helper()
	got, body := get(t, "/api/"+route)
	require.Equal(t, status, got, "%s: %s", route, body)
	require.Contains(t, body, reason)
}

func producer(t *testing.T, c *harness.Cluster, more ...kgo.Opt) *kgo.Client {
	return c.Client(t, append(more, kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
}

func textRecord(topic string, partition int32, value string) *kgo.Record {
	return &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}
}

func produce(t *testing.T, client *kgo.Client, records ...*kgo.Record) {
	t.Helper()
	require.NoError(t, client.ProduceSync(harness.Context(t), records...).FirstErr())
}

// fill writes records of half a megabyte that do not compress.
func fill(t *testing.T, client *kgo.Client, topic string, partition int32, count int) {
	for range count {
		record := &kgo.Record{Topic: topic, Partition: partition, Value: make([]byte, 500_000)}
		_, _ = rand.Read(record.Value) // It never fails.
		produce(t, client, record)
	}
}

// commit sets a group's offset in partition 0 of a topic.
func commit(t *testing.T, admin *kadm.Client, group, topic string, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	harness.Eventually(t, "a commit", func() error { return admin.CommitAllOffsets(harness.Context(t), group, offsets) })
}

// throttle limits the bytes for each second that brokers 0 to 2 send to new replicas.
func throttle(t *testing.T, admin *kadm.Client, rate string) {
	altered, err := admin.AlterBrokerConfigs(harness.Context(t), []kadm.AlterConfig{{Name: "leader.replication.throttled.rate", Value: &rate}}, 0, 1, 2)
	require.NoError(t, err)
	for _, broker := range altered {
		require.NoError(t, broker.Err)
	}
}

// throttled are the settings of a topic whose moves throttle can hold.
var throttled = map[string]string{"leader.replication.throttled.replicas": "*"}

// move starts a reassignment, or with no replicas cancels one.
func move(t *testing.T, admin *kadm.Client, topic string, partition int32, replicas ...int32) {
	var plan kadm.AlterPartitionAssignmentsReq
	plan.Assign(topic, partition, replicas)
	moved, err := admin.AlterPartitionAssignments(harness.Context(t), plan)
	require.NoError(t, err)
	require.NoError(t, moved.Error())
}
