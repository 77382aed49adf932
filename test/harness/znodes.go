package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"klamm/kafka"
)

// Znodes is a plain ZooKeeper client. It shares no code with the brokers, so it
// sees what any other program would. Open a new one after ZooKeeper restarts: a
// starting server can leave this client hanging.
type Znodes struct {
	*zk.Conn
	Chroot  string // The methods of Conn need it in front of a path.
	cluster *Cluster
}

// Znodes opens a session that lasts until t ends.
func (c *Cluster) Znodes(t T) Znodes {
	t.Helper()
	conn, _, err := zk.Connect([]string{c.ZooKeeper.Addr}, 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return Znodes{conn, strings.TrimPrefix(c.Connect, c.ZooKeeper.Addr), c}
}

// Await decodes a znode's JSON into value, once the znode exists.
func (z Znodes) Await(t T, path string, value any) (stat *zk.Stat) {
	t.Helper()
	Eventually(t, path, func() (err error) {
		var data []byte
		if data, stat, err = z.Get(z.Chroot + path); err != nil {
			return err
		}
		return json.Unmarshal(data, value)
	})
	return stat
}

// AwaitAbsent waits until there is no such znode.
func (z Znodes) AwaitAbsent(t T, path string) {
	t.Helper()
	Eventually(t, path+" to go", func() error {
		exists, _, err := z.Exists(z.Chroot + path)
		if exists {
			return zk.ErrNodeExists
		}
		return err
	})
}

// Controller waits until there is one.
func (z Znodes) Controller(t T) (id kafka.BrokerID, epoch kafka.ControllerEpoch) {
	t.Helper()
	var controller struct{ BrokerID kafka.BrokerID }
	z.Await(t, "/controller", &controller)
	z.Await(t, "/controller_epoch", &epoch)
	return controller.BrokerID, epoch
}

// MoveController makes b the controller, by pausing its rivals during an election.
func (z Znodes) MoveController(t T, b *Broker) {
	t.Helper()
	eachRival := func(act func(*Broker)) {
		for _, rival := range z.cluster.Brokers {
			if rival != b && rival.Running() {
				act(rival)
			}
		}
	}
	// A rival can win all the same, with a thread that the signal had yet to stop.
	for id, _ := z.Controller(t); id != b.ID; {
		eachRival(func(rival *Broker) { rival.Pause(t) })
		require.NoError(t, z.Delete(z.Chroot+"/controller", -1))
		id, _ = z.Controller(t)
		eachRival(func(rival *Broker) { rival.Resume(t) })
	}
	Eventually(t, "the brokers to hear of the new controller", func() error {
		if z.cluster.Controller(t) != b {
			return kerr.NotController
		}
		return nil
	})
}

// RestoreLeaders has each partition of the topic led by its first replica again.
func (c *Cluster) RestoreLeaders(t T, topic string) {
	t.Helper()
	admin, ctx := c.Admin(t), Context(t)
	defer admin.Close()
	Eventually(t, "preferred leaders", func() error {
		for _, p := range c.AwaitInSync(t, topic) {
			if p.Leader != p.Replicas[0] {
				_, _ = admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, nil) // The next round sees the outcome.
				return kerr.PreferredLeaderNotAvailable
			}
		}
		return nil
	})
}

// DeleteTopic asks for a deletion, and does not wait for its end.
func (c *Cluster) DeleteTopic(t T, topic string) {
	t.Helper()
	admin := c.Admin(t)
	admin.SetTimeoutMillis(0)
	if _, err := admin.DeleteTopic(Context(t), topic); err != nil {
		require.ErrorIs(t, err, kerr.RequestTimedOut)
	}
}

// AwaitDeleted waits until no znode and no live directory of the topic is left.
func (c *Cluster) AwaitDeleted(t T, topic string) {
	t.Helper()
	z := c.Znodes(t)
	for _, parent := range []string{"/brokers/topics/", "/config/topics/", "/admin/delete_topics/"} {
		z.AwaitAbsent(t, parent+topic)
	}
	Eventually(t, "the logs of "+topic+" to go", func() error {
		for _, b := range c.Brokers {
			if left, _ := filepath.Glob(filepath.Join(b.Dir, topic+"-[0-9]")); left != nil {
				return fmt.Errorf("%s is left", left)
			}
		}
		return nil
	})
}
