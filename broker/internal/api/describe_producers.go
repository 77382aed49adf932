package api

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wire"
	"klamm/kafka"
)

// DescribeProducers shows what a replica remembers of its producers, and so
// which transactions are open in it (KIP-664).
var describeProducersAPI = api{
	key: kmsg.DescribeProducers, max: 0,
	shape: wire.MustShape("[ str i32s ]"),
	serve: answering(describeProducers),
}

func describeProducers(c call, request *kmsg.DescribeProducersRequest, response *kmsg.DescribeProducersResponse) {
	described := map[kafka.TopicPartition]bool{} // Repeats would multiply a large answer.
	for _, topic := range request.Topics {
		answer := kmsg.DescribeProducersResponseTopic{Topic: topic.Topic}
		for _, tp := range kafka.AppendPartitions(nil, topic.Topic, topic.Partitions) {
			if described[tp] {
				continue
			}
			described[tp] = true
			producers, err := c.producersOf(tp)
			answer.Partitions = append(answer.Partitions, kmsg.DescribeProducersResponseTopicPartition{
				Partition: int32(tp.Partition), ErrorCode: code(err), ErrorMessage: message(err), ActiveProducers: producers,
			})
		}
		response.Topics = append(response.Topics, answer)
	}
}

func (c call) producersOf(tp kafka.TopicPartition) (active []kmsg.DescribeProducersResponseTopicPartitionActiveProducer, err error) {
	if err := cmp.Or(kafka.CheckTopicName(tp.Topic), c.needOnTopic(kmsg.ACLOperationRead, tp.Topic)); err != nil {
		return nil, err
	}
	partition, err := c.Replicas.Partition(tp)
	if err != nil {
		return nil, err
	}
	for _, p := range partition.Producers() {
		active = append(active, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
			ProducerID: int64(p.ID), ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: int64(p.LastTimestamp),
			CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: int64(p.TransactionStart),
		})
	}
	return active, nil
}
