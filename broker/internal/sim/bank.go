package sim

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"klamm/controller"
	"klamm/internal/record"
	"klamm/kafka"
)

const (
	ledger      = "ledger"
	tellerCount = 2
)

// transfer is one transaction, which writes its number once to every account.
type transfer struct {
	commitSent, acknowledged bool
}

// bank is the transactional part of a run. Its zero value is closed and empty.
type bank struct {
	world                  *world
	accounts, coordinators []kafka.TopicPartition
	tellers                []*teller
	transfers              []transfer
	committed              int
	producerIDs            kafka.ProducerID
}

func (b *bank) open(w *world, admin controller.Admin) error {
	b.world = w
	for _, name := range []string{ledger, kafka.TransactionsTopic} {
		if _, _, err := admin.CreateTopic(controller.NewTopic{Name: name, Partitions: partitionCount, ReplicationFactor: brokerCount}); err != nil {
			return err
		}
	}
	for id := range kafka.PartitionID(partitionCount) {
		b.accounts = append(b.accounts, kafka.TopicPartition{Topic: ledger, Partition: id})
		b.coordinators = append(b.coordinators, kafka.TopicPartition{Topic: kafka.TransactionsTopic, Partition: id})
	}
	for i := range tellerCount {
		b.tellers = append(b.tellers, startTeller(b, fmt.Sprintf("teller-%d", i)))
	}
	return nil
}

// Next implements api.ProducerIDs for every broker.
func (b *bank) Next(context.Context) (kafka.ProducerID, error) {
	b.producerIDs++
	return b.producerIDs, nil
}

// closed reports whether the tellers have stopped and no replica has a
// transaction open. Every broker must be running.
func (b *bank) closed() bool {
	for _, account := range b.accounts {
		for _, h := range b.world.hosts {
			log, _ := h.process.Logs.Log(account)
			if log == nil || log.Offsets().LastStable != b.world.hosts[0].logEnd(account) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(b.tellers, func(t *teller) bool { return !t.stopped })
}

// audit checks that each transfer is committed in every account or in none, and
// that this agrees with what its teller did and was told.
func (b *bank) audit() error {
	entries := map[int]int{}
	for _, account := range b.accounts {
		if err := b.countCommitted(account, entries); err != nil {
			return err
		}
	}
	for _, number := range slices.Sorted(maps.Keys(entries)) {
		if entries[number] != len(b.accounts) || !b.transfers[number].commitSent {
			return fmt.Errorf("torn: transfer %d (%+v) has %d committed entries", number, b.transfers[number], entries[number])
		}
	}
	for number, t := range b.transfers {
		if t.acknowledged && entries[number] == 0 {
			return fmt.Errorf("lost: transfer %d was committed", number)
		}
	}
	return nil
}

// countCommitted works from the batches alone, and not from the log's indexes.
func (b *bank) countCommitted(account kafka.TopicPartition, entries map[int]int) error {
	h, open := b.world.hosts[0], map[kafka.ProducerID][]int{}
	var header record.Header
	for next := kafka.Offset(0); next < h.logEnd(account); next = header.Last + 1 {
		data, err := h.read(account, next)
		if err != nil {
			return err
		}
		batch, err := record.Next(data, &header)
		if err != nil {
			return err
		}
		if !header.Has(record.Control) {
			open[header.ProducerID] = append(open[header.ProducerID], int(header.MaxTimestamp-kafka.TimestampOf(started)))
			continue
		}
		if marker, _ := batch.Marker(); marker.Commit {
			for _, number := range open[header.ProducerID] {
				entries[number]++
			}
		}
		delete(open, header.ProducerID)
	}
	return nil
}
