package api

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/group"
	"klamm/broker/internal/network"
	"klamm/broker/internal/replica"
	"klamm/internal/record"
	"klamm/internal/wire"
	"klamm/kafka"
)

// WriteTxnMarkers ends transactions in the partitions that this broker leads.
// Coordinators send it, and so does an operator who aborts a hanging one.
var writeTxnMarkersAPI = api{
	key: kmsg.WriteTxnMarkers, max: 1,
	shape: wire.MustShape("[ i64 i16 bool [ str i32s ] i32 ]"),
	serve: decoding(writeTxnMarkers),
}

// markersReply is a request whose markers are in the log.
type markersReply struct {
	call
	deadline time.Time
	response kmsg.WriteTxnMarkersResponse
	waiting  []writtenMarker
	hangUp   error // If set, the connection is closed in place of a reply.
}

type writtenMarker struct {
	replica.Write
	partition kafka.TopicPartition
	producer  kafka.ProducerID
	commit    bool
	errorCode *int16
}

func writeTxnMarkers(c call, request *kmsg.WriteTxnMarkersRequest) (network.Reply, error) {
	// The request has no timeout, and its sender gives up after request.timeout.ms.
	r := &markersReply{call: c, deadline: c.arrived.Add(c.Config().RequestTimeout / 2)}
	r.response.Version = request.Version
	allowed := c.mayOnCluster(kmsg.ACLOperationClusterAction) || c.needOnCluster(kmsg.ACLOperationAlter) == nil
	for _, marker := range request.Markers {
		answer := kmsg.WriteTxnMarkersResponseMarker{ProducerID: marker.ProducerID}
		for _, topic := range marker.Topics {
			results := make([]kmsg.WriteTxnMarkersResponseMarkerTopicPartition, len(topic.Partitions))
			for i, partition := range topic.Partitions {
				results[i].Partition, results[i].ErrorCode = partition, code(kafka.ClusterAuthorizationFailed)
				if allowed {
					results[i].ErrorCode = code(r.append(&marker, topicPartition(topic.Topic, partition), &results[i].ErrorCode))
				}
			}
			answer.Topics = append(answer.Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: topic.Topic, Partitions: results})
		}
		r.response.Markers = append(r.response.Markers, answer)
	}
	return r, nil
}

func (r *markersReply) append(marker *kmsg.WriteTxnMarkersRequestMarker, tp kafka.TopicPartition, errorCode *int16) error {
	if marker.ProducerID < 0 || marker.ProducerEpoch < 0 {
		return kafka.InvalidRequest
	}
	partition, err := r.Replicas.Partition(tp)
	if err != nil {
		return err
	}
	producer := kafka.ProducerOf(marker.ProducerID, marker.ProducerEpoch)
	decision := record.Marker{Commit: marker.Committed, CoordinatorEpoch: marker.CoordinatorEpoch}
	write, err := partition.AppendMarker(r.arrived, producer, decision, r.connection)
	if errors.Is(err, replica.ErrOlderConnection) {
		r.hangUp = err
	} else if err == nil {
		r.waiting = append(r.waiting, writtenMarker{write, tp, producer.ID, marker.Committed, errorCode})
	}
	return err
}

// settle reports whether every marker has its outcome.
func (r *markersReply) settle(now time.Time, giveUp bool) bool {
	for ; len(r.waiting) > 0; r.waiting = r.waiting[1:] {
		marker := &r.waiting[0]
		done, err := marker.Poll(now, r.waiter, giveUp)
		if !done {
			return false
		}
		if *marker.errorCode = code(err); err == nil && marker.partition.Topic == kafka.OffsetsTopic {
			// A group coordinator that has yet to load finds the marker in the log.
			_ = r.Groups.WithPartition(now, marker.partition.Partition, func(p *group.Partition) {
				p.CompleteTransaction(marker.producer, marker.commit, marker.First)
			})
		}
	}
	return true
}

// Poll implements network.Reply.
func (r *markersReply) Poll(now time.Time, out *network.Output) (time.Time, error) {
	if !r.settle(now, !now.Before(r.deadline)) {
		return r.deadline, nil
	}
	if r.hangUp != nil {
		return time.Time{}, r.hangUp
	}
	return time.Time{}, r.respond(now, out, &r.response)
}

// Abandon implements network.Reply. The coordinator sends the rest again.
func (r *markersReply) Abandon() { r.settle(r.arrived, true) }
