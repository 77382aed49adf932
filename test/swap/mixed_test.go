//go:build full

package swap

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/test/harness"
)

func TestFullSwapMixedAdministration(t *testing.T) { administer(t, harness.Java, "3.9") }

func TestFullSwapMixedWithOldJava(t *testing.T) { administer(t, harness.OldJava, "2.8") }

// This is a cluster whose brokers were upgraded while the setting stayed behind.
func TestFullSwapMixedAtAnOlderProtocol(t *testing.T) { administer(t, harness.Java, "3.2") }

func TestFullSwapZnodesOfOtherProgramsWithJava(t *testing.T) {
	useZnodes(t, harness.StartCluster(t, nil, harness.Klamm, harness.Klamm, harness.Java))
}

// mixed is a cluster in which brokers 0 and 1 are Klamm, and 2 and 3 are Java.
type mixed struct {
	*harness.Cluster
	z harness.Znodes
	// controller is the one under test, and other is of the other kind.
	controller, other *harness.Broker
}

func administer(t *testing.T, java harness.Kind, protocol string) {
	c := harness.StartCluster(t, map[string]string{
		"inter.broker.protocol.version": protocol, "auto.leader.rebalance.enable": "false", "zookeeper.session.timeout.ms": "15000",
	}, harness.Klamm, harness.Klamm, java, java)
	for _, m := range []mixed{{c, c.Znodes(t), c.Brokers[0], c.Brokers[2]}, {c, c.Znodes(t), c.Brokers[2], c.Brokers[0]}} {
		for i, job := range []func(*testing.T, string){m.manageTopic, m.handOverMove, m.handOverDeletion, m.electUncleanly} {
			m.z.MoveController(t, m.controller)
			job(t, fmt.Sprint("under-", m.controller.Kind, "-", i))
		}
	}
}

func (m mixed) move(t *testing.T, topic string, partition int32, replicas []int32) {
	t.Helper()
	answers, err := m.Admin(t).AlterPartitionAssignments(harness.Context(t), kadm.AlterPartitionAssignmentsReq{topic: {partition: replicas}})
	require.NoError(t, err)
	require.NoError(t, answers[topic][partition].Err)
}

func (m mixed) requireMoving(t *testing.T, topic string) {
	t.Helper()
	moves, err := m.Admin(t).ListPartitionReassignments(harness.Context(t), kadm.TopicsSet{topic: {0: {}}})
	require.NoError(t, err)
	require.NotEmpty(t, moves[topic][0].AddingReplicas)
}

func (m mixed) awaitLogGone(t *testing.T, topic string, ids ...int) {
	t.Helper()
	for _, id := range ids {
		harness.Eventually(t, "a log to be deleted", func() error {
			if _, err := os.Stat(filepath.Join(m.Brokers[id].Dir, topic+"-0")); err == nil {
				return fmt.Errorf("broker %d still has %s-0", id, topic)
			}
			return nil
		})
	}
}

func (m mixed) manageTopic(t *testing.T, topic string) {
	t.Log(topic, "is created, and grows")
	m.CreateTopic(t, topic, nil, []int32{0, 1})
	grow := kmsg.NewPtrCreatePartitionsRequest()
	grow.Topics = []kmsg.CreatePartitionsRequestTopic{{
		Topic: topic, Count: 2, Assignment: []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: []int32{2, 3}}},
	}}
	grown, err := grow.RequestWith(harness.Context(t), m.Client(t))
	require.NoError(t, err)
	require.NoError(t, kerr.ErrorForCode(grown.Topics[0].ErrorCode))
	awaitReplicas(t, m.Cluster, topic, []int32{0, 1}, []int32{2, 3})
	load := harness.StartLoad(t, m.Cluster, topic)

	t.Log("its partitions move to the other kind, and then to both")
	m.move(t, topic, 0, []int32{2, 3})
	m.move(t, topic, 1, []int32{0, 1})
	awaitReplicas(t, m.Cluster, topic, []int32{2, 3}, []int32{0, 1})
	m.awaitLogGone(t, topic, 0, 1)
	m.move(t, topic, 0, []int32{1, 2})
	m.move(t, topic, 1, []int32{3, 0})
	awaitReplicas(t, m.Cluster, topic, []int32{1, 2}, []int32{3, 0})
	m.RestoreLeaders(t, topic)

	t.Log("a leader of each kind shuts down")
	for b, relieved := range map[*harness.Broker]string{m.Brokers[1]: "The controller has moved", m.Brokers[3]: "Controlled shutdown (request returned )?succe"} {
		b.Shutdown(t)
		require.Regexp(t, relieved, b.Output())
		load.AwaitProgress(t)
		b.Start(t, b.Kind)
		m.AwaitBrokers(t)
		m.RestoreLeaders(t, topic)
	}
	load.Verify(t)

	t.Log("a setting changes, and it is deleted")
	setOnTopic(t, m.Cluster, topic, "max.message.bytes", "1000")
	awaitSizeLimit(t, m.Cluster, topic)
	m.DeleteTopic(t, topic)
	m.AwaitDeleted(t, topic)
}

