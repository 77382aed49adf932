package sim

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// consumer reads one partition with read_committed, from any replica.
type consumer struct {
	link
	partition *partition
	from      kafka.BrokerID
	next      kafka.Offset
	// rereads has it go back to the start now and then, while the faults last.
	rereads bool
	// hidden says for each record that it has fetched whether it was to be skipped as aborted.
	hidden map[kafka.Offset]bool
}

func startConsumer(of *partition) *consumer {
	c := &consumer{link: of.world.newClientLink("consumer"), partition: of, hidden: map[kafka.Offset]bool{}}
	c.fetch()
	return c
}

// startHistorian starts a consumer of the records that have left the brokers' disks.
func startHistorian(of *partition) *consumer {
	c := startConsumer(of)
	c.rereads = true
	return c
}

func (c *consumer) fetch() {
	w := c.world
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = int32(c.partition.tp.Partition), int64(c.next), math.MaxInt32
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MinBytes, request.MaxWaitMillis, request.IsolationLevel = 12, 1, 1000, 1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: c.partition.name, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	c.send(c.from, request, func(response kmsg.Response, err error) {
		before := c.next
		if err == nil {
			w.must(c.take(&response.(*kmsg.FetchResponse).Topics[0].Partitions[0]))
		}
		if c.next == before {
			c.from = pick(w, []kafka.BrokerID{pick(w, w.hosts).id, c.partition.leader()})
		}
		if c.rereads && w.faulty() && w.oneIn(8) {
			c.next = 0
		}
		w.after(w.upTo(600*time.Millisecond), c.fetch)
	})
}

func (c *consumer) take(answer *kmsg.FetchResponseTopicPartition) error {
	batches, err := batchesIn(answer.RecordBatches)
	if err != nil {
		return err
	}
	aborts := answer.AbortedTransactions
	for _, b := range batches {
		if b.first != c.next {
			return fmt.Errorf("lost: %s asked for offset %d of %v, and got %d", c.name, c.next, c.partition, b.first)
		}
		if err := c.partition.agrees(b, c.name); err != nil {
			return err
		}
		covers := func(a kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
			return kafka.ProducerID(a.ProducerID) == b.producer.ID && kafka.Offset(a.FirstOffset) <= b.first
		}
		if !b.marker {
			c.hidden[b.first] = slices.ContainsFunc(aborts, covers)
		} else if !b.commits {
			aborts = slices.DeleteFunc(aborts, covers)
		}
		c.world.tally[consumed]++
		if held := c.world.hosts[c.from].replicas[c.partition]; held != nil && b.first < held.LocalStart {
			c.world.tally[consumedRemote]++
		}
		c.next = b.last + 1
	}
	return nil
}

func (c *consumer) unfinished() error {
	if c.next < c.partition.end() {
		return fmt.Errorf("%s has read %v only up to %d", c.name, c.partition, c.next)
	}
	return nil
}

func (c *consumer) audit() error {
	isAborted := c.partition.abortedOffsets()
	for offset := range c.partition.end() {
		if c.hidden[offset] != isAborted[offset] {
			return fmt.Errorf("torn: at offset %d of %v, aborted is %t, and %s was told otherwise", offset, c.partition, isAborted[offset], c.name)
		}
	}
	return nil
}

// abortedOffsets works from the batches alone, and not from the log's indexes.
func (p *partition) abortedOffsets() map[kafka.Offset]bool {
	isAborted, nextAborts := map[kafka.Offset]bool{}, map[kafka.ProducerID]bool{}
	for _, b := range slices.Backward(p.log) {
		if b.marker {
			nextAborts[b.producer.ID] = !b.commits
		} else if nextAborts[b.producer.ID] {
			isAborted[b.first] = true
		}
	}
	return isAborted
}
