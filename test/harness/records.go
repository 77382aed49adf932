package harness

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Read consumes a topic from its start until partition i has given at least
// counts[i] records, and returns each partition's records.
func (c *Cluster) Read(t T, topic string, counts ...int64) [][]*kgo.Record {
	t.Helper()
	client := c.Client(t, kgo.ConsumeTopics(topic))
	defer client.Close()
	ctx := Context(t)
	records := make([][]*kgo.Record, len(counts))
	for partition, count := range counts {
		for int64(len(records[partition])) < count {
			fetches := client.PollFetches(ctx)
			require.NoError(t, fetches.Err(), "%s-%d gave %d of %d records", topic, partition, len(records[partition]), count)
			fetches.EachRecord(func(record *kgo.Record) {
				records[record.Partition] = append(records[record.Partition], record)
			})
		}
	}
	return records
}

// AwaitIdenticalReplicas waits until all replicas of each partition are in sync,
// and hold the same bytes on disk, wherever their segments begin.
func (c *Cluster) AwaitIdenticalReplicas(t T, topic string) {
	t.Helper()
	for _, p := range c.AwaitInSync(t, topic) {
		name := fmt.Sprintf("%s-%d", topic, p.Partition)
		Eventually(t, "identical replicas of "+name, func() error {
			var first []byte
			for i, id := range p.Replicas {
				log, err := c.Brokers[id].LogBytes(name)
				if err != nil {
					return err
				}
				if i == 0 {
					first = log
				} else if !bytes.Equal(first, log) {
					return fmt.Errorf("the %d bytes on broker %d differ from the %d on broker %d", len(log), id, len(first), p.Replicas[0])
				}
			}
			return nil
		})
	}
}

// LogBytes returns the segments of a partition, such as "orders-0", end to end.
func (b *Broker) LogBytes(partition string) (log []byte, err error) {
	for dir := range strings.SplitSeq(b.Settings["log.dirs"], ",") {
		segments, _ := filepath.Glob(filepath.Join(dir, partition, "*.log")) // Sorted, and so by offset.
		for _, segment := range segments {
			data, err := os.ReadFile(segment)
			if err != nil {
				return nil, err
			}
			log = append(log, data...)
		}
		if len(segments) > 0 {
			return log, nil
		}
	}
	return nil, fmt.Errorf("broker %d has no segment of %s", b.ID, partition)
}
