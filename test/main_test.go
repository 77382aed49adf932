// Package test shows, across real processes, what Klamm promises of a cluster.
package test

import (
	"encoding/json"
	"flag"
	"io"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/kafka"
	"klamm/test/harness"
)

var onReference = flag.Bool("reference", false,
	"run the tests of clients and faults on Java brokers, to check a test itself")

// subjects gives the kinds of n brokers under test.
func subjects(n int) (kinds []harness.Kind) {
	for range n {
		kinds = append(kinds, map[bool]harness.Kind{false: harness.Klamm, true: harness.Java}[*onReference])
	}
	return kinds
}

// quickFailover makes a cluster notice a dead broker within seconds.
var quickFailover = map[string]string{"zookeeper.session.timeout.ms": "3000", "replica.lag.time.max.ms": "4000"}

// everyLeader assigns three partitions so that each of brokers 0 to 2 leads one.
var everyLeader = [][]int32{{0, 1, 2}, {1, 2, 0}, {2, 0, 1}}

// write sends records to the partitions that they name, and waits for the answers.
func write(t *testing.T, c *harness.Cluster, records []*kgo.Record, options ...kgo.Opt) {
	t.Helper()
	client := c.Client(t, append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	defer client.Close()
	require.NoError(t, client.ProduceSync(harness.Context(t), records...).FirstErr())
}

// restoreLeaders has each partition of the topic led by its first replica again.
func restoreLeaders(t *testing.T, c *harness.Cluster, topic string) {
	t.Helper()
	admin := c.Admin(t)
	defer admin.Close()
	harness.Eventually(t, "preferred leaders", func() error {
		for _, p := range c.AwaitInSync(t, topic) {
			if p.Leader != p.Replicas[0] {
				_, _ = admin.ElectLeaders(t.Context(), 0, nil) // The next round sees the outcome.
				return kerr.PreferredLeaderNotAvailable
			}
		}
		return nil
	})
}

// znodes is a plain ZooKeeper client under a cluster's chroot. It shares no code
// with the brokers, so it sees what any other program would. Open a new one
// after ZooKeeper restarts: a starting server can leave this client hanging.
type znodes struct {
	*zk.Conn
	chroot string
}

func openZnodes(t *testing.T, c *harness.Cluster) znodes {
	t.Helper()
	conn, _, err := zk.Connect([]string{c.ZooKeeper.Addr}, 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return znodes{conn, strings.TrimPrefix(c.Connect, c.ZooKeeper.Addr)}
}

// await decodes a znode's JSON into value, once the znode exists.
func (z znodes) await(t *testing.T, path string, value any) (stat *zk.Stat) {
	t.Helper()
	harness.Eventually(t, path, func() (err error) {
		var data []byte
		if data, stat, err = z.Get(z.chroot + path); err != nil {
			return err
		}
		return json.Unmarshal(data, value)
	})
	return stat
}

func (z znodes) controller(t *testing.T) (id kafka.BrokerID, epoch kafka.ControllerEpoch) {
	t.Helper()
	var controller struct{ BrokerID kafka.BrokerID }
	z.await(t, "/controller", &controller)
	z.await(t, "/controller_epoch", &epoch)
	return controller.BrokerID, epoch
}

// moveController makes b the controller, by pausing its rivals during an election.
func (z znodes) moveController(t *testing.T, c *harness.Cluster, b *harness.Broker) {
	t.Helper()
	eachRival := func(act func(*harness.Broker)) {
		for _, rival := range c.Brokers {
			if rival != b && rival.Running() {
				act(rival)
			}
		}
	}
	// A rival can win all the same, with a thread that the signal had yet to stop.
	for id, _ := z.controller(t); id != b.ID; {
		eachRival(func(rival *harness.Broker) { rival.Pause(t) })
		require.NoError(t, z.Delete(z.chroot+"/controller", -1))
		id, _ = z.controller(t)
		eachRival(func(rival *harness.Broker) { rival.Resume(t) })
	}
	harness.Eventually(t, "the brokers to hear of the new controller", func() error {
		if c.Controller(t) != b {
			return kerr.NotController
		}
		return nil
	})
}
