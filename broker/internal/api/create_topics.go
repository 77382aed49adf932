package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/admin"
	"klamm/internal/wire"
	"klamm/kafka"
)

// CreateTopics writes the topics' znodes, and answers once the controller has
// given every partition a leader. A count of -1 means the broker's default.
var createTopicsAPI = api{
	key: kmsg.CreateTopics, max: 7,
	shape: wire.MustShape("[ str i32 i16 [ i32 i32s ] [ str str ] ] i32 bool@1+"),
	serve: answering(createTopics),
}

func createTopics(c call, request *kmsg.CreateTopicsRequest, response *kmsg.CreateTopicsResponse) {
	ctx, cancel := c.forZooKeeper()
	defer cancel()
	twice := repeated(request.Topics, func(topic kmsg.CreateTopicsRequestTopic) string { return topic.Topic })
	for _, topic := range request.Topics {
		answer := kmsg.NewCreateTopicsResponseTopic()
		answer.Topic, answer.Configs = topic.Topic, []kmsg.CreateTopicsResponseTopicConfig{}
		err := c.checkTopicChange(c.needToCreate(topic.Topic), twice[topic.Topic])
		if err == nil {
			err = c.mutate(6, request.ValidateOnly, func() (int, error) {
				err := createTopic(ctx, c, topic, request.ValidateOnly, &answer)
				return int(answer.NumPartitions), err
			})
		}
		answer.ErrorCode, answer.ErrorMessage = code(err), message(err)
		response.Topics = append(response.Topics, answer)
	}
	// All are written before any is waited for, so the controller takes them together.
	for i := range response.Topics {
		if answer := &response.Topics[i]; answer.ErrorCode == 0 && !request.ValidateOnly {
			if answer.ErrorCode = code(c.awaitLeaders(request.TimeoutMillis, answer.Topic, 0, int(answer.NumPartitions))); answer.ErrorCode != 0 {
				answer.NumPartitions, answer.ReplicationFactor, answer.Configs = -1, -1, answer.Configs[:0]
			}
		}
	}
}

func createTopic(ctx context.Context, c call, topic kmsg.CreateTopicsRequestTopic, validateOnly bool, answer *kmsg.CreateTopicsResponseTopic) error {
	wanted, err := newTopicOf(topic)
	if err != nil {
		return err
	}
	created, err := c.Admin.CreateTopic(ctx, wanted, validateOnly)
	if err != nil {
		return err
	}
	answer.TopicID = created.ID
	answer.NumPartitions, answer.ReplicationFactor = int32(len(created.Replicas)), int16(len(created.Replicas[0]))
	if !c.mayOnTopic(kmsg.ACLOperationDescribeConfigs, topic.Topic) {
		if c.header.Flexible {
			answer.ConfigErrorCode = code(kafka.TopicAuthorizationFailed)
		}
		return nil
	}
	for _, entry := range c.Config().DescribeTopic(wanted.Configs) {
		answer.Configs = append(answer.Configs, kmsg.CreateTopicsResponseTopicConfig{
			Name: entry.Name, Value: entry.Value, ReadOnly: entry.ReadOnly, Source: int8(entry.Source), IsSensitive: entry.Sensitive,
		})
	}
	return nil
}

func newTopicOf(topic kmsg.CreateTopicsRequestTopic) (admin.NewTopic, error) {
	wanted := admin.NewTopic{
		Name: topic.Topic, Partitions: topic.NumPartitions, ReplicationFactor: topic.ReplicationFactor,
		Configs: map[string]string{},
	}
	if topic.Topic == "__cluster_metadata" {
		return wanted, kafka.Errorf(kafka.InvalidRequest, "KRaft keeps its own log under the name %s", topic.Topic)
	}
	for _, setting := range topic.Configs {
		if setting.Value == nil {
			return wanted, kafka.Errorf(kafka.InvalidConfig, "the setting %s has a null value", setting.Name)
		}
		wanted.Configs[setting.Name] = *setting.Value
	}
	if len(topic.ReplicaAssignment) == 0 {
		return wanted, nil
	}
	if topic.NumPartitions != admin.BrokerDefault || topic.ReplicationFactor != admin.BrokerDefault {
		return wanted, kafka.Errorf(kafka.InvalidRequest, "give either a replica assignment, or a partition count and replication factor, not both")
	}
	wanted.Assignment = map[kafka.PartitionID][]kafka.BrokerID{}
	for _, assigned := range topic.ReplicaAssignment {
		wanted.Assignment[kafka.PartitionID(assigned.Partition)] = kafka.BrokerIDs(assigned.Replicas)
	}
	return wanted, nil
}
