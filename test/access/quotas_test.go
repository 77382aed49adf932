package access_test

import (
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/test/harness"
)

// setQuota takes an entity as TYPE=NAME,... where a type alone is its default.
// A negative rate removes the quota.
func setQuota(entity, key string, rate float64) *kmsg.AlterClientQuotasRequest {
	entry := kmsg.AlterClientQuotasRequestEntry{Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: key, Value: rate, Remove: rate < 0}}}
	for part := range strings.FieldsFuncSeq(entity, func(r rune) bool { return r == ',' }) {
		entityType, name, named := strings.Cut(part, "=")
		if entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: entityType}); named {
			entry.Entity[len(entry.Entity)-1].Name = &name
		}
	}
	return &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{entry}}
}

// quotas lists what a filter picks. Its parts are as for setQuota, with ? for any name.
func (c *conn) quotas(filter string, strict bool) (lines []string) {
	request := kmsg.DescribeClientQuotasRequest{Strict: strict}
	for _, part := range setQuota(filter, "", 0).Entries[0].Entity {
		component := kmsg.DescribeClientQuotasRequestComponent{EntityType: part.Type, Match: part.Name}
		if part.Name == nil {
			component.MatchType = kmsg.QuotasMatchTypeDefault
		} else if *part.Name == "?" {
			component.MatchType, component.Match = kmsg.QuotasMatchTypeAny, nil
		}
		request.Components = append(request.Components, component)
	}
	response := c.do(1, &request).(*kmsg.DescribeClientQuotasResponse)
	for _, entry := range response.Entries {
		var words []string
		for _, part := range entry.Entity {
			if part.Name != nil {
				part.Type += "=" + *part.Name
			}
			words = append(words, part.Type)
		}
		for _, value := range entry.Values {
			words = append(words, fmt.Sprint(value.Key, ":", value.Value))
		}
		lines = append(lines, strings.Join(slices.Sorted(slices.Values(words)), " "))
	}
	return append(slices.Sorted(slices.Values(lines)), errorsIn(response))
}

func throttleOf(response kmsg.Response) time.Duration {
	return time.Duration(numbersIn(reflect.ValueOf(response), "ThrottleMillis")[0]) * time.Millisecond
}

// untilThrottled repeats a request until the response has a throttle time.
func (c *conn) untilThrottled(version int16, request kmsg.Request) (throttle time.Duration) {
	c.t.Helper()
	for giveUp := time.Now().Add(time.Minute); throttle == 0; throttle = throttleOf(c.do(version, request)) {
		require.True(c.t, time.Now().Before(giveUp), "%s v%d is never throttled", kmsg.NameForKey(request.Key()), version)
	}
	return throttle
}

func (m mixed) quotaRequests(t *testing.T) {
	const high = 1 << 30
	java, klamm := m.dialBoth(t)
	entities := []string{
		"user=a b/*~+ü", "user=<default>", "user", "client-id=c", "client-id", "user=u,client-id=c", "user=u,client-id", "user,client-id=c", "user,client-id",
	}
	for _, writer := range []*conn{java, klamm} {
		for _, entity := range entities {
			writer.must(1, setQuota(entity, "producer_byte_rate", high))
		}
		writer.must(0, setQuota("client-id=c", "request_percentage", 1e7+0.5))
		writer.must(1, setQuota("ip=10.0.0.1", "connection_creation_rate", 5))
		writer.must(1, setQuota("ip", "connection_creation_rate", high))
		require.Len(t, klamm.quotas("", false), len(entities)+3)
		for _, filter := range append(entities, "", "user=?", "client-id=?", "user=?,client-id=c", "user=u", "ip=?", "ip", "ip=?,user", "user,user", "role") {
			assert.Equal(t, java.quotas(filter, true), klamm.quotas(filter, true), "%s, strictly", filter)
			assert.Equal(t, java.quotas(filter, false), klamm.quotas(filter, false), filter)
		}
		m.sameZnodes(t, writer == java, "/config/users", "/config/clients", "/config/ips")
		for _, entity := range entities {
			writer.must(1, setQuota(entity, "producer_byte_rate", -1))
		}
		writer.must(1, setQuota("client-id=c", "request_percentage", -1))
		writer.must(1, setQuota("ip=10.0.0.1", "connection_creation_rate", -1))
		writer.must(1, setQuota("ip", "connection_creation_rate", -1))
		require.Equal(t, []string{""}, klamm.quotas("", false))
		require.Empty(t, m.znodes(t, "/config/users", "/config/clients", "/config/ips"))
	}
	for _, bad := range []*kmsg.AlterClientQuotasRequest{
		setQuota("", "producer_byte_rate", 1), setQuota("user=", "producer_byte_rate", 1), setQuota("role=r", "producer_byte_rate", 1),
		setQuota("user=u", "producer_byte_rate", 1.5), setQuota("user=u", "speed", 1), setQuota("user=u", "connection_creation_rate", 1),
		setQuota("ip=10.0.0.1", "producer_byte_rate", 1), setQuota("ip=10.0.0.1,user=u", "connection_creation_rate", 1),
	} {
		assert.Equal(t, "INVALID_REQUEST", errorsIn(java.do(1, bad)), bad)
		assert.Equal(t, "INVALID_REQUEST", errorsIn(klamm.do(1, bad)), bad)
	}
}

