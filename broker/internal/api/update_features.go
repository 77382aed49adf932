package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wire"
	"klamm/kafka"
)

// UpdateFeatures sets the level of features (KIP-584). All of Kafka's need KRaft,
// so on ZooKeeper the answer is a reason for each, which kafka-features.sh prints.
var updateFeaturesAPI = api{
	key: kmsg.UpdateFeatures, max: 1,
	shape: wire.MustShape("i32 [ str i16 bool@0 i8@1+ ] bool@1+"),
	serve: answering(updateFeatures),
}

func updateFeatures(c call, request *kmsg.UpdateFeaturesRequest, response *kmsg.UpdateFeaturesResponse) {
	err := c.needOnCluster(kmsg.ACLOperationAlter)
	if err == nil && !c.Controller.Active() {
		err = kafka.NotController
	}
	if response.ErrorCode = code(err); err != nil {
		return
	}
	refusal := kafka.Errorf(kafka.InvalidRequest, "a cluster on ZooKeeper has no features; its level is inter.broker.protocol.version")
	for _, update := range request.FeatureUpdates {
		response.Results = append(response.Results,
			kmsg.UpdateFeaturesResponseResult{Feature: update.Feature, ErrorCode: code(refusal), ErrorMessage: message(refusal)})
	}
}
