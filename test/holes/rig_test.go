//go:build full

package holes

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/record/recordtest"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/test/internal/proc"
)

const topic = "orders"

type settings = map[string]string

// rig is a cluster with one partition. Whatever reaches a broker from its peers,
// or ZooKeeper from a broker, passes a relay.
type rig struct {
	*harness.Cluster
	t    *testing.T
	kind harness.Kind
	java []int // These brokers are Java's whatever the kind.

	fromPeers, toZooKeeper []*relay
}

func newRig(t *testing.T, zooKeeper *zktest.Server, kind harness.Kind) *rig {
	return &rig{t: t, kind: kind, Cluster: harness.NewCluster(zooKeeper, settings{
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,PEERS:PLAINTEXT", "inter.broker.listener.name": "PEERS",
		"auto.leader.rebalance.enable": "false", "log.cleaner.backoff.ms": "100",
		"transaction.state.log.num.partitions": "1", "transaction.state.log.replication.factor": "1", "transaction.state.log.min.isr": "1",
	})}
}

// open starts brokers, of which 0 is the controller.
func (r *rig) open(brokers int, more settings) {
	maps.Copy(r.Settings, more)
	for range brokers {
		b, inner := r.Add(r.t), proc.FreeAddress(r.t)
		peers, zooKeeper := startRelay(r.t, inner), startRelay(r.t, r.ZooKeeper.Addr)
		r.fromPeers, r.toZooKeeper = append(r.fromPeers, peers), append(r.toZooKeeper, zooKeeper)
		b.Settings["listeners"] = fmt.Sprintf("PLAINTEXT://%s,PEERS://%s", b.Addr, inner)
		b.Settings["advertised.listeners"] = fmt.Sprintf("PLAINTEXT://%s,PEERS://%s", b.Addr, peers.address)
		b.Settings["zookeeper.connect"] = strings.Replace(r.Connect, r.ZooKeeper.Addr, zooKeeper.address, 1)
	}
	r.start(0)
	r.start([]int{0, 1, 2}[1:brokers]...)
}

func (r *rig) start(ids ...int) {
	for _, id := range ids {
		kind := r.kind
		if slices.Contains(r.java, id) {
			kind = harness.Java
		}
		r.Brokers[id].Launch(r.t, kind)
	}
	r.AwaitBrokers(r.t)
}

func (r *rig) stop(id int) {
	r.Brokers[id].Shutdown(r.t)
	r.awaitUnregistered(id)
}

func (r *rig) kill(id int) {
	r.Brokers[id].Kill()
	r.awaitUnregistered(id)
}

func (r *rig) awaitUnregistered(id int) {
	r.Znodes(r.t).AwaitAbsent(r.t, fmt.Sprint("/brokers/ids/", id))
}

func (r *rig) wipe(id int) { require.NoError(r.t, os.RemoveAll(r.Brokers[id].Dir)) }

func (r *rig) file(id int, name string) string {
	return filepath.Join(r.Brokers[id].Dir, topic+"-0", name)
}

// state is the partition as ZooKeeper has it.
type state struct {
	Leader  int32
	ISR     []int32
	version int32
}

func (r *rig) stateIn(z harness.Znodes) (s state) {
	s.version = z.Await(r.t, "/brokers/topics/"+topic+"/partitions/0/state", &s).Version
	return s
}

func (r *rig) awaitState(what string, ok func(state) bool) {
	z := r.Znodes(r.t)
	harness.Eventually(r.t, what, func() error {
		if s := r.stateIn(z); !ok(s) {
			return fmt.Errorf("the state is %+v", s)
		}
		return nil
	})
}

func (r *rig) awaitLeader(id int32) {
	r.AwaitPartitions(r.t, topic, fmt.Sprint("leader ", id), func(p harness.Partition) bool { return p.Leader == id })
}

// write has each record acknowledged before it sends the next.
func (r *rig) write(acks kgo.Acks, records ...*kgo.Record) {
	client := r.Client(r.t, kgo.DefaultProduceTopic(topic), kgo.RequiredAcks(acks), kgo.DisableIdempotentWrite(),
		kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	defer client.Close()
	for _, record := range records {
		require.NoError(r.t, client.ProduceSync(harness.Context(r.t), record).FirstErr())
	}
}

func records(count int, key, value string) (made []*kgo.Record) {
	for range count {
		made = append(made, kgo.KeyStringRecord(key, value))
	}
	return made
}

// produceRequest is for a test that chooses the broker and the connection.
func produceRequest(acks int16, batch recordtest.Batch) *kmsg.ProduceRequest {
	batch.Records[0].Time = time.Now().UnixMilli()
	return &kmsg.ProduceRequest{Version: 9, Acks: acks, TimeoutMillis: 30000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Bytes()}},
	}}}
}

// readAll returns what a consumer gets before a last record that is written now.
func (r *rig) readAll(options ...kgo.Opt) (read []*kgo.Record) {
	last := kgo.KeyStringRecord("last", "last")
	r.write(kgo.AllISRAcks(), last)
	client, ctx := r.Client(r.t, append(options, kgo.ConsumeTopics(topic))...), harness.Context(r.t)
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		require.NoError(r.t, fetches.Err())
		for record := range fetches.RecordsAll() {
			if record.Offset == last.Offset {
				return read
			}
			if string(record.Key) != "last" {
				read = append(read, record)
			}
		}
	}
}

func (r *rig) values(options ...kgo.Opt) (values []string) {
	for _, record := range r.readAll(options...) {
		values = append(values, string(record.Value))
	}
	return values
}

func (r *rig) survivors(written int) string {
	r.AwaitInSync(r.t, topic)
	return fmt.Sprintf("%d of %d records are left", len(r.readAll()), written)
}

// soon tells apart what happens from what never does. The wait is several times
// the longest that any remedy takes under these settings.
func soon(happened func() bool) bool {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if happened() {
			return true
		}
	}
	return false
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
