package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wire"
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
					err = c.Logs.Move(topicPartition(topic.Topic, partition), dir.Dir)
				}
				answer.Partitions = append(answer.Partitions,
					kmsg.AlterReplicaLogDirsResponseTopicPartition{Partition: partition, ErrorCode: code(err)})
			}
		}
	}
}
