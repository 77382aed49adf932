package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/replica"
	"klamm/internal/wire"
	"klamm/kafka"
)

// OffsetForLeaderEpoch lets a consumer or an older follower find out, after a
// change of leader, whether records that it has read were cut (KIP-320).
var offsetForLeaderEpochAPI = api{
	key: kmsg.OffsetForLeaderEpoch, max: 4,
	shape: wire.MustShape("i32@3+ [ str [ i32 i32@2+ i32 ] ]"),
	serve: answering(offsetForLeaderEpoch),
}

func offsetForLeaderEpoch(c call, request *kmsg.OffsetForLeaderEpochRequest, response *kmsg.OffsetForLeaderEpochResponse) {
	for _, topic := range request.Topics {
		answers := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		for _, asked := range topic.Partitions {
			found, err := endOfEpoch(c, topic.Topic, asked)
			answers.Partitions = append(answers.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: asked.Partition, ErrorCode: code(err), LeaderEpoch: int32(found.Epoch), EndOffset: int64(found.End),
			})
		}
		response.Topics = append(response.Topics, answers)
	}
}

func endOfEpoch(c call, topic string, asked kmsg.OffsetForLeaderEpochRequestTopicPartition) (replica.EpochEnd, error) {
	if !c.mayOnCluster(kmsg.ACLOperationClusterAction) && c.needOnTopic(kmsg.ACLOperationDescribe, topic) != nil {
		return replica.NoEpochEnd, kafka.TopicAuthorizationFailed
	}
	partition, err := c.Replicas.Partition(topicPartition(topic, asked.Partition))
	if err != nil {
		return replica.NoEpochEnd, err
	}
	return partition.EndOfEpoch(kafka.LeaderEpoch(asked.CurrentLeaderEpoch), kafka.LeaderEpoch(asked.LeaderEpoch))
}
