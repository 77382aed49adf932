package main

import (
	"bytes"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/test/harness"
)

// compareReplicas reads the brokers' disks. Nobody may be writing.
func (c *cluster) compareReplicas() {
	for _, topic := range loadTopics {
		c.AwaitIdenticalReplicas(c.t, topic)
	}
	for _, topic := range compactedTopics {
		for _, p := range c.AwaitInSync(c.t, topic) {
			name := logName(topic, p.Partition)
			harness.Eventually(c.t, "the replicas of "+name+" to agree", func() error {
				replicas := map[int32][]*kgo.Record{}
				for _, id := range p.Replicas {
					var err error
					if replicas[id], err = storedRecords(c.Brokers[id], name); err != nil {
						return err
					}
				}
				return agreeOnceCompacted(replicas)
			})
		}
	}
}

func storedRecords(b *harness.Broker, log string) ([]*kgo.Record, error) {
	batches, err := b.LogBytes(log)
	if err != nil {
		return nil, err
	}
	read, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{KeepControlRecords: true},
		&kmsg.FetchResponseTopicPartition{RecordBatches: batches}, kgo.DefaultDecompressor(), nil)
	return read.Records, read.Err
}

// agreeOnceCompacted allows for cleaners that each run in their own time: a
// replica may lack a record whose key comes again, or one of a transaction,
// which may have been aborted. A run is too short for tombstones to expire.
func agreeOnceCompacted(replicas map[int32][]*kgo.Record) error {
	for id, records := range replicas {
		byOffset, latest := map[int64]*kgo.Record{}, map[string]int64{}
		for _, r := range records {
			byOffset[r.Offset], latest[string(r.Key)] = r, r.Offset
		}
		for other, theirs := range replicas {
			for _, r := range theirs {
				own := byOffset[r.Offset]
				if own == nil && latest[string(r.Key)] <= r.Offset && !r.Attrs.IsTransactional() {
					return fmt.Errorf("broker %d lacks offset %d, which broker %d has", id, r.Offset, other)
				}
				if own != nil && (!bytes.Equal(own.Key, r.Key) || !bytes.Equal(own.Value, r.Value) || own.LeaderEpoch != r.LeaderEpoch) {
					return fmt.Errorf("brokers %d and %d differ at offset %d", id, other, r.Offset)
				}
			}
		}
	}
	return nil
}
