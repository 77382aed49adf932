package controller

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/controller/internal/cluster"
	"klamm/kafka"
)

// electLeaders holds preferred or, from version 1, unclean elections. With no
// list of topics it takes all, and answers only for those that needed one.
func (m *Machine) electLeaders(now time.Time, req *kmsg.ElectLeadersRequest) kmsg.Response {
	view := m.term.view
	resp := kmsg.NewPtrElectLeadersResponse()
	kind, known := map[int8]cluster.Election{0: cluster.Preferred, 1: cluster.Unclean}[req.ElectionType]
	if !known {
		resp.ErrorCode = int16(kafka.InvalidRequest)
		return resp
	}
	partitions := electionsAsked(req)
	if req.Topics == nil {
		partitions = slices.DeleteFunc(view.Partitions(), func(tp kafka.TopicPartition) bool {
			return errors.Is(view.ElectionOutcome(tp, kind), kafka.ElectionNotNeeded)
		})
	}
	needed := map[kafka.TopicPartition]bool{}
	for _, tp := range partitions {
		if !errors.Is(view.ElectionOutcome(tp, kind), kafka.ElectionNotNeeded) {
			needed[tp] = true
			view.Elect(tp, kind)
		}
	}
	if !m.settle(now) {
		return notController(req)
	}
	resp.Topics = electionAnswers(partitions, func(tp kafka.TopicPartition) error {
		err := view.ElectionOutcome(tp, kind)
		if needed[tp] && errors.Is(err, kafka.ElectionNotNeeded) {
			return nil
		}
		return err
	})
	return resp
}

func electionsAsked(req *kmsg.ElectLeadersRequest) []kafka.TopicPartition {
	var partitions []kafka.TopicPartition
	for _, topic := range req.Topics {
		partitions = kafka.AppendPartitions(partitions, topic.Topic, topic.Partitions)
	}
	return partitions
}

func byTopic(partitions []kafka.TopicPartition) [][]kafka.TopicPartition {
	return cluster.Grouped(partitions, func(tp kafka.TopicPartition) string { return tp.Topic })
}

func electionAnswers(partitions []kafka.TopicPartition, result func(kafka.TopicPartition) error) []kmsg.ElectLeadersResponseTopic {
	return convert(byTopic(partitions), func(group []kafka.TopicPartition) kmsg.ElectLeadersResponseTopic {
		topic := kmsg.ElectLeadersResponseTopic{Topic: group[0].Topic}
		for _, tp := range group {
			answer := kmsg.ElectLeadersResponseTopicPartition{Partition: int32(tp.Partition)}
			answer.ErrorCode, answer.ErrorMessage = outcome(result(tp))
			topic.Partitions = append(topic.Partitions, answer)
		}
		return topic
	})
}

// refuseElections says it for each partition too: version 0 has no other way.
func refuseElections(req kmsg.Request, resp *kmsg.ElectLeadersResponse) {
	resp.ErrorCode = int16(kafka.NotController)
	if req, ok := req.(*kmsg.ElectLeadersRequest); ok {
		resp.Topics = electionAnswers(electionsAsked(req), func(kafka.TopicPartition) error { return errNotController })
	}
}
