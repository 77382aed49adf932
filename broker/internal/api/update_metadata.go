package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/group"
	"klamm/broker/internal/network"
	"klamm/broker/internal/replica"
	"klamm/internal/wire"
)

// UpdateMetadata is how the controller tells every broker what to tell clients.
var updateMetadataAPI = api{
	key: kmsg.UpdateMetadata, max: 8,
	shape: wire.MustShape(`i32 bool@8+ i32 i64@5+
		[ str i32 i32 i32 i32 i32s i32 i32s i32s@4+ ]@0-4
		[ str uuid@7+ [ i32 i32 i32 i32 i32s i32 i32s i32s ] ]@5+
		[ i32 str@0 i32@0 [ i32 str str@3+ i16 ]@1+ str@2+ ]`),
	serve: decoding(updateMetadata),
}

func updateMetadata(c call, request *kmsg.UpdateMetadataRequest) (_ network.Reply, err error) {
	response := request.ResponseKind().(*kmsg.UpdateMetadataResponse)
	var deleted map[string]bool
	response.ErrorCode, err = c.fromController(request.ControllerEpoch, request.BrokerEpoch, request.IsKRaftController,
		func(replica.Orders) { deleted = c.Cluster.Update(request) })
	if len(deleted) > 0 {
		// A partition that is still loading keeps such offsets until they expire.
		_ = c.Groups.Each(c.arrived, func(p *group.Partition) { p.ForgetTopics(c.arrived, deleted) })
	}
	return readyReply{c, response}, err
}