func (m mixed) handOverMove(t *testing.T, topic string) {
	t.Log(topic, "has a move cancelled, and another finished by the other kind")
	m.CreateTopic(t, topic, nil, []int32{1, 2})
	fill(t, m.Cluster, topic)
	release := holdMoves(t, m.Cluster, topic)
	m.move(t, topic, 0, []int32{3, 0})
	m.requireMoving(t, topic)
	m.move(t, topic, 0, nil)
	m.AwaitPartitions(t, topic, "its old replicas", func(p harness.Partition) bool {
		return slices.Equal(slices.Sorted(slices.Values(p.Replicas)), []int32{1, 2})
	})
	m.awaitLogGone(t, topic, 0)
	if m.controller.Kind != harness.OldJava { // Kafka 2.8 refuses the StopReplica that its own controller sends here.
		m.awaitLogGone(t, topic, 3)
	}

	m.move(t, topic, 0, []int32{3, 0})
	m.z.MoveController(t, m.other)
	m.requireMoving(t, topic)
	release()
	awaitReplicas(t, m.Cluster, topic, []int32{3, 0})
	m.awaitLogGone(t, topic, 1, 2)
	m.AwaitIdenticalReplicas(t, topic)
	m.Read(t, topic, 12)
}

func (m mixed) handOverDeletion(t *testing.T, topic string) {
	t.Log(topic, "waits for a broker to be deleted, and the other kind finishes that")
	m.CreateTopic(t, topic, nil, []int32{0, 1, 2, 3})
	absent := m.Brokers[1]
	absent.Shutdown(t)
	m.AwaitGone(t, absent)
	m.DeleteTopic(t, topic)
	// A Java controller that is deposed sooner keeps its unsent requests, and is stuck in its next term.
	m.awaitLogGone(t, topic, 0, 2, 3)
	m.z.MoveController(t, m.other)
	m.z.Await(t, "/brokers/topics/"+topic, &topicZnode{})
	absent.Start(t, absent.Kind)
	m.AwaitDeleted(t, topic)
	m.AwaitBrokers(t)
	m.CreateTopic(t, topic, nil, []int32{1, 2})
}

// electUncleanly has a Java replica lead from outside the ISR. The protocol decides
// whether it is marked as recovering, and it must get its follower back either way.
func (m mixed) electUncleanly(t *testing.T, topic string) {
	t.Log(topic, "has an unclean election")
	m.CreateTopic(t, topic, map[string]string{"unclean.leader.election.enable": "true"}, []int32{1, 3})
	klamm, java := m.Brokers[1], m.Brokers[3]
	java.Shutdown(t)
	m.AwaitGone(t, java)
	fill(t, m.Cluster, topic)
	klamm.Shutdown(t)
	java.Start(t, java.Kind)
	m.AwaitPartitions(t, topic, "an unclean leader", func(p harness.Partition) bool { return p.Leader == 3 })
	klamm.Start(t, klamm.Kind)
	m.AwaitBrokers(t)
	harness.StartLoad(t, m.Cluster, topic).Verify(t) // From offset 0, so Klamm must have cut its log.
}
