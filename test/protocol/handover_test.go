package protocol_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
	"klamm/test/harness"
)

// A group that was formed under one kind of coordinator goes on under the other,
// in the same generation, with its assignment and its offsets.
func TestAGroupPassesBetweenJavaAndKlamm(t *testing.T) {
	c := harness.StartCluster(t, map[string]string{"offsets.topic.num.partitions": "1"}, harness.Java, harness.Klamm)
	c.CreateTopic(t, kafka.OffsetsTopic, map[string]string{"cleanup.policy": "compact"}, []int32{0, 1})
	c.CreateTopic(t, "orders", nil, []int32{0, 1})
	admin := c.Admin(t)
	coordinate := func(id int32, group string) *conn {
		_, err := admin.AlterPartitionAssignments(harness.Context(t), kadm.AlterPartitionAssignmentsReq{kafka.OffsetsTopic: {0: {id, 1 - id}}})
		require.NoError(t, err)
		coordinator := dial(t, c.Brokers[id].Addr)
		harness.Eventually(t, "the coordinator moves", func() error {
			_, err := admin.ElectLeaders(harness.Context(t), kadm.ElectPreferredReplica, kadm.TopicsSet{kafka.OffsetsTopic: {0: {}}})
			require.NoError(t, err)
			return kerr.ErrorForCode(coordinator.do(7, fetchOffset(group, "orders")).(*kmsg.OffsetFetchResponse).ErrorCode)
		})
		return coordinator
	}

	fromANewerKafka := &kgo.Record{Topic: kafka.OffsetsTopic, Key: []byte{0, 99}, Value: []byte{0, 0}}
	require.NoError(t, c.Client(t, kgo.ClientID("__admin_client")).ProduceSync(harness.Context(t), fromANewerKafka).FirstErr())

	for first, m := range []*member{{group: "from-java", topic: "orders"}, {group: "from-klamm-😀", topic: "orders", instance: new("static")}} {
		coordinator := coordinate(int32(first), m.group)
		for range 2 {
			if m.generation < 1 {
				m.joined(coordinator.do(9, m.join()))
			}
		}
		require.Zero(t, coordinator.do(5, m.sync(m)).(*kmsg.SyncGroupResponse).ErrorCode)
		described := coordinator.do(5, m.describe())

		for offset := range int64(2) {
			require.Zero(t, committed(coordinator.do(9, m.commit("orders", offset, "note"))))
			offsets := coordinator.do(9, fetchOffset(m.group, ""))

			coordinator = coordinate(int32(first+1+int(offset))%2, m.group)
			require.Zero(t, coordinator.do(4, m.heartbeat()).(*kmsg.HeartbeatResponse).ErrorCode)
			require.Equal(t, described, coordinator.do(5, m.describe()))
			require.Equal(t, offsets, coordinator.do(9, fetchOffset(m.group, "")))
		}
	}
	c.Brokers[1].AwaitOutput(t, "unknown version 99")
}
