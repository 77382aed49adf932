package transactions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/client"
	"klamm/kafka"
)

type listing struct {
	kmsg.ListTransactionsResponseTransactionState
	coordinator int32
}

func (t *tool) list(ctx context.Context) error {
	listings, err := t.listTransactions(ctx, nil)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, l := range listings {
		rows = append(rows, cells(l.TransactionalID, l.coordinator, l.ProducerID, l.TransactionState))
	}
	t.printTable("TransactionalId Coordinator ProducerId TransactionState", rows)
	return nil
}

// listTransactions fails unless every broker answers: a transaction that is missed would seem to hang.
func (t *tool) listTransactions(ctx context.Context, producers []int64) (listings []listing, err error) {
	request := kmsg.NewPtrListTransactionsRequest()
	request.ProducerIDFilters, request.DurationFilterMillis = producers, t.durationFilter
	err = t.cluster.AskCoordinator(ctx, func(ctx context.Context) error {
		listings = nil
		for _, shard := range t.cluster.RequestSharded(ctx, request) {
			response, _ := shard.Resp.(*kmsg.ListTransactionsResponse)
			if shard.Err == nil {
				shard.Err = client.ErrorFor(response.ErrorCode, nil)
			}
			if shard.Err != nil {
				return fmt.Errorf("Failed to list the transactions of broker %d: %w", shard.Meta.NodeID, shard.Err)
			}
			for _, state := range response.TransactionStates {
				listings = append(listings, listing{state, shard.Meta.NodeID})
			}
		}
		return nil
	})
	slices.SortFunc(listings, func(a, b listing) int { return cmp.Compare(a.TransactionalID, b.TransactionalID) })
	return listings, err
}

func (t *tool) describe(ctx context.Context) error {
	d, err := t.describeTransaction(ctx, t.transactionalID)
	if err != nil {
		return err
	}
	var partitions []kafka.TopicPartition
	for _, topic := range d.Topics.Sorted() {
		partitions = kafka.AppendPartitions(partitions, topic.Topic, topic.Partitions)
	}
	begun := d.StartTimestamp >= 0
	t.printTable("CoordinatorId TransactionalId ProducerId ProducerEpoch TransactionState TransactionTimeoutMs "+
		"CurrentTransactionStartTimeMs TransactionDurationMs TopicPartitions",
		[][]string{cells(d.Coordinator, d.TxnID, d.ProducerID, d.ProducerEpoch, d.State, d.TimeoutMillis,
			orNone(begun, d.StartTimestamp), orNone(begun, time.Now().UnixMilli()-d.StartTimestamp), client.Join(partitions, ","))})
	return nil
}

func (t *tool) describeTransaction(ctx context.Context, id string) (described kadm.DescribedTransaction, err error) {
	err = t.cluster.AskCoordinator(ctx, func(ctx context.Context) error {
		all, err := kadm.NewClient(t.cluster.Client).DescribeTransactions(ctx, id)
		described = all[id]
		if err = cmp.Or(err, described.Err); err != nil {
			return fmt.Errorf("Failed to describe transaction state of transactional-id `%s`: %w", id, err)
		}
		return nil
	})
	return described, err
}

// unknownToCoordinators keeps the open transactions that no coordinator is going to end.
func (t *tool) unknownToCoordinators(ctx context.Context, open []producer) ([]producer, error) {
	if len(open) == 0 {
		return nil, nil
	}
	ids := make([]int64, len(open))
	for i, p := range open {
		ids[i] = p.ProducerID
	}
	listings, err := t.listTransactions(ctx, ids)
	if err != nil {
		return nil, err
	}
	known := map[int64]kadm.TopicsSet{}
	for _, l := range listings {
		described, err := t.describeTransaction(ctx, l.TransactionalID)
		if err != nil && !errors.Is(err, kerr.TransactionalIDNotFound) {
			return nil, err
		}
		known[l.ProducerID] = described.Topics
	}
	return slices.DeleteFunc(open, func(p producer) bool {
		return known[p.ProducerID].Lookup(p.partition.Topic, int32(p.partition.Partition))
	}), nil
}
