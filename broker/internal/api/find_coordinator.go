package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/coordinator"
	"klamm/broker/internal/metadata"
	"klamm/internal/wire"
	"klamm/kafka"
)

// FindCoordinator names the broker that coordinates a group or a transactional
// id. The first call creates the internal topic. v4 takes many keys at once.
var findCoordinatorAPI = api{
	key: kmsg.FindCoordinator, max: 6,
	shape: wire.MustShape("str@0-3 i8@1+ strs@4+"),
	serve: answering(findCoordinator),
}

// coordinatorKinds gives what each type of key is, and where its state is kept.
var coordinatorKinds = map[int8]struct {
	resource kmsg.ACLResourceType
	denial   kafka.ErrorCode
	topic    string
}{
	0: {kmsg.ACLResourceTypeGroup, kafka.GroupAuthorizationFailed, kafka.OffsetsTopic},
	1: {kmsg.ACLResourceTypeTransactionalId, kafka.TransactionalIDAuthorizationFailed, kafka.TransactionsTopic},
}

func findCoordinator(c call, request *kmsg.FindCoordinatorRequest, response *kmsg.FindCoordinatorResponse) {
	keys := request.CoordinatorKeys
	if request.Version < 4 {
		keys = []string{request.CoordinatorKey}
	}
	for _, key := range keys {
		found := kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: int32(kafka.NoBroker), Port: -1}
		id, endpoint, err := c.coordinatorOf(request.CoordinatorType, key)
		if found.ErrorCode, found.ErrorMessage = code(err), message(err); err == nil {
			found.NodeID, found.Host, found.Port = int32(id), endpoint.Host, endpoint.Port
		}
		// The version decides which of the two forms goes out.
		response.Coordinators = append(response.Coordinators, found)
		response.ErrorCode, response.ErrorMessage = found.ErrorCode, found.ErrorMessage
		response.NodeID, response.Host, response.Port = found.NodeID, found.Host, found.Port
	}
}

func (c call) coordinatorOf(keyType int8, key string) (kafka.BrokerID, kafka.Endpoint, error) {
	kind, known := coordinatorKinds[keyType]
	if !known {
		return 0, kafka.Endpoint{}, kafka.Errorf(kafka.InvalidRequest, "there are no coordinators of type %d", keyType)
	}
	if !c.Gate.allows(&c.client, kmsg.ACLOperationDescribe, Resource{Type: kind.resource, Name: key}) {
		return 0, kafka.Endpoint{}, kind.denial
	}
	cluster := c.knownCluster()
	if cluster.Topic(kind.topic) == nil {
		ctx, cancel := c.forAutoCreation()
		defer cancel()
		if err := c.Admin.AutoCreate(ctx, kind.topic); err != nil {
			return 0, kafka.Endpoint{}, kafka.Errorf(kafka.CoordinatorNotAvailable, "%s", err.Error())
		}
		// Waiting a moment here saves the client a round of backing off.
		cluster = c.Cluster.Await(ctx, func(now *metadata.Cluster) bool { return now.Topic(kind.topic) != nil })
	}
	if tp, exists := coordinator.Locate(cluster, kind.topic, key); exists {
		leader := cluster.Topic(tp.Topic).Partitions[tp.Partition].Leader
		if endpoint, err := cluster.Endpoint(leader, c.client.Listener); err == nil {
			return leader, endpoint, nil
		}
	}
	return 0, kafka.Endpoint{}, kafka.CoordinatorNotAvailable
}
