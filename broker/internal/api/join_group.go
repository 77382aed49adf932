package api

import (
	"bytes"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/group"
	"klamm/internal/wire"
)

// JoinGroup waits until the group's next generation is formed. v4 has a new
// member fetch its id first, and v5 brings static members.
var joinGroupAPI = api{
	key: kmsg.JoinGroup, max: 9,
	shape: wire.MustShape("str i32 i32@1+ str str@5+ str [ str bytes ] str@8+"),
	serve: deferring(joinGroup),
}

func joinGroup(c call, request *kmsg.JoinGroupRequest, response *kmsg.JoinGroupResponse, finish func()) {
	if request.Version == 0 {
		request.RebalanceTimeoutMillis = request.SessionTimeoutMillis
	}
	join := group.Join{
		Caller: callerOf(request.Group, request.MemberID, request.InstanceID, int32(group.NoGeneration)),
		Profile: group.Profile{
			ClientID:         c.client.ID,
			ClientHost:       "/" + c.client.Address.Addr().String(), // As Java prints an address.
			SessionTimeout:   time.Duration(request.SessionTimeoutMillis) * time.Millisecond,
			RebalanceTimeout: time.Duration(request.RebalanceTimeoutMillis) * time.Millisecond,
		},
		ProtocolType:      request.ProtocolType,
		NeedsInvitation:   request.Version >= 4,
		CanSkipAssignment: request.Version >= 9,
	}
	for _, protocol := range request.Protocols {
		join.Protocols = append(join.Protocols, group.Protocol{Name: protocol.Name, Metadata: bytes.Clone(protocol.Metadata)})
	}
	answer := func(joined group.Joined) {
		fillJoinResponse(response, joined)
		finish()
	}
	if err := c.withMembership(request.Group, func(p *group.Partition) { p.Join(c.arrived, join, answer) }); err != nil {
		answer(group.Joined{Err: err, Member: join.Member, Generation: group.NoGeneration})
	}
}

func fillJoinResponse(response *kmsg.JoinGroupResponse, joined group.Joined) {
	response.ErrorCode, response.Generation = code(joined.Err), int32(joined.Generation)
	response.MemberID, response.LeaderID = string(joined.Member), string(joined.Leader)
	response.SkipAssignment = joined.SkipAssignment
	response.ProtocolType, response.Protocol = wire.Nullable(joined.ProtocolType), &joined.Protocol
	if (joined.Err != nil || joined.Protocol == "") && response.Version >= 7 {
		response.Protocol = nil
	}
	for _, m := range joined.Members {
		response.Members = append(response.Members,
			kmsg.JoinGroupResponseMember{MemberID: string(m.ID), InstanceID: m.Instance.OnWire(), ProtocolMetadata: m.Metadata})
	}
}
