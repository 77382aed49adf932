//go:build full

package holes

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/internal/record/recordtest"
	"klamm/internal/wire/wiretest"
	"klamm/kafka"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/test/internal/byhand"
)

// A broker hears of a new topic from the controller, while its own ZooKeeper
// server has yet to.
func laggingZooKeeper(r *rig) string {
	var link *relay
	leader, observer := zktest.StartObserved(r.t, func(target string) string {
		link = startRelayOf(r.t, target, readAny)
		return link.address
	})
	r.Cluster = harness.NewCluster(leader, settings{"zookeeper.session.timeout.ms": "100000"})
	r.Start(r.t, r.kind)
	r.Connect = strings.Replace(r.Connect, leader.Addr, observer.Addr, 1)
	r.Start(r.t, r.kind)

	admin := harness.Cluster{Brokers: r.Brokers[:1]}
	func() {
		link.stall.Lock()
		defer link.stall.Unlock()
		admin.CreateTopic(r.t, topic, settings{"max.message.bytes": "200"}, []int32{1})
		soon(func() bool { // It may create the log, or wait.
			_, err := os.Stat(r.file(1, ""))
			return err == nil
		})
	}()
	r.AwaitInSync(r.t, topic)

	code := wiretest.Outcome(byhand.Dial(r.t, r.Brokers[1]).Do(produceRequest(1, recordtest.Batch{Records: []recordtest.Record{{Value: strings.Repeat("v", 500)}}})))
	require.Contains(r.t, []kafka.ErrorCode{kafka.NoError, kafka.MessageTooLarge}, code)
	return either(code == kafka.NoError, "the defaults are in force", "the topic's settings are in force")
}

// After a crash a broker waits for its old session to expire, and that wait can
// meet trouble of its own.
func TestFullHolesAStartOutlastsTroubleWithZooKeeper(t *testing.T) {
	const session = 4 * time.Second
	for name, trouble := range map[string]func(*testing.T, *harness.Cluster){
		"an outage": func(t *testing.T, c *harness.Cluster) {
			c.ZooKeeper.Kill()
			time.Sleep(2*session + 11*time.Second) // Longer than the wait.
			c.ZooKeeper.Restart(t)
		},
		"the new session expires": func(t *testing.T, c *harness.Cluster) {
			c.Brokers[0].Pause(t)
			time.Sleep(2 * session)
			c.Brokers[0].Resume(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, settings{"zookeeper.session.timeout.ms": fmt.Sprint(session.Milliseconds())}, harness.Klamm)
			b := c.Brokers[0]
			b.Kill()
			b.Launch(t, harness.Klamm)
			require.True(t, soon(func() bool { return logged(b, "Waiting for ZooKeeper to expire") }))
			trouble(t, c)
			b.AwaitReady(t)
		})
	}
}
