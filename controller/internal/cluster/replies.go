package cluster

import (
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/kafka"
)

// Replied takes in a broker's response, or nil if the request was given up. It
// reports whether the broker refused to delete a log or to describe one, which
// calls for Retry after a pause.
func (v *View) Replied(m Message, response kmsg.Response) (retry bool) {
	if !v.Wants(m) {
		return false
	}
	b := v.brokers[m.To]
	b.unanswered--
	switch response := response.(type) {
	case *kmsg.LeaderAndISRResponse:
		v.logRefusal(m, "", response.ErrorCode)
		v.rolesAnswered(m, response)
	case *kmsg.UpdateMetadataResponse:
		v.logRefusal(m, "", response.ErrorCode)
	case *kmsg.StopReplicaResponse:
		v.logRefusal(m, "", response.ErrorCode)
		if request, ok := m.Request.(*kmsg.StopReplicaRequest); ok {
			return v.stopsAnswered(m, request, response)
		}
	case *kmsg.ListOffsetsResponse:
		return v.questionsAnswered(m, response)
	case *kmsg.AlterReplicaLogDirsResponse:
		v.logDirsAnswered(m, response)
	}
	return false
}

func (v *View) logRefusal(m Message, partition string, code int16) {
	if code == 0 {
		return
	}
	fields := []zap.Field{
		zap.Int32("broker", int32(m.To)), zap.String("request", kmsg.NameForKey(m.Request.Key())), zap.Error(kafka.ErrorCode(code)),
	}
	if partition != "" {
		fields = append(fields, zap.String("partition", partition))
	}
	v.log.Warn("A broker refused a request", fields...)
}

func (v *View) rolesAnswered(m Message, response *kmsg.LeaderAndISRResponse) {
	for _, answered := range response.Topics {
		t := v.byID[answered.TopicID]
		if t == nil {
			continue
		}
		for _, answer := range answered.Partitions {
			p := t.partitions[kafka.PartitionID(answer.Partition)]
			if p == nil || !p.replicas().has(m.To) {
				continue
			}
			switch kafka.ErrorCode(answer.ErrorCode) {
			case kafka.NoError, kafka.StaleControllerEpoch: // The latter only says "I knew that".
				v.setFailed(p, m.To, false)
			case kafka.StorageError, kafka.InconsistentTopicID:
				// Either way it has no log to serve, and must not lead.
				if !p.failed.has(m.To) {
					v.logRefusal(m, p.String(), answer.ErrorCode)
				}
				v.setFailed(p, m.To, true)
			default:
				v.logRefusal(m, p.String(), answer.ErrorCode)
			}
		}
	}
}

func (v *View) setFailed(p *partition, id kafka.BrokerID, failed bool) {
	if p.failed.has(id) == failed {
		return
	}
	if failed {
		p.failed, p.lost = p.failed.with(id), p.lost.with(id)
	} else {
		p.failed, p.needsEpoch = p.failed.without(id), true
	}
	v.availabilityChanged(p)
}

func (v *View) stopsAnswered(m Message, request *kmsg.StopReplicaRequest, response *kmsg.StopReplicaResponse) (retry bool) {
	succeeded := set[kafka.TopicPartition]{}
	for _, answer := range response.Partitions {
		tp := kafka.TopicPartition{Topic: answer.Topic, Partition: kafka.PartitionID(answer.Partition)}
		if answer.ErrorCode == 0 && response.ErrorCode == 0 {
			succeeded.add(tp)
		} else if response.ErrorCode == 0 {
			v.logRefusal(m, tp.String(), answer.ErrorCode)
		}
	}
	for _, t := range request.Topics {
		for _, asked := range t.PartitionStates {
			p := v.partition(kafka.TopicPartition{Topic: t.Topic, Partition: kafka.PartitionID(asked.Partition)})
			if !asked.Delete || p == nil || !p.deletionAsked.has(m.To) {
				continue
			}
			p.deletionAsked = p.deletionAsked.without(m.To)
			if succeeded.has(p.TopicPartition) {
				v.logDeleted(p, m.To)
			} else {
				retry = true
			}
		}
	}
	return retry
}

func (v *View) logDirsAnswered(m Message, response *kmsg.AlterReplicaLogDirsResponse) {
	for _, t := range response.Topics {
		for _, answer := range t.Partitions {
			// A broker that has no such replica yet has still noted the place.
			if kafka.ErrorCode(answer.ErrorCode) != kafka.ReplicaNotAvailable {
				tp := kafka.TopicPartition{Topic: t.Topic, Partition: kafka.PartitionID(answer.Partition)}
				v.logRefusal(m, tp.String(), answer.ErrorCode)
			}
		}
	}
}
