package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/group"
	"klamm/internal/wire"
	"klamm/kafka"
)

// OffsetDelete removes a group's offsets in topics that it no longer reads (KIP-496).
var offsetDeleteAPI = api{
	key: kmsg.OffsetDelete, max: 0,
	shape: wire.MustShape("str [ str [ i32 ] ]"),
	serve: deferring(offsetDelete),
}

func offsetDelete(c call, request *kmsg.OffsetDeleteRequest, response *kmsg.OffsetDeleteResponse, finish func()) {
	var partitions []kafka.TopicPartition
	for _, topic := range request.Topics {
		results := kmsg.OffsetDeleteResponseTopic{Topic: topic.Topic}
		for _, asked := range topic.Partitions {
			tp := topicPartition(topic.Topic, asked.Partition)
			err := c.checkPartition(tp)
			if err == nil {
				partitions = append(partitions, tp)
			}
			results.Partitions = append(results.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: asked.Partition, ErrorCode: code(err)})
		}
		response.Topics = append(response.Topics, results)
	}
	answer := func(inUse map[string]bool, err error) {
		defer finish()
		if response.ErrorCode = code(err); err != nil {
			response.Topics = nil
		}
		for _, topic := range response.Topics {
			for i := range topic.Partitions {
				if result := &topic.Partitions[i]; inUse[topic.Topic] && result.ErrorCode == 0 {
					result.ErrorCode = code(kafka.GroupSubscribedToTopic)
				}
			}
		}
	}
	var err error = kafka.InvalidGroupID
	if request.Group != "" {
		err = c.withGroup(kmsg.ACLOperationDelete, request.Group, func(p *group.Partition) {
			p.DeleteOffsets(c.arrived, group.ID(request.Group), partitions, answer)
		})
	}
	if err != nil {
		answer(nil, err)
	}
}
