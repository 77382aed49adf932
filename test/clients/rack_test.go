//go:build full

package clients_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

func TestFullClientsReadFromTheirOwnRack(t *testing.T) {
	const topic, records, recordSize = "near", 50, 4000
	c := harness.NewCluster(zktest.Start(t), map[string]string{
		"replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector",
	})
	for id := range 3 {
		b := c.Add(t)
		b.Settings["broker.rack"] = fmt.Sprint("rack", id)
		b.Launch(t, harness.Klamm)
	}
	c.AwaitBrokers(t)
	c.CreateTopic(t, topic, nil, []int32{0, 1, 2})
	send := harness.Program("kcat", "-P", "-b", c.Bootstrap(), "-t", topic)
	send.Stdin = strings.Repeat(strings.Repeat("z", recordSize)+"\n", records)
	send.Run(t)

	java := java3(t)
	for rack, server := range map[string]int{"rack0": 0, "rack1": 1, "rack2": 2, "elsewhere": 0} {
		t.Run("kcat-"+rack, func(t *testing.T) {
			output := harness.Program("kcat", "-C", "-b", c.Bootstrap(), "-t", topic, "-J",
				"-c", fmt.Sprint(records), "-X", "client.rack="+rack).Run(t)
			served := map[int]int{}
			for line := range strings.Lines(output) {
				var record struct{ Broker int }
				require.NoError(t, json.Unmarshal([]byte(line), &record))
				served[record.Broker]++
			}
			require.Equal(t, map[int]int{server: records}, served, "records by broker")
		})
		t.Run("java-"+rack, func(t *testing.T) {
			reader := newGroup(t, c, java).subscribe(topic, "reader", "client.rack="+rack)
			reader.Await(t, "every record", func() error {
				if read := strings.Count(reader.Output(), "record 0 "); read < records {
					return fmt.Errorf("%d so far", read)
				}
				return nil
			})
			reader.Stop(t)
			var busy []int
			for line := range strings.Lines(reader.Output()) {
				var node int
				var bytes float64
				if _, err := fmt.Sscanf(line, "received node-%d %g", &node, &bytes); err == nil && bytes > records*recordSize/2 {
					busy = append(busy, node)
				}
			}
			require.Equal(t, []int{server}, busy, "the brokers that sent the records")
		})
	}
}
