package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/group"
	"klamm/internal/wire"
)

// LeaveGroup removes a member without waiting for its session to end. From v3
// it takes many, which is how an operator removes static members.
var leaveGroupAPI = api{
	key: kmsg.LeaveGroup, max: 5,
	shape: wire.MustShape("str str@0-2 [ str str str@5+ ]@3+"),
	serve: answering(leaveGroup),
}

func leaveGroup(c call, request *kmsg.LeaveGroupRequest, response *kmsg.LeaveGroupResponse) {
	if request.Version < 3 {
		request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: request.MemberID}}
	}
	err := c.withMembership(request.Group, func(p *group.Partition) {
		for _, m := range request.Members {
			err := p.Leave(c.arrived, callerOf(request.Group, m.MemberID, m.InstanceID, int32(group.NoGeneration)))
			response.Members = append(response.Members,
				kmsg.LeaveGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: code(err)})
		}
	})
	if response.ErrorCode = code(err); err == nil && request.Version < 3 {
		response.ErrorCode = response.Members[0].ErrorCode
	}
}
