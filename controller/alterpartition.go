package controller

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/controller/internal/cluster"
	"klamm/kafka"
)

// alterPartition changes ISRs as their leader asks. Version 2 names topics by
// id, and version 3 adds the followers' broker epochs (KIP-903).
func (m *Machine) alterPartition(now time.Time, req *kmsg.AlterPartitionRequest) kmsg.Response {
	view := m.term.view
	resp := kmsg.NewPtrAlterPartitionResponse()
	if epoch, registered := view.BrokerEpoch(kafka.BrokerID(req.BrokerID)); !registered || int64(epoch) != req.BrokerEpoch {
		resp.ErrorCode = int16(kafka.StaleBrokerEpoch)
		return resp
	}

	var writes []cluster.StateWrite
	var awaiting []*kmsg.AlterPartitionResponseTopicPartition // The answer to each write.
	for _, topic := range req.Topics {
		name, known := topic.Topic, true
		if req.Version >= 2 {
			name, known = view.TopicName(topic.TopicID)
		}
		answers := make([]kmsg.AlterPartitionResponseTopicPartition, len(topic.Partitions))
		for i, asked := range topic.Partitions {
			verdict, write, code := view.Judge(proposal(req, name, asked))
			switch {
			case !known:
				code = kafka.UnknownTopicID
			case code == kafka.IneligibleReplica && req.Version < 2:
				code = kafka.OperationNotAttempted
			case write:
				writes, awaiting = append(writes, verdict), append(awaiting, &answers[i])
			}
			answers[i] = isrAnswer(asked.Partition, verdict.State, code)
		}
		resp.Topics = append(resp.Topics, kmsg.AlterPartitionResponseTopic{Topic: topic.Topic, TopidID: topic.TopicID, Partitions: answers})
	}

	failed, err := m.term.writeStates(now, writes)
	if err != nil {
		m.failed(now, err)
		return notController(req)
	}
	for i, w := range writes {
		if failed[w.TopicPartition] {
			// Of the codes for a partition, only this one makes a Java leader retry.
			*awaiting[i] = isrAnswer(int32(w.Partition), kafka.PartitionState{}, kafka.NotController)
		}
	}
	m.settle(now) // The answers stand whatever becomes of this.
	return resp
}

func proposal(req *kmsg.AlterPartitionRequest, topic string, asked kmsg.AlterPartitionRequestTopicPartition) cluster.Proposal {
	p := cluster.Proposal{
		TopicPartition: kafka.TopicPartition{Topic: topic, Partition: kafka.PartitionID(asked.Partition)},
		State: kafka.PartitionState{
			Leader:         kafka.BrokerID(req.BrokerID),
			LeaderEpoch:    kafka.LeaderEpoch(asked.LeaderEpoch),
			PartitionEpoch: kafka.PartitionEpoch(asked.PartitionEpoch),
			Recovering:     asked.LeaderRecoveryState != 0,
		},
	}
	if req.Version < 3 {
		p.State.ISR = kafka.BrokerIDs(asked.NewISR)
		return p
	}
	p.MemberEpochs = map[kafka.BrokerID]kafka.BrokerEpoch{}
	for _, member := range asked.NewEpochISR {
		id, epoch := kafka.BrokerID(member.BrokerID), kafka.BrokerEpoch(member.BrokerEpoch)
		p.State.ISR = append(p.State.ISR, id)
		if epoch != kafka.NoBrokerEpoch {
			p.MemberEpochs[id] = epoch
		}
	}
	return p
}

func isrAnswer(partition int32, state kafka.PartitionState, code kafka.ErrorCode) kmsg.AlterPartitionResponseTopicPartition {
	return kmsg.AlterPartitionResponseTopicPartition{
		Partition:           partition,
		ErrorCode:           int16(code),
		LeaderID:            int32(state.Leader),
		LeaderEpoch:         int32(state.LeaderEpoch),
		ISR:                 kafka.Int32s(state.ISR),
		LeaderRecoveryState: cluster.RecoveryState(state),
		PartitionEpoch:      int32(state.PartitionEpoch),
	}
}
