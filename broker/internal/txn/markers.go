package txn

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/coordinator"
	"klamm/internal/interbroker"
	"klamm/kafka"
)

// markerService takes markers to partition leaders as WriteTxnMarkers.
type markerService struct{ host *coordinator.Host[*Machine] }

func (markerService) KeyOf(m *marker) kafka.ProducerID { return m.producer.ID }

func (markerService) Request(markers []*marker) kmsg.Request {
	request := &kmsg.WriteTxnMarkersRequest{Version: interbroker.WriteTxnMarkers}
	for _, m := range markers {
		written := kmsg.WriteTxnMarkersRequestMarker{
			ProducerID: int64(m.producer.ID), ProducerEpoch: int16(m.producer.Epoch),
			Committed: m.commit, CoordinatorEpoch: int32(m.coordinatorEpoch),
		}
		for topic, partitions := range kafka.ByTopic(m.partitions) {
			written.Topics = append(written.Topics, kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: topic, Partitions: partitions})
		}
		request.Markers = append(request.Markers, written)
	}
	return request
}

func (s markerService) Answered(now time.Time, markers []*marker, response kmsg.Response, err error) {
	results := outcomes[kafka.ProducerID]{}
	if err == nil {
		for _, m := range response.(*kmsg.WriteTxnMarkersResponse).Markers {
			for _, topic := range m.Topics {
				for _, p := range topic.Partitions {
					results.set(kafka.ProducerID(m.ProducerID), topic.Topic, p.Partition, p.ErrorCode)
				}
			}
		}
	}
	for _, sent := range markers {
		outcome := func(tp kafka.TopicPartition) error {
			if err != nil {
				return err
			}
			return results.get(sent.producer.ID, tp)
		}
		// If the sender has stopped, its successor sends the markers again.
		_ = s.host.WithPartition(now, sent.from.shard.Partition(), func(m *Machine) {
			if m == sent.from {
				m.markerAnswered(now, sent, outcome)
			}
		})
	}
}