// throttling has each kind of broker keep to quotas that the other has stored.
func (m mixed) throttling(t *testing.T) {
	for _, b := range m.Brokers {
		other := dial(t, m.Brokers[1-b.ID].Addr, "root")
		limited := func(key string, rate float64) *conn {
			id := fmt.Sprint(key, b.ID, other.sent)
			other.must(1, setQuota("client-id="+id, key, rate))
			return dial(t, b.Addr, id)
		}
		topic := string(b.Kind)
		for _, version := range []int16{5, 11} {
			// Before v6 a client does not hold back by itself, but is answered first all the same.
			c := limited("producer_byte_rate", 1000)
			require.Greater(t, c.untilThrottled(version, produce(topic, 900_000)), 10*time.Minute, b.Kind)
			require.NoError(t, c.send(0, kmsg.NewPtrApiVersionsRequest()))
			require.Zero(t, throttleOf(dial(t, b.Addr, "neighbour").must(version, produce(topic, 900_000))))
			require.NoError(t, c.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
			_, err := c.Read(make([]byte, 1))
			require.ErrorContains(t, err, "timeout", "%s reads on", b.Kind)
		}
		consumer := limited("consumer_byte_rate", 1)
		consumer.untilThrottled(12, fetch(topic, [16]byte{}, -1))
		if b.Kind == harness.Klamm { // Kafka answers, without records.
			again := dial(t, b.Addr, consumer.clientID)
			require.NoError(t, again.send(12, fetch(topic, [16]byte{}, -1)))
			require.NoError(t, again.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
			_, err := again.Read(make([]byte, 1))
			require.ErrorContains(t, err, "timeout", "a new connection escapes the pause")
		}

		c := limited("request_percentage", 0.001)
		require.LessOrEqual(t, c.untilThrottled(9, kmsg.NewPtrMetadataRequest()), time.Second, b.Kind)
		c.must(0, kmsg.NewPtrApiVersionsRequest()) // It is read again afterwards.
		require.Zero(t, throttleOf(c.do(12, fetch(topic, [16]byte{}, 7))), "%s throttles a follower", b.Kind)
	}
	_, scraped := m.klamm().Get(t, "/metrics")
	require.Contains(t, scraped, `klamm_throttled_requests_total{quota="producer_byte_rate"} 2`)
}

// mutations runs on whichever broker is the controller.
func (m mixed) mutations(t *testing.T) {
	controller := m.Controller(t)
	name := "mutant-" + string(controller.Kind)
	dial(t, controller.Addr, "root").must(1, setQuota("client-id="+name, "controller_mutation_rate", 0.001))
	attempts := 0
	harness.Eventually(t, "a refusal", func() error {
		attempts++
		response := dial(t, controller.Addr, name).do(7, createTopic(fmt.Sprint(name, attempts), 2))
		if errorsIn(response) != "THROTTLING_QUOTA_EXCEEDED" {
			require.Zero(t, throttleOf(response), "the change that goes over the quota passes")
			return fmt.Errorf("it gives %q", errorsIn(response))
		}
		require.Greater(t, throttleOf(response), 30*time.Minute)
		return nil
	})
	existing := name + "1"
	for version, request := range map[int16]kmsg.Request{
		3: &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: existing, Count: 3}}},
		5: &kmsg.DeleteTopicsRequest{TopicNames: []string{existing}},
	} {
		require.Equal(t, "THROTTLING_QUOTA_EXCEEDED", errorsIn(dial(t, controller.Addr, name).do(version, request)))
	}
	trial := createTopic(name+"-trial", 1)
	trial.ValidateOnly = true
	require.Empty(t, errorsIn(dial(t, controller.Addr, name).do(7, trial)))
	response := dial(t, controller.Addr, name).do(5, createTopic(name+"-old", 1))
	require.Empty(t, errorsIn(response), "an older client cannot be refused")
	require.Greater(t, throttleOf(response), 30*time.Minute)
}

// served reports whether a new connection gets an answer.
func served(t *testing.T, address string) (c *conn, ok bool) {
	c = dial(t, address, "probe")
	request := kmsg.NewPtrApiVersionsRequest()
	if c.send(0, request) != nil {
		return c, false
	}
	_, err := c.receive(request)
	return c, err == nil
}

func awaitServed(t *testing.T, address string, want bool) {
	harness.Eventually(t, fmt.Sprint("a new connection to be served: ", want), func() error {
		c, ok := served(t, address)
		if require.NoError(t, c.Close()); ok != want {
			return io.ErrNoProgress
		}
		return nil
	})
}

func (m mixed) connectionLimits(t *testing.T) {
	java, klamm := m.dialBoth(t)
	login := m.logins[m.klamm().ID]
	for _, entity := range []string{"ip=127.0.0.1", "ip"} {
		java.must(1, setQuota(entity, "connection_creation_rate", 0))
		awaitServed(t, login, false)
		klamm.must(1, setQuota(entity, "connection_creation_rate", -1))
		awaitServed(t, login, true)
	}

	set := func(name, value string) {
		klamm.must(1, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: fmt.Sprint(m.klamm().ID),
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
		}}})
	}
	set("listener.name.sasl_plaintext.max.connections", "0")
	awaitServed(t, login, false)
	awaitServed(t, m.klamm().Addr, true)
	set("listener.name.sasl_plaintext.max.connections", "100")

	// At a rate of zero each connection waits for a whole window.
	for _, name := range []string{"max.connection.creation.rate", "listener.name.sasl_plaintext.max.connection.creation.rate"} {
		set(name, "0")
		started := time.Now()
		awaitServed(t, login, true)
		require.GreaterOrEqual(t, time.Since(started), time.Second, name)
		set(name, "1000")
	}
}
