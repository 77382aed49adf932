//go:build full

package holes

import (
	"os"
	"strings"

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
