package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/replica"
	"klamm/kafka"
)

// This file holds what LeaderAndIsr, UpdateMetadata and StopReplica share.

// fromController runs apply if the request is a current controller's. It returns
// the request's top-level error code, or a reason to hang up.
func (c call) fromController(controllerEpoch int32, brokerEpoch int64, isKRaft bool, apply func(replica.Orders)) (int16, error) {
	if err := c.needOnCluster(kmsg.ACLOperationClusterAction); err != nil {
		return code(err), nil
	}
	if isKRaft {
		return code(kafka.StaleControllerEpoch), nil // Klamm takes no part in a migration.
	}
	sender := replica.Sender{
		ControllerEpoch: kafka.ControllerEpoch(controllerEpoch), BrokerEpoch: kafka.BrokerEpoch(brokerEpoch),
		ClientID: c.client.ID, Connection: c.connection,
	}
	err := c.Replicas.Control(sender, apply)
	if errors.Is(err, replica.ErrOlderConnection) {
		return 0, err
	}
	return code(err), nil
}
