package api

import (
	"bytes"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/group"
	"klamm/internal/wire"
	"klamm/kafka"
)

// SyncGroup brings the leader's assignment, and gives each member its part.
var syncGroupAPI = api{
	key: kmsg.SyncGroup, max: 5,
	shape: wire.MustShape("str i32 str str@3+ str@5+ str@5+ [ str bytes ]"),
	serve: deferring(syncGroup),
}

func syncGroup(c call, request *kmsg.SyncGroupRequest, response *kmsg.SyncGroupResponse, finish func()) {
	sync := group.Sync{
		Caller:       callerOf(request.Group, request.MemberID, request.InstanceID, request.Generation),
		ProtocolType: wire.Text(request.ProtocolType), Protocol: wire.Text(request.Protocol),
		Assignments: map[group.MemberID][]byte{},
	}
	for _, assigned := range request.GroupAssignment {
		sync.Assignments[group.MemberID(assigned.MemberID)] = bytes.Clone(assigned.MemberAssignment)
	}
	answer := func(synced group.Synced) {
		response.ErrorCode, response.MemberAssignment = code(synced.Err), synced.Assignment
		response.ProtocolType, response.Protocol = wire.Nullable(synced.ProtocolType), wire.Nullable(synced.Protocol)
		finish()
	}
	var err error = kafka.InconsistentGroupProtocol
	if request.Version < 5 || (request.ProtocolType != nil && request.Protocol != nil) {
		err = c.withMembership(request.Group, func(p *group.Partition) { p.Sync(c.arrived, sync, answer) })
	}
	if errors.Is(err, kafka.CoordinatorLoadInProgress) {
		err = kafka.RebalanceInProgress // The generation that it asks about was never stored.
	}
	if err != nil {
		answer(group.Synced{Err: err})
	}
}
