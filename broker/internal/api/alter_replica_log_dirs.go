package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wire"
	"klamm/kafka"
)

// AlterReplicaLogDirs starts to move this broker's replicas between its log
// directories. For a replica that it does not have yet it answers
// REPLICA_NOT_AVAILABLE, and puts it there when it comes.
var alterReplicaLogDirsAPI = api{
	key: kmsg.AlterReplicaLogDirs, max: 2,
	shape: wire.MustShape("[ str [ str i32s ] ]"),
	serve: answering(alterReplicaLogDirs),
}

func alterReplicaLogDirs(c call, request *kmsg.AlterReplicaLogDirsRequest, response *kmsg.AlterReplicaLogDirsResponse) {
	denied := c.needOnCluster(kmsg.ACLOperationAlter)
	places := map[string]int{} // Of each topic in the response.
	for _, dir := range request.Dirs {
		for _, topic := range dir.Topics {
			if _, listed := places[topic.Topic]; !listed {
				places[topic.Topic] = len(response.Topics)
				response.Topics = append(response.Topics, kmsg.AlterReplicaLogDirsResponseTopic{Topic: topic.Topic})
			}
			answer := &response.Topics[places[topic.Topic]]
			for _, partition := range topic.Partitions {
				err := denied
				if err == nil {
					err = moveReplica(c, topicPartition(topic.Topic, partition), dir.Dir)
				}
				answer.Partitions = append(answer.Partitions,
					kmsg.AlterReplicaLogDirsResponseTopicPartition{Partition: partition, ErrorCode: code(err)})
			}
		}
	}
}

// moveReplica notes the wish even for a partition that the cluster does not have
// yet, but only one that it has is worth the client's waiting.
func moveReplica(c call, tp kafka.TopicPartition, dir string) error {
	err := c.Logs.Move(tp, dir)
	if _, exists := c.Cluster.Current().Partition(tp); !exists && (errors.Is(err, kafka.ReplicaNotAvailable) || errors.Is(err, kafka.InvalidTopic)) {
		return kafka.UnknownTopicOrPartition
	}
	return err
}
