package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wire"
	"klamm/kafka"
)

// InitProducerId gives an idempotent producer the id under which partitions
// remember its sequence numbers. Without a transactional id, any broker may
// answer, and each call gets a new id at epoch 0.
var initProducerIDAPI = api{
	key: kmsg.InitProducerID, max: 5,
	shape: wire.MustShape("str i32 i64@3+ i16@3+"),
	serve: answering(initProducerID),
}

func initProducerID(c call, request *kmsg.InitProducerIDRequest, response *kmsg.InitProducerIDResponse) {
	id, err := newProducerID(c, request)
	if err != nil {
		response.ErrorCode, response.ProducerEpoch = code(err), -1
		return
	}
	response.ProducerID = int64(id)
}

func newProducerID(c call, request *kmsg.InitProducerIDRequest) (kafka.ProducerID, error) {
	halfAnIdentity := (request.ProducerID == -1) != (request.ProducerEpoch == -1)
	switch {
	case !c.mayOnCluster(kmsg.ACLOperationIdempotentWrite):
		return kafka.NoProducerID, kafka.ClusterAuthorizationFailed
	case halfAnIdentity || (request.TransactionalID != nil && *request.TransactionalID == ""):
		return kafka.NoProducerID, kafka.InvalidRequest
	case request.TransactionalID != nil:
		return kafka.NoProducerID, kafka.CoordinatorNotAvailable
	}
	id, err := c.ProducerIDs.Next(c.ctx)
	if err != nil {
		return kafka.NoProducerID, kafka.CoordinatorLoadInProgress // Clients retry on this one.
	}
	return id, nil
}
