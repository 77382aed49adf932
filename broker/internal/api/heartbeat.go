package api

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/group"
	"klamm/internal/wire"
	"klamm/kafka"
)

// Heartbeat keeps a member in its group, and tells it when to join again.
var heartbeatAPI = api{
	key: kmsg.Heartbeat, max: 4,
	shape: wire.MustShape("str i32 str str@3+"),
	serve: answering(heartbeat),
}

func heartbeat(c call, request *kmsg.HeartbeatRequest, response *kmsg.HeartbeatResponse) {
	var outcome error
	err := c.withMembership(request.Group, func(p *group.Partition) {
		outcome = p.Heartbeat(c.arrived, callerOf(request.Group, request.MemberID, request.InstanceID, request.Generation))
	})
	// While the group loads, the member is most likely still in it.
	if !errors.Is(err, kafka.CoordinatorLoadInProgress) {
		response.ErrorCode = code(cmp.Or(err, outcome))
	}
}
