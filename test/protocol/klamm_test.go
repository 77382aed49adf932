package protocol_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wire"
	"klamm/kafka"
	"klamm/test/harness"
)

// These cases have one right outcome, which is not always the reference's.
func TestKlammOnTheWire(t *testing.T) {
	broker := harness.StartCluster(t, settings, harness.Klamm).Brokers[0]

	t.Run("a newer ApiVersions gets the oldest form, and the connection stays", func(t *testing.T) {
		c := dial(t, broker.Addr)
		c.send(99, kmsg.NewPtrApiVersionsRequest())
		refusal := c.receive(kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse)
		require.Equal(t, kerr.UnsupportedVersion.Code, refusal.ErrorCode)
		require.Equal(t, []kmsg.ApiVersionsResponseApiKey{{ApiKey: 18, MaxVersion: 4}}, refusal.ApiKeys)
		require.NotEmpty(t, c.do(0, kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse).ApiKeys)
	})

	t.Run("effects and replies keep the order of the requests", func(t *testing.T) {
		c := dial(t, broker.Addr)
		topic := c.newTopic("ordered", 1)
		waiting, write, metadata := topic.fetch(0), produce(topic.name, 0, batch(nil, "a")), kmsg.NewPtrMetadataRequest()
		waiting.MinBytes, waiting.MaxWaitMillis = 1, 50
		c.send(17, waiting)
		c.send(11, write)
		c.send(12, metadata)
		records := c.receive(waiting).(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches
		require.Equal(t, []byte{}, records, "empty and not null, and without the later write")
		require.Zero(t, produced(c.receive(write)).ErrorCode)
		c.receive(metadata)
	})

	t.Run("acks=0 gets no reply, and its failure closes the connection", func(t *testing.T) {
		c := dial(t, broker.Addr)
		topic := c.newTopic("unanswered", 1)
		write := produce(topic.name, 0, batch(nil, "a"))
		write.Acks = 0
		c.send(11, write)
		c.answered++
		require.EqualValues(t, 1, c.do(17, topic.fetch(0)).(*kmsg.FetchResponse).Topics[0].Partitions[0].HighWatermark)
		write.Topics[0].Topic = "absent"
		c.send(11, write)
		c.requireHangUp()
	})

	t.Run("a new log takes a producer's batches only from the first", func(t *testing.T) {
		c := dial(t, broker.Addr)
		topic := c.newTopic("fresh", 1)
		first, second := produce(topic.name, 0, batch(fromProducer(5, 0, 0), "a")), produce(topic.name, 0, batch(fromProducer(5, 0, 1), "b"))
		require.Equal(t, kerr.OutOfOrderSequenceNumber.Code, produced(c.do(11, second)).ErrorCode)
		for offset, request := range []kmsg.Request{first, second} {
			result := produced(c.do(11, request))
			require.Zero(t, result.ErrorCode)
			require.EqualValues(t, offset, result.BaseOffset)
		}
	})

	t.Run("a malformed request closes its connection with one log line", func(t *testing.T) {
		bystander := dial(t, broker.Addr)
		for _, frame := range []string{
			"\x7f\xff\xff\xff", "\xff\xff\xff\xfe", "\x00\x00\x00\x00",
			"\x00\x00\x00\x0a" + "\x7f\x00\x00\x00\x00\x00\x00\x01\xff\xff",                      // An unknown key.
			"\x00\x00\x00\x0a" + "\x00\x03\x00\x63\x00\x00\x00\x01\xff\xff",                      // Metadata v99.
			"\x00\x00\x00\x0e" + "\x00\x03\x00\x01\x00\x00\x00\x01\xff\xff" + "\x40\x00\x00\x00", // A billion topics.
		} {
			c := dial(t, broker.Addr)
			_, err := c.Write([]byte(frame))
			require.NoError(t, err)
			c.requireHangUp()
			harness.Eventually(t, "the log names the client once", func() error {
				if lines := strings.Count(broker.Output(), `"`+c.LocalAddr().String()+`"`); lines != 1 {
					return fmt.Errorf("%d lines for %q", lines, frame)
				}
				return nil
			})
		}
		bystander.do(0, kmsg.NewPtrApiVersionsRequest())
	})

	t.Run("a short request cannot ask for a huge write", func(t *testing.T) {
		c := dial(t, broker.Addr)
		recording{conn: c}.awaitCoordinator()
		topic, m := c.newTopic("repeated", 1), member{group: strings.Repeat("g", 32_000), generation: -1}
		commit := m.commit(topic.name, 1, "")
		require.Zero(t, committed(c.do(9, commit)))
		commit.Topics[0].Partitions = slices.Repeat(commit.Topics[0].Partitions, 100_000)
		require.Equal(t, kerr.InvalidCommitOffsetSize.Code, committed(c.do(9, commit)))
	})

	t.Run("damaged requests are answered or refused", func(t *testing.T) {
		c := dial(t, broker.Addr)
		topic, m := c.newTopic("shaken", 1), &member{group: "shaken", topic: "shaken", generation: -1}
		recording{conn: c}.awaitCoordinator()
		random := rand.New(rand.NewPCG(1, 0))
		for _, request := range []kmsg.Request{
			produce(topic.name, 0, batch(nil, "a")), topic.fetch(0), fetchOffset(m.group, topic.name), m.commit(topic.name, 1, ""), m.sync(m),
		} {
			for range 60 {
				request.SetVersion(int16(random.IntN(6)))
				frame, err := wire.AppendRequest(nil, request, 1, "")
				require.NoError(t, err)
				const header = 14
				frame[header+random.IntN(len(frame)-header)] = byte(random.Uint32())
				frame = slices.Clone(frame[:len(frame)-random.IntN(2)])
				binary.BigEndian.PutUint32(frame, uint32(len(frame)-wire.LengthSize))
				victim := dial(t, broker.Addr)
				_, err = victim.Write(frame)
				require.NoError(t, err)
				require.NoError(t, victim.Close())
			}
		}
		require.Zero(t, produced(c.do(11, produce(topic.name, 0, batch(nil, "a")))).ErrorCode)
	})
}

func TestACommitThatIsRefusedLeavesTheGroupUsable(t *testing.T) {
	cluster := harness.StartCluster(t, map[string]string{
		"offsets.commit.timeout.ms": "100", "replica.lag.time.max.ms": "1500", "zookeeper.session.timeout.ms": "30000",
	}, harness.Klamm, harness.Klamm)
	leader := cluster.Controller(t)
	follower := cluster.Brokers[1-leader.ID]
	replicas := []int32{int32(leader.ID), int32(follower.ID)}
	cluster.CreateTopic(t, kafka.OffsetsTopic, map[string]string{"min.insync.replicas": "2"}, replicas)
	cluster.CreateTopic(t, "orders", nil, replicas)
	c, m := dial(t, leader.Addr), member{group: "g", generation: -1}
	recording{conn: c}.awaitCoordinator()

	// Each commit stays in the log, until the ISR is too small. They time out once the pause has taken hold.
	follower.Pause(t)
	var offset int64
	for slices.Contains([]int16{0, kerr.RequestTimedOut.Code}, committed(c.do(9, m.commit("orders", offset, "")))) {
		offset++
	}
	require.Equal(t, kerr.CoordinatorNotAvailable.Code, committed(c.do(9, m.commit("orders", 1000, ""))))
	follower.Resume(t)

	stable := fetchOffset(m.group, "orders")
	stable.RequireStable = true
	harness.Eventually(t, "the offset is stable", func() error {
		found := c.do(7, stable).(*kmsg.OffsetFetchResponse).Topics[0].Partitions[0]
		if found.ErrorCode == 0 {
			require.Equal(t, offset-1, found.Offset)
		}
		return kerr.ErrorForCode(found.ErrorCode)
	})
}
