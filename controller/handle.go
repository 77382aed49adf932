package controller

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// Handle answers AlterPartition, ControlledShutdown, AllocateProducerIds,
// ElectLeaders, AlterPartitionReassignments and ListPartitionReassignments.
// Any other request is a bug in the caller.
func (m *Machine) Handle(now time.Time, req kmsg.Request) kmsg.Response {
	// A request may be about a change that the watches have only just marked.
	if m.Step(now); m.term == nil || !m.term.settled {
		return notController(req)
	}
	defer m.marks.wake() // The timers may have changed.
	var resp kmsg.Response
	switch req := req.(type) {
	case *kmsg.AlterPartitionRequest:
		resp = m.alterPartition(now, req)
	case *kmsg.ControlledShutdownRequest:
		resp = m.controlledShutdown(now, req)
	case *kmsg.AllocateProducerIDsRequest:
		resp = m.allocateProducerIDs(now, req)
	case *kmsg.ElectLeadersRequest:
		resp = m.electLeaders(now, req)
	case *kmsg.AlterPartitionAssignmentsRequest:
		resp = m.alterReassignments(now, req)
	case *kmsg.ListPartitionReassignmentsRequest:
		resp = m.listReassignments(req)
	default:
		return notController(req)
	}
	resp.SetVersion(req.GetVersion())
	return resp
}

// notController is the answer that makes the sender look for the controller
// and try again. It is also given when the outcome of a request is unknown.
func notController(req kmsg.Request) kmsg.Response {
	const code = int16(kafka.NotController)
	resp := req.ResponseKind()
	switch resp := resp.(type) {
	case *kmsg.AlterPartitionResponse:
		resp.ErrorCode = code
	case *kmsg.ControlledShutdownResponse:
		resp.ErrorCode = int16(kafka.StaleControllerEpoch) // Kafka's word for it here.
	case *kmsg.AllocateProducerIDsResponse:
		resp.ErrorCode = code
	case *kmsg.ElectLeadersResponse:
		refuseElections(req, resp)
	case *kmsg.AlterPartitionAssignmentsResponse:
		resp.ErrorCode, resp.ErrorMessage = outcome(errNotController)
	case *kmsg.ListPartitionReassignmentsResponse:
		resp.ErrorCode, resp.ErrorMessage = outcome(errNotController)
	default:
		panic(fmt.Sprintf("controller: %s is not a request for the controller", kmsg.NameForKey(req.Key())))
	}
	return resp
}

var errNotController = kafka.Errorf(kafka.NotController, "this broker is not the controller")

// maxErrorMessage keeps a message that quotes a request within a string of the protocol.
const maxErrorMessage = 1000

// outcome gives an error as responses carry it.
func outcome(err error) (code int16, message *string) {
	if err == nil {
		return 0, nil
	}
	return int16(kafka.CodeOf(err)), new(fmt.Sprintf("%.*s", maxErrorMessage, err))
}
