package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/metadata"
	"klamm/internal/wire"
	"klamm/kafka"
)

// DeleteTopics marks topics for the controller to delete, and answers once they
// have left the metadata. From v6 a topic can be named by its id.
var deleteTopicsAPI = api{
	key: kmsg.DeleteTopics, max: 6,
	shape: wire.MustShape("strs@0-5 [ str uuid ]@6+ i32"),
	serve: answering(deleteTopics),
}

func deleteTopics(c call, request *kmsg.DeleteTopicsRequest, response *kmsg.DeleteTopicsResponse) {
	ctx, cancel := c.forZooKeeper()
	defer cancel()
	topics := request.Topics
	for _, name := range request.TopicNames {
		topics = append(topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	for _, topic := range topics {
		answer := kmsg.DeleteTopicsResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		err := deleteTopic(ctx, c, &answer)
		answer.ErrorCode, answer.ErrorMessage = code(err), message(err)
		response.Topics = append(response.Topics, answer)
	}
	for i := range response.Topics {
		if answer := &response.Topics[i]; answer.ErrorCode == 0 {
			answer.ErrorCode = code(c.awaitMetadata(request.TimeoutMillis, func(cluster *metadata.Cluster) bool {
				return cluster.Topic(*answer.Topic) == nil
			}))
		}
	}
}

// deleteTopic fills in the name of a topic that was given by id.
func deleteTopic(ctx context.Context, c call, topic *kmsg.DeleteTopicsResponseTopic) error {
	id := kafka.TopicID(topic.TopicID)
	switch {
	case !c.Controller.Active():
		return kafka.NotController
	case !c.Config().DeleteTopicEnable && c.header.Version < 3:
		return kafka.InvalidRequest
	case !c.Config().DeleteTopicEnable:
		return kafka.Errorf(kafka.TopicDeletionDisabled, "delete.topic.enable is false on the controller")
	case topic.Topic != nil && !id.IsZero():
		return kafka.Errorf(kafka.InvalidRequest, "give a topic's name or its id, not both")
	case topic.Topic == nil:
		known := c.Cluster.Current().TopicByID(id)
		if known == nil {
			return kafka.UnknownTopicID
		}
		if err := c.needOnTopic(kmsg.ACLOperationDescribe, known.Name); err != nil {
			return err
		}
		topic.Topic = &known.Name
	}
	if err := c.needOnTopic(kmsg.ACLOperationDelete, *topic.Topic); err != nil {
		return err
	}
	partitions := c.partitionCount(*topic.Topic)
	return c.mutate(5, false, func() (int, error) { return partitions, c.Admin.DeleteTopic(ctx, *topic.Topic) })
}
