package swap

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/kafka"
	"klamm/test/harness"
)

func TestOtherProgramsUseTheZnodes(t *testing.T) {
	t.Parallel()
	useZnodes(t, harness.StartCluster(t, nil, harness.Klamm, harness.Klamm, harness.Klamm))
}

// outsider does to a cluster's znodes what operators' scripts and older tools do.
// Brokers 0 and 1 are Klamm, and one of them is the controller.
type outsider struct {
	*harness.Cluster
	z harness.Znodes
}

func useZnodes(t *testing.T, c *harness.Cluster) {
	o := outsider{c, c.Znodes(t)}
	o.z.MoveController(t, c.Brokers[0])
	t.Run("a script reads the brokers", o.readBrokers)
	t.Run("an old tool creates, configures and deletes a topic", o.manageOldTopic)
	t.Run("a topic grows and loses its id", o.eraseTopicID)
	t.Run("a plan is overwritten", o.overwritePlan)
	t.Run("znodes are malformed", o.writeNonsense)
}

type topicZnode struct {
	ID         string `json:"topic_id"`
	Partitions map[string][]int32
}

func (o outsider) awaitTopicID(t *testing.T, topic string) string {
	var stored topicZnode
	harness.Eventually(t, "an id for "+topic, func() error {
		if o.z.Await(t, "/brokers/topics/"+topic, &stored); stored.ID == "" {
			return kerr.UnknownTopicID
		}
		return nil
	})
	return stored.ID
}

func awaitReplicas(t *testing.T, c *harness.Cluster, topic string, replicas ...[]int32) {
	t.Helper()
	harness.Eventually(t, "the partitions of "+topic, func() error {
		partitions := c.AwaitPartitions(t, topic, fmt.Sprint("the replicas ", replicas), func(p harness.Partition) bool {
			return slices.Equal(p.Replicas, replicas[p.Partition]) && len(p.ISR) == len(p.Replicas) && p.Leader >= 0
		})
		if len(partitions) < len(replicas) {
			return kerr.UnknownTopicOrPartition
		}
		return nil
	})
}

// awaitSizeLimit waits until every leader of a topic refuses a record of 2,000 bytes.
func awaitSizeLimit(t *testing.T, c *harness.Cluster, topic string) {
	t.Helper()
	client := c.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	defer client.Close()
	for _, p := range c.AwaitInSync(t, topic) {
		harness.Eventually(t, "max.message.bytes to be in force", func() error {
			err := client.ProduceSync(harness.Context(t), &kgo.Record{Topic: topic, Partition: p.Partition, Value: make([]byte, 2000)}).FirstErr()
			if err == nil {
				return fmt.Errorf("broker %d took the record", p.Leader)
			}
			require.ErrorIs(t, err, kerr.MessageTooLarge)
			return nil
		})
	}
}

// holdMoves keeps a topic's new replicas from catching up, until release is called.
// The topic must have some records already.
func holdMoves(t *testing.T, c *harness.Cluster, topic string) (release func()) {
	t.Helper()
	admin := c.Admin(t)
	rates := func(rate string) {
		for _, b := range c.Brokers {
			altered, err := admin.AlterBrokerConfigs(harness.Context(t), []kadm.AlterConfig{
				{Name: "leader.replication.throttled.rate", Value: &rate}, {Name: "follower.replication.throttled.rate", Value: &rate},
			}, int32(b.ID))
			require.NoError(t, err)
			require.NoError(t, altered[0].Err)
		}
	}
	setOnTopic(t, c, topic, "leader.replication.throttled.replicas", "*")
	setOnTopic(t, c, topic, "follower.replication.throttled.replicas", "*")
	rates("1")
	return func() { rates("1000000000") }
}

