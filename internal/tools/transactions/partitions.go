package transactions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/client"
	"klamm/kafka"
)

// producer is what one partition knows of one producer.
type producer struct {
	kmsg.DescribeProducersResponseTopicPartitionActiveProducer
	partition kafka.TopicPartition
}

func (p producer) inTransaction() bool { return p.CurrentTxnStartOffset >= 0 }

func (p producer) idle() time.Duration { return time.Since(time.UnixMilli(p.LastTimestamp)) }

func (t *tool) describeProducers(ctx context.Context) error {
	producers, err := t.producers(ctx)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, p := range producers {
		rows = append(rows, cells(p.ProducerID, p.ProducerEpoch, p.CoordinatorEpoch, p.LastSequence, p.LastTimestamp,
			orNone(p.inTransaction(), p.CurrentTxnStartOffset)))
	}
	t.printTable("ProducerId ProducerEpoch LatestCoordinatorEpoch LastSequence LastTimestamp CurrentTransactionStartOffset", rows)
	return nil
}

// scope lists the partitions that --topic, --partition and --broker-id select.
func (t *tool) scope(ctx context.Context) (partitions []kafka.TopicPartition, err error) {
	layout, err := t.cluster.Layout(ctx)
	if err != nil {
		return nil, err
	}
	if t.given("broker-id") && !slices.Contains(layout.Brokers, t.broker) {
		return nil, fmt.Errorf("broker %d is not among the live brokers %v", t.broker, layout.Brokers)
	}
	if t.given("topic") {
		if _, err := layout.Partition(t.chosenPartition()); err != nil || t.given("partition") {
			return []kafka.TopicPartition{t.chosenPartition()}, err
		}
	}
	for _, topic := range layout.Topics {
		for _, p := range topic.Partitions {
			if (!t.given("topic") || topic.Name == t.topic) && (!t.given("broker-id") || slices.Contains(p.Replicas, t.broker)) {
				partitions = append(partitions, client.Named(topic.Name, p.Partition))
			}
		}
	}
	return partitions, nil
}

// producers asks about the partitions in scope, and sorts by partition and producer.
func (t *tool) producers(ctx context.Context) (producers []producer, err error) {
	partitions, err := t.scope(ctx)
	if err != nil {
		return nil, err
	}
	ask := t.cluster.Request
	if t.given("broker-id") {
		ask = t.cluster.Broker(int(t.broker)).RetriableRequest
	}
	const partitionsPerRequest = 500 // Each may have thousands of producers.
	failures := client.Failures{}
	for some := range slices.Chunk(partitions, partitionsPerRequest) {
		request := kmsg.NewPtrDescribeProducersRequest()
		request.Topics = client.ByTopic(some, func(topic string, numbers []int32) kmsg.DescribeProducersRequestTopic {
			return kmsg.DescribeProducersRequestTopic{Topic: topic, Partitions: numbers}
		})
		response, err := ask(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("Failed to describe producers: %w", err)
		}
		for _, topic := range response.(*kmsg.DescribeProducersResponse).Topics {
			for _, p := range topic.Partitions {
				tp := client.Named(topic.Topic, p.Partition)
				if err := client.ErrorFor(p.ErrorCode, p.ErrorMessage); err != nil {
					failures[tp] = err
				}
				for _, active := range p.ActiveProducers {
					producers = append(producers, producer{active, tp})
				}
			}
		}
	}
	if err := failures.Err(); err != nil {
		return nil, fmt.Errorf("Failed to describe producers for partition %w", err)
	}
	slices.SortFunc(producers, func(a, b producer) int {
		return cmp.Or(a.partition.Compare(b.partition), cmp.Compare(a.ProducerID, b.ProducerID))
	})
	return producers, nil
}

func (t *tool) findHanging(ctx context.Context) error {
	producers, err := t.producers(ctx)
	if err != nil {
		return err
	}
	hanging, err := t.unknownToCoordinators(ctx, slices.DeleteFunc(producers, func(p producer) bool {
		return !p.inTransaction() || p.idle().Minutes() <= float64(t.maxTimeoutMinutes)
	}))
	if err != nil {
		return err
	}
	var rows [][]string
	for _, p := range hanging {
		rows = append(rows, cells(p.partition.Topic, p.partition.Partition, p.ProducerID, p.ProducerEpoch, p.CoordinatorEpoch,
			p.CurrentTxnStartOffset, p.LastTimestamp, int64(p.idle().Minutes())))
	}
	t.printTable("Topic Partition ProducerId ProducerEpoch CoordinatorEpoch StartOffset LastTimestamp Duration(min)", rows)
	return nil
}

func (t *tool) abort(ctx context.Context) error {
	marker := kadm.TxnMarkers{ProducerID: t.producerID, ProducerEpoch: t.producerEpoch, CoordinatorEpoch: t.coordinatorEpoch}
	if t.given("start-offset") {
		producers, err := t.producers(ctx)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(producers, func(p producer) bool { return p.CurrentTxnStartOffset == t.startOffset })
		if i < 0 {
			return fmt.Errorf("Could not find any open transactions starting at offset %d on partition %s", t.startOffset, t.chosenPartition())
		}
		p := producers[i]
		marker = kadm.TxnMarkers{ProducerID: p.ProducerID, ProducerEpoch: int16(p.ProducerEpoch), CoordinatorEpoch: p.CoordinatorEpoch}
	}
	marker.CoordinatorEpoch = max(0, marker.CoordinatorEpoch) // It is -1 until the producer's first marker.
	marker.Topics.Add(t.topic, t.partition)

	ctx, cancel := context.WithTimeout(ctx, t.cluster.Timeout)
	defer cancel()
	written, err := kadm.NewClient(t.cluster.Client).WriteTxnMarkers(ctx, marker)
	written.EachPartition(func(p kadm.TxnMarkersPartitionResponse) { err = cmp.Or(err, p.Err) })
	if err != nil {
		return fmt.Errorf("Failed to abort the transaction of producer %d on partition %s: %w", marker.ProducerID, t.chosenPartition(), err)
	}
	return nil
}
