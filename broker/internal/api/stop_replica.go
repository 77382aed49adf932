package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
	"klamm/broker/internal/replica"
	"klamm/internal/wire"
	"klamm/kafka"
)

// StopReplica is how the controller stops replicas, and deletes them. From v3
// each partition has its own leader epoch and delete flag.
var stopReplicaAPI = api{
	key: kmsg.StopReplica, max: 4,
	shape: wire.MustShape("i32 bool@4+ i32 i64@1+ bool@0-2 [ str i32@0 i32s@1-2 [ i32 i32 bool ]@3+ ]"),
	serve: decoding(stopReplica),
}

// epochWhileDeleting is the leader epoch that says that the whole topic is going.
const epochWhileDeleting = -2

func stopReplica(c call, request *kmsg.StopReplicaRequest) (_ network.Reply, err error) {
	response := request.ResponseKind().(*kmsg.StopReplicaResponse)
	response.ErrorCode, err = c.fromController(request.ControllerEpoch, request.BrokerEpoch, request.IsKRaftController, func(orders replica.Orders) {
		for _, topic := range request.Topics {
			for _, state := range stopStates(request, topic) {
				err := orders.Stop(topicPartition(topic.Topic, state.Partition), kafka.LeaderEpoch(state.LeaderEpoch), state.Delete)
				if state.Delete && state.LeaderEpoch == epochWhileDeleting {
					c.Admin.Settings.Forget(topic.Topic)
				}
				response.Partitions = append(response.Partitions,
					kmsg.StopReplicaResponsePartition{Topic: topic.Topic, Partition: state.Partition, ErrorCode: code(err)})
			}
		}
	})
	return readyReply{c, response}, err
}

// stopStates gives a topic's partitions as v3 has them.
func stopStates(request *kmsg.StopReplicaRequest, topic kmsg.StopReplicaRequestTopic) []kmsg.StopReplicaRequestTopicPartitionState {
	if request.Version == 0 {
		topic.Partitions = []int32{topic.Partition}
	}
	states := topic.PartitionStates
	for _, partition := range topic.Partitions {
		states = append(states, kmsg.StopReplicaRequestTopicPartitionState{
			Partition: partition, LeaderEpoch: int32(kafka.NoLeaderEpoch), Delete: request.DeletePartitions,
		})
	}
	return states
}