func setOnTopic(t *testing.T, c *harness.Cluster, topic, name, value string) {
	t.Helper()
	altered, err := c.Admin(t).AlterTopicConfigs(harness.Context(t), []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
	require.NoError(t, err)
	require.NoError(t, altered[0].Err)
}

// fill gives a topic's first partition some megabytes, which take several fetches to copy.
func fill(t *testing.T, c *harness.Cluster, topic string) {
	t.Helper()
	client := c.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	defer client.Close()
	for range 12 {
		require.NoError(t, client.ProduceSync(harness.Context(t), &kgo.Record{Topic: topic, Value: make([]byte, 900_000)}).FirstErr())
	}
}

func (o outsider) readBrokers(t *testing.T) {
	for _, b := range o.Brokers {
		var stored struct {
			Host, Timestamp string
			Port            int32
			JMXPort         int `json:"jmx_port"`
		}
		o.z.Await(t, fmt.Sprint("/brokers/ids/", b.ID), &stored)
		require.Equal(t, b.Addr, kafka.Endpoint{Host: stored.Host, Port: stored.Port}.Address())
		require.Equal(t, -1, stored.JMXPort)
		_, err := strconv.ParseInt(stored.Timestamp, 10, 64)
		require.NoError(t, err)
	}
}

// manageOldTopic writes version 1 of every znode, and so no topic id.
func (o outsider) manageOldTopic(t *testing.T) {
	put(t, o.z, "/config/topics/old", `{"version":1,"config":{}}`)
	put(t, o.z, "/brokers/topics/old", `{"version":1,"partitions":{"0":[0,1,2],"1":[1,2,0],"2":[2,0,1]}}`)
	awaitReplicas(t, o.Cluster, "old", everyLeader...)
	o.awaitTopicID(t, "old")
	harness.StartLoad(t, o.Cluster, "old").Verify(t)

	put(t, o.z, "/config/topics/old", `{"version":1,"config":{"max.message.bytes":"1000"}}`)
	_, err := o.z.Create(o.z.Chroot+"/config/changes/config_change_", []byte(`{"version":1,"entity_type":"topics","entity_name":"old"}`),
		zk.FlagSequence, zk.WorldACL(zk.PermAll))
	require.NoError(t, err)
	awaitSizeLimit(t, o.Cluster, "old")

	put(t, o.z, "/admin/reassign_partitions", `{"version":1,"partitions":[{"topic":"old","partition":0,"replicas":[2,1,0]}]}`)
	o.z.AwaitAbsent(t, "/admin/reassign_partitions")
	put(t, o.z, "/admin/preferred_replica_election", `{"version":1,"partitions":[{"topic":"old","partition":0}]}`)
	o.z.AwaitAbsent(t, "/admin/preferred_replica_election")
	o.AwaitPartitions(t, "old", "its preferred leaders", func(p harness.Partition) bool { return p.Partition != 0 || p.Leader == 2 })

	put(t, o.z, "/admin/delete_topics/old", "")
	o.AwaitDeleted(t, "old")
}

// eraseTopicID adds a partition as CMAK does (KAFKA-14190).
func (o outsider) eraseTopicID(t *testing.T) {
	o.CreateTopic(t, "grown", nil, []int32{2, 0, 1})
	id := o.awaitTopicID(t, "grown")
	put(t, o.z, "/brokers/topics/grown", `{"version":1,"partitions":{"0":[2,0,1],"1":[1,2,0]}}`)
	awaitReplicas(t, o.Cluster, "grown", []int32{2, 0, 1}, []int32{1, 2, 0})
	require.Equal(t, id, o.awaitTopicID(t, "grown"))

	_, before := o.z.Controller(t)
	o.z.MoveController(t, o.Brokers[1])
	_, after := o.z.Controller(t)
	require.Greater(t, after, before)
	require.Equal(t, id, o.awaitTopicID(t, "grown"))
	harness.StartLoad(t, o.Cluster, "grown").Verify(t)
}

// overwritePlan adds to a running plan as older Cruise Control does (KAFKA-9478).
func (o outsider) overwritePlan(t *testing.T) {
	o.CreateTopic(t, "slow", nil, []int32{0})
	o.CreateTopic(t, "added", nil, []int32{0})
	fill(t, o.Cluster, "slow")
	release := holdMoves(t, o.Cluster, "slow")
	const slow = `{"topic":"slow","partition":0,"replicas":[2]}`
	put(t, o.z, "/admin/reassign_partitions", `{"version":1,"partitions":[`+slow+`]}`)
	o.AwaitPartitions(t, "slow", "a move", func(p harness.Partition) bool { return len(p.Replicas) == 2 })
	put(t, o.z, "/admin/reassign_partitions", `{"version":1,"partitions":[`+slow+`,{"topic":"added","partition":0,"replicas":[2,1]}]}`)
	awaitReplicas(t, o.Cluster, "added", []int32{2, 1})

	o.z.MoveController(t, o.Brokers[0]) // By deleting /controller, the usual cure for a move that is stuck.
	release()
	awaitReplicas(t, o.Cluster, "slow", []int32{2})
	o.z.AwaitAbsent(t, "/admin/reassign_partitions")
}

func (o outsider) writeNonsense(t *testing.T) {
	put(t, o.z, "/brokers/ids/77", `{"version":5,"endpoints":null}`)
	put(t, o.z, "/admin/reassign_partitions", `{"version":1,"partitions":[{"topic":`)
	o.CreateTopic(t, "after", nil, []int32{0})
	require.Contains(t, objections(t, o.Brokers[1])["zookeeper"], "/brokers/ids/77")
	put(t, o.z, "/admin/reassign_partitions", `{"version":1,"partitions":[{"topic":"after","partition":0,"replicas":[1,2]}]}`)
	awaitReplicas(t, o.Cluster, "after", []int32{1, 2})
}
