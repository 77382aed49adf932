package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wire"
	"klamm/kafka"
)

// CreatePartitions grows topics to a new count of partitions, and answers once
// the new ones have leaders.
var createPartitionsAPI = api{
	key: kmsg.CreatePartitions, max: 3,
	shape: wire.MustShape("[ str i32 [ i32s ] ] i32 bool"),
	serve: answering(createPartitions),
}

func createPartitions(c call, request *kmsg.CreatePartitionsRequest, response *kmsg.CreatePartitionsResponse) {
	ctx, cancel := c.forZooKeeper()
	defer cancel()
	before := c.Cluster.Current()
	twice := repeated(request.Topics, func(topic kmsg.CreatePartitionsRequestTopic) string { return topic.Topic })
	for _, topic := range request.Topics {
		err := c.checkTopicChange(c.needOnTopic(kmsg.ACLOperationAlter, topic.Topic), twice[topic.Topic])
		if err == nil {
			added := max(0, int(topic.Count)-c.partitionCount(topic.Topic))
			err = c.mutate(3, request.ValidateOnly, func() (int, error) {
				return added, c.Admin.AddPartitions(ctx, topic.Topic, topic.Count, assignmentOf(topic), request.ValidateOnly)
			})
		}
		response.Topics = append(response.Topics,
			kmsg.CreatePartitionsResponseTopic{Topic: topic.Topic, ErrorCode: code(err), ErrorMessage: message(err)})
	}
	for i, topic := range request.Topics {
		if answer := &response.Topics[i]; answer.ErrorCode == 0 && !request.ValidateOnly {
			firstNew := 0
			if old := before.Topic(topic.Topic); old != nil {
				firstNew = min(len(old.Partitions), int(topic.Count))
			}
			answer.ErrorCode = code(c.awaitLeaders(request.TimeoutMillis, topic.Topic, firstNew, int(topic.Count)))
		}
	}
}

// assignmentOf returns nil if the broker is to place the new partitions.
func assignmentOf(topic kmsg.CreatePartitionsRequestTopic) [][]kafka.BrokerID {
	if topic.Assignment == nil {
		return nil
	}
	assignment := [][]kafka.BrokerID{} // An empty one is a mistake, and not a wish for the default.
	for _, partition := range topic.Assignment {
		assignment = append(assignment, kafka.BrokerIDs(partition.Replicas))
	}
	return assignment
}
