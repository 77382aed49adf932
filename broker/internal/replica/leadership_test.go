package replica

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"klamm/kafka"
)

type deadBrokers []kafka.BrokerID

func (dead *deadBrokers) IsLive(id kafka.BrokerID) bool { return !slices.Contains(*dead, id) }

func brokersArg(t *testing.T, d *datadriven.TestData, name string) []kafka.BrokerID {
	var numbers []int
	d.MaybeScanArgs(t, name, &numbers)
	var ids []kafka.BrokerID
	for _, n := range numbers {
		ids = append(ids, kafka.BrokerID(n))
	}
	return ids
}

func intArg(t *testing.T, d *datadriven.TestData, name string) (n int) {
	d.MaybeScanArgs(t, name, &n)
	return n
}

// TestLeadership runs the scenarios in testdata/leadership. Broker 1 leads, a
// follower may lag for 10 seconds, and each step prints the outcome of the rules.
func TestLeadership(t *testing.T) {
	datadriven.Walk(t, "testdata/leadership", func(t *testing.T, path string) {
		var lead *leadership
		var dead deadBrokers
		at := moment{now: time.Unix(1000, 0), maxLag: 10 * time.Second, cluster: &dead}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			switch d.Cmd {
			case "lead":
				at.end, at.highWatermark = kafka.Offset(intArg(t, d, "end")), kafka.Offset(intArg(t, d, "hw"))
				at.minISR = intArg(t, d, "min-isr")
				lead = newLeadership(at.now, 1, []kafka.BrokerID{1, 2, 3}, brokersArg(t, d, "isr"), at.end)
			case "append":
				lead.appending(at.now, at.end)
				at.end = kafka.Offset(intArg(t, d, "end"))
			case "fetch":
				f := lead.follower(kafka.BrokerID(intArg(t, d, "from")))
				f.fetched(at, kafka.Offset(intArg(t, d, "offset")), 0)
				f.brokerEpoch = kafka.BrokerEpoch(intArg(t, d, "broker-epoch"))
				_ = lead.proposeJoin(at, f) || lead.proposeExpulsion(at)
			case "wait":
				at.now = at.now.Add(time.Duration(intArg(t, d, "seconds")) * time.Second)
				lead.proposeShrink(at)
			case "dead":
				dead = brokersArg(t, d, "brokers")
			case "accepted":
				require.NotNil(t, lead.proposed)
				lead.accept(lead.proposed)
				lead.proposeExpulsion(at)
			case "joiner":
				return fmt.Sprintf("broker %d at epoch %d", lead.joiner.id, lead.joiner.brokerEpoch)
			case "deserted":
				return fmt.Sprint(lead.deserted(at, time.Duration(intArg(t, d, "grace"))*time.Second))
			case "refused":
				lead.withdraw(at.now)
			default:
				t.Fatalf("unknown command %s", d.Cmd)
			}
			at.highWatermark = lead.committed(at, at.end)
			if lead.proposed != nil {
				return fmt.Sprintf("hw=%d isr=%v proposed=%v", at.highWatermark, lead.isr, lead.proposed)
			}
			return fmt.Sprintf("hw=%d isr=%v", at.highWatermark, lead.isr)
		})
	})
}
