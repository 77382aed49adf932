//go:build full

package holes

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/record/recordtest"
	"klamm/internal/wire/wiretest"
	"klamm/kafka"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/test/internal/byhand"
)

// The leader stands still for longer than a follower may lag, while the
// followers wait for it (KIP-501).
func slowLeader(r *rig) string {
	const lag = 8 * time.Second
	r.open(2, settings{"replica.lag.time.max.ms": "8000", "zookeeper.session.timeout.ms": "40000", "replica.fetch.max.bytes": "100"})
	r.CreateTopic(r.t, topic, nil, []int32{1, 0})
	r.write(kgo.AllISRAcks(), records(1, "key", "value")...)
	z, leader, fetches := r.Znodes(r.t), r.Brokers[1], r.fromPeers[1]
	before := r.stateIn(z)

	fetches.hold(kmsg.Fetch)
	r.write(kgo.LeaderAck(), records(50, "key", "value")...)
	leader.Pause(r.t)
	fetches.release()
	time.Sleep(lag * 3 / 2) // The fault itself.
	leader.Resume(r.t)
	r.write(kgo.AllISRAcks(), records(50, "key", "value")...)
	return either(r.stateIn(z).version == before.version, "the ISR stays", "followers are expelled")
}

// The leader's disk keeps a write waiting.
func hungDisk(r *rig) string {
	r.open(2, settings{"replica.lag.time.max.ms": "4000"})
	r.CreateTopic(r.t, topic, settings{"segment.bytes": "1000"}, []int32{1, 0})
	value := strings.Repeat("v", 600)
	r.write(kgo.AllISRAcks(), records(1, "key", value)...)

	// The next batch starts a segment, at which both kinds write a snapshot.
	free := hangOpensOf(r.t, r.file(1, "00000000000000000001.snapshot"))
	byhand.Dial(r.t, r.Brokers[1]).Send(produceRequest(-1, recordtest.Batch{Records: []recordtest.Record{{Value: value}}}))
	z := r.Znodes(r.t)
	handedOver := soon(func() bool { return r.stateIn(z).Leader == 0 })
	if handedOver {
		_, metrics := r.Brokers[1].Get(r.t, "/metrics")
		require.Contains(r.t, metrics, `klamm_metrics_stale{part="storage"} 1`)
		require.True(r.t, r.Brokers[1].Running())
		r.write(kgo.AllISRAcks(), records(1, "key", "meanwhile")...)
	}
	free()
	r.AwaitBrokers(r.t)
	r.AwaitIdenticalReplicas(r.t, topic)
	return either(handedOver, "another broker takes over", "it keeps the lead")
}

// refusesSoon writes to a broker with acks=1, and reports whether it stops taking that.
func (r *rig) refusesSoon(id int) bool {
	conn := byhand.Dial(r.t, r.Brokers[id])
	return soon(func() bool {
		code := wiretest.Outcome(conn.Do(produceRequest(1, recordtest.Batch{Records: []recordtest.Record{{Value: "doubtful"}}})))
		require.Contains(r.t, []kafka.ErrorCode{kafka.NoError, kafka.NotLeaderOrFollower}, code)
		return code != kafka.NoError
	})
}

// The leader loses ZooKeeper and its peers, but not a producer.
func cutOffLeader(r *rig) string {
	r.open(2, nil)
	r.CreateTopic(r.t, topic, nil, []int32{1, 0})
	r.write(kgo.AllISRAcks(), records(1, "key", "safe")...)
	r.toZooKeeper[1].cut()
	r.fromPeers[1].cut()
	r.awaitState("a new leader", func(s state) bool { return s.Leader == 0 })
	stopped := r.refusesSoon(1)

	r.toZooKeeper[1].mend()
	r.fromPeers[1].mend()
	r.awaitLeader(0)
	r.AwaitIdenticalReplicas(r.t, topic)
	require.Equal(r.t, []string{"safe"}, r.values(), "what it acknowledged meanwhile is dropped")
	return either(stopped, "it stops acknowledging", "it goes on acknowledging")
}

func TestFullHolesAPlainOutageOfZooKeeperStopsNothing(t *testing.T) {
	r := newRig(t, zktest.Start(t), harness.Klamm)
	r.open(2, settings{"controller.socket.timeout.ms": "600000"})
	r.CreateTopic(t, topic, nil, []int32{1, 0})
	r.toZooKeeper[0].cut()
	r.toZooKeeper[1].cut()
	require.False(t, r.refusesSoon(1))
	r.Brokers[1].AwaitOutput(t, "Out of touch with ZooKeeper")

	r.Brokers[1].Shutdown(t) // It does not wait for the controller's answer.
	require.True(t, logged(r.Brokers[1], "ZooKeeper is out of reach"))
}

// A reply to a follower is half sent when its sender loses the lead, truncates,
// and copies other records to the same place (KAFKA-18723).
func truncationDuringSend(r *rig) string {
	const count, size = 8, 500_000
	r.open(2, settings{"replica.lag.time.max.ms": "120000"})
	r.CreateTopic(r.t, topic, nil, []int32{1, 0})
	r.write(kgo.AllISRAcks(), records(1, "key", "shared")...)
	require.NoError(r.t, r.reassign(0, 1))
	r.AwaitPartitions(r.t, topic, "its new order", func(p harness.Partition) bool { return p.Replicas[0] == 0 })
	r.fromPeers[1].hold(kmsg.Fetch)
	r.fromPeers[1].await("the follower's next fetch", &r.fromPeers[1].holding)
	r.write(kgo.LeaderAck(), records(count, "key", strings.Repeat("o", size))...)

	conn, fetch, from := byhand.Dial(r.t, r.Brokers[1]), kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	require.NoError(r.t, conn.Conn.(*net.TCPConn).SetReadBuffer(1<<16))
	from.FetchOffset, from.PartitionMaxBytes = 1, 2*count*size
	fetch.Version, fetch.ReplicaID = 12, 0
	fetch.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{from}}}
	conn.Send(fetch)
	var length int32
	require.NoError(r.t, binary.Read(conn, binary.BigEndian, &length))
	require.Greater(r.t, int(length), count*size)

	r.RestoreLeaders(r.t, topic)
	r.fromPeers[1].release()
	r.write(kgo.AllISRAcks(), records(count, "key", strings.Repeat("n", size))...)
	reply, _ := io.ReadAll(io.LimitReader(conn, int64(length))) // Hanging up is a sound answer.
	return either(bytes.Contains(reply, []byte("nnnnnnnn")), "the reply has a later leader's records", "the reply has no foreign records")
}

func logged(b *harness.Broker, text string) bool { return strings.Contains(b.Output(), text) }
