package api

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
	"klamm/internal/wire"
)

// The controller answers the requests in this file itself, since each is one of
// its events. A broker that is not the controller says so.

// ControlledShutdown asks for a broker's leaderships to be moved before it stops.
var controlledShutdownAPI = api{
	key: kmsg.ControlledShutdown, max: 3,
	shape: wire.MustShape("i32 i64@2+"),
	serve: toController(kmsg.ACLOperationClusterAction, func(r *kmsg.ControlledShutdownResponse) *int16 { return &r.ErrorCode }),
}

// AlterPartition is a leader's proposal of a new ISR (KIP-497).
var alterPartitionAPI = api{
	key: kmsg.AlterPartition, max: 3,
	shape: wire.MustShape("i32 i64 [ str@0-1 uuid@2+ [ i32 i32 i32s@0-2 [ i32 i64 ]@3+ i8@1+ i32 ] ]"),
	serve: toController(kmsg.ACLOperationClusterAction, func(r *kmsg.AlterPartitionResponse) *int16 { return &r.ErrorCode }),
}

// AllocateProducerIds gets a broker its next block of producer ids.
var allocateProducerIDsAPI = api{
	key: kmsg.AllocateProducerIDs, max: 0,
	shape: wire.MustShape("i32 i64"),
	serve: toController(kmsg.ACLOperationClusterAction, func(r *kmsg.AllocateProducerIDsResponse) *int16 { return &r.ErrorCode }),
}

// ElectLeaders holds preferred elections and, from v1, unclean ones (KIP-460).
var electLeadersAPI = api{
	key: kmsg.ElectLeaders, max: 2,
	shape: wire.MustShape("i8@1+ [ str i32s ] i32"),
	serve: toController(kmsg.ACLOperationAlter, func(r *kmsg.ElectLeadersResponse) *int16 { return &r.ErrorCode }),
}

// AlterPartitionReassignments starts, replaces and cancels moves (KIP-455).
var alterPartitionReassignmentsAPI = api{
	key: kmsg.AlterPartitionAssignments, max: 0,
	shape: wire.MustShape("i32 [ str [ i32 i32s ] ]"),
	serve: toController(kmsg.ACLOperationAlter, func(r *kmsg.AlterPartitionAssignmentsResponse) *int16 { return &r.ErrorCode }),
}

// ListPartitionReassignments lists the moves that are running.
var listPartitionReassignmentsAPI = api{
	key: kmsg.ListPartitionReassignments, max: 0,
	shape: wire.MustShape("i32 [ str i32s ]"),
	serve: toController(kmsg.ACLOperationDescribe, func(r *kmsg.ListPartitionReassignmentsResponse) *int16 { return &r.ErrorCode }),
}

// toController hands a request over if the client may do operation on the
// cluster. errorCode finds the place for a refusal.
func toController[Response kmsg.Response](operation kmsg.ACLOperation, errorCode func(Response) *int16) func(call, []byte) (network.Reply, error) {
	return decoding(func(c call, request kmsg.Request) (network.Reply, error) {
		if err := c.needOnCluster(operation); err != nil {
			refusal := request.ResponseKind()
			*errorCode(refusal.(Response)) = code(err)
			if election, ok := request.(*kmsg.ElectLeadersRequest); ok {
				refuseEachPartition(election, refusal.(*kmsg.ElectLeadersResponse))
			}
			return readyReply{c, refusal}, nil
		}
		defer c.idle(time.Now())
		response, err := c.Controller.Handle(c.ctx, request)
		return readyReply{c, response}, err
	})
}

// refuseEachPartition repeats the error where v0, which has no other place for it, looks.
func refuseEachPartition(request *kmsg.ElectLeadersRequest, response *kmsg.ElectLeadersResponse) {
	for _, topic := range request.Topics {
		answer := kmsg.ElectLeadersResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: partition, ErrorCode: response.ErrorCode})
		}
		response.Topics = append(response.Topics, answer)
	}
}
