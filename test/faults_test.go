package test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/kafka"
	"klamm/test/harness"
)

// durable are the settings of a topic that must survive the loss of any one
// broker. Its small segments roll during a test.
var durable = map[string]string{"min.insync.replicas": "2", "segment.bytes": "20000"}

// faultRig is three brokers under the load of two producers.
type faultRig struct {
	*harness.Cluster
	loads map[string]*harness.Load
}

func startFaultRig(t *testing.T, c *harness.Cluster) faultRig {
	c.CreateTopic(t, "from-java", durable, everyLeader...)
	c.CreateTopic(t, "from-franz", durable, everyLeader...)
	return faultRig{c, map[string]*harness.Load{
		"from-java": harness.StartJavaLoad(t, c, "from-java"), "from-franz": harness.StartLoad(t, c, "from-franz"),
	}}
}

func (r faultRig) awaitProgress(t *testing.T) {
	t.Helper()
	for _, load := range r.loads {
		load.AwaitProgress(t)
	}
}

// heal waits until every broker is back, in sync and leading again.
func (r faultRig) heal(t *testing.T) {
	t.Helper()
	r.AwaitBrokers(t)
	for topic := range r.loads {
		r.RestoreLeaders(t, topic)
	}
	r.awaitProgress(t)
}

func (r faultRig) verify(t *testing.T) {
	t.Helper()
	for _, load := range r.loads {
		load.Verify(t)
	}
}

// bystander is a broker that leads partitions and is not the controller.
func (r faultRig) bystander(t *testing.T) *harness.Broker {
	return r.Brokers[int(r.Controller(t).ID+1)%len(r.Brokers)]
}

// crash kills b, sees writes go on without it, and starts it as the given kind.
func (r faultRig) crash(t *testing.T, b *harness.Broker, next harness.Kind) {
	b.Kill()
	r.AwaitGone(t, b)
	r.awaitProgress(t)
	b.Start(t, next)
}

// swap is crash with a clean shutdown.
func (r faultRig) swap(t *testing.T, b *harness.Broker, next harness.Kind) {
	b.Shutdown(t)
	r.AwaitGone(t, b)
	r.awaitProgress(t)
	b.Start(t, next)
}

// freeze pauses b until its session has expired, and sees it register anew.
func (r faultRig) freeze(t *testing.T, b *harness.Broker) {
	z, path := r.Znodes(t), fmt.Sprint("/brokers/ids/", b.ID)
	before := z.Await(t, path, &struct{}{})
	b.Pause(t)
	r.AwaitGone(t, b)
	r.awaitProgress(t)
	b.Resume(t)
	require.NotEqual(t, before.EphemeralOwner, z.Await(t, path, &struct{}{}).EphemeralOwner)
}

type fault struct {
	name   string
	strike func(*testing.T, faultRig)
}

var faults = []fault{
	{"kill a leader", func(t *testing.T, r faultRig) { b := r.bystander(t); r.crash(t, b, b.Kind) }},
	{"kill the controller", func(t *testing.T, r faultRig) { b := r.Controller(t); r.crash(t, b, b.Kind) }},
	{"pause a leader", func(t *testing.T, r faultRig) { r.freeze(t, r.bystander(t)) }},
	{"pause the controller", func(t *testing.T, r faultRig) { r.freeze(t, r.Controller(t)) }},
	{"delete the controller's znode", func(t *testing.T, r faultRig) {
		z := r.Znodes(t)
		_, before := z.Controller(t)
		require.NoError(t, z.Delete(z.Chroot+"/controller", -1))
		_, after := z.Controller(t)
		require.Greater(t, after, before)
	}},
	{"restart ZooKeeper", func(t *testing.T, r faultRig) {
		r.ZooKeeper.Kill()
		r.awaitProgress(t) // Records do not pass through ZooKeeper.
		r.ZooKeeper.Restart(t)
		admin, attempts := r.Admin(t), 0
		harness.Eventually(t, "a controller that can write again", func() error {
			attempts++
			_, err := admin.CreateTopic(t.Context(), 1, 3, nil, fmt.Sprintf("new-%d-%d", r.ZooKeeper.PID(), attempts))
			return err
		})
	}},
	{"shut the controller down", func(t *testing.T, r faultRig) { b := r.Controller(t); r.swap(t, b, b.Kind) }},
}

// suffer is no subtest, since a failure leaves the next fault a broken cluster.
func (r faultRig) suffer(t *testing.T, f fault) {
	t.Log(f.name)
	f.strike(t, r)
	r.heal(t)
}

func TestAcknowledgedRecordsSurviveFaults(t *testing.T) {
	t.Parallel()
	rig := startFaultRig(t, harness.StartCluster(t, quickFailover, subjects(3)...))
	for _, f := range faults {
		rig.suffer(t, f)
	}
	rig.verify(t)
}

func TestTheISRGuardsWritesAndElections(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, quickFailover, subjects(1)...) // Broker 0 stays the controller.
	c.Start(t, subjects(2)...)
	leader, follower := c.Brokers[1], c.Brokers[2]
	c.CreateTopic(t, "clean", durable, []int32{1, 2})
	c.CreateTopic(t, "unclean", map[string]string{"unclean.leader.election.enable": "true"}, []int32{1, 2})
	record := func(topic, value string) *kgo.Record { return &kgo.Record{Topic: topic, Value: []byte(value)} }
	awaitState := func(topic string, leader kafka.BrokerID, isr ...int32) {
		t.Helper()
		c.AwaitPartitions(t, topic, fmt.Sprintf("leader %d and ISR %v", leader, isr), func(p harness.Partition) bool {
			return p.Leader == int32(leader) && slices.Equal(p.ISR, isr)
		})
	}
	write(t, c, []*kgo.Record{record("clean", "on both"), record("unclean", "on both")})

	follower.Shutdown(t)
	awaitState("clean", leader.ID, 1)
	awaitState("unclean", leader.ID, 1)
	impatient := c.Client(t, kgo.DisableIdempotentWrite(), kgo.RecordRetries(0))
	require.ErrorIs(t, impatient.ProduceSync(harness.Context(t), record("clean", "refused")).FirstErr(), kerr.NotEnoughReplicas)
	write(t, c, []*kgo.Record{record("clean", "on the leader"), record("unclean", "on the leader")},
		kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.LeaderAck()))

	leader.Kill()
	c.AwaitGone(t, leader)
	follower.Start(t, follower.Kind)
	awaitState("unclean", follower.ID, 2)
	write(t, c, []*kgo.Record{record("unclean", "after the election")})
	awaitState("clean", kafka.NoBroker, 1)

	leader.Start(t, leader.Kind)
	for topic, want := range map[string][]string{"clean": {"on both", "on the leader"}, "unclean": {"on both", "after the election"}} {
		c.AwaitIdenticalReplicas(t, topic)
		var got []string
		for _, record := range c.Read(t, topic, 2)[0] {
			got = append(got, string(record.Value))
		}
		require.Equal(t, want, got, topic)
	}
}
