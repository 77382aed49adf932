package controller

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// alterReassignments starts, replaces and cancels moves (KIP-455). As in Kafka,
// each partition succeeds or fails by itself.
func (m *Machine) alterReassignments(now time.Time, req *kmsg.AlterPartitionAssignmentsRequest) kmsg.Response {
	view := m.term.view
	targets := map[kafka.TopicPartition][]kafka.BrokerID{}
	refusals := map[kafka.TopicPartition]error{}
	for _, topic := range req.Topics {
		for _, asked := range topic.Partitions {
			tp := kafka.TopicPartition{Topic: topic.Topic, Partition: kafka.PartitionID(asked.Partition)}
			var target []kafka.BrokerID // Null cancels.
			if asked.Replicas != nil {
				target = kafka.BrokerIDs(asked.Replicas)
			}
			targets[tp], refusals[tp] = view.Reassign(tp, target)
		}
	}
	if !m.settle(now) {
		return notController(req)
	}

	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	for _, topic := range req.Topics {
		answers := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: topic.Topic}
		for _, asked := range topic.Partitions {
			tp := kafka.TopicPartition{Topic: topic.Topic, Partition: kafka.PartitionID(asked.Partition)}
			err := refusals[tp]
			if err == nil && !view.HeadsFor(tp, targets[tp]) {
				err = kafka.Errorf(kafka.RequestTimedOut, "the move of %s is not in ZooKeeper yet; the controller's log says why", tp)
			}
			answer := kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: asked.Partition}
			answer.ErrorCode, answer.ErrorMessage = outcome(err)
			answers.Partitions = append(answers.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, answers)
	}
	return resp
}

// listReassignments lists the moves under way, of all topics if none is named.
func (m *Machine) listReassignments(req *kmsg.ListPartitionReassignmentsRequest) kmsg.Response {
	view := m.term.view
	var partitions []kafka.TopicPartition
	if req.Topics == nil {
		partitions = view.Moving()
	}
	for _, topic := range req.Topics {
		partitions = kafka.AppendPartitions(partitions, topic.Topic, topic.Partitions)
	}
	partitions = slices.DeleteFunc(partitions, func(tp kafka.TopicPartition) bool {
		_, moving := view.Move(tp)
		return !moving
	})

	resp := kmsg.NewPtrListPartitionReassignmentsResponse()
	for _, group := range byTopic(partitions) {
		topic := kmsg.ListPartitionReassignmentsResponseTopic{Topic: group[0].Topic}
		for _, tp := range group {
			move, _ := view.Move(tp)
			topic.Partitions = append(topic.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
				Partition:        int32(tp.Partition),
				Replicas:         kafka.Int32s(move.Replicas),
				AddingReplicas:   kafka.Int32s(move.Adding),
				RemovingReplicas: kafka.Int32s(move.Removing),
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
