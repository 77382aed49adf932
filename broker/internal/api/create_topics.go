package api

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/admin"
	"klamm/broker/internal/metadata"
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

// zooKeeperWait bounds a request's wait for ZooKeeper. It is apart from the
// request's own timeout, which may be zero to mean "start it and do not wait".
const zooKeeperWait = 30 * time.Second

func (c call) forZooKeeper() (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.ctx, zooKeeperWait)
}

// checkTopicChange holds the checks that come before any change to a topic.
func (c call) checkTopicChange(authorized error, namedTwice bool) error {
	switch {
	case !c.Controller.Active():
		return kafka.NotController
	case namedTwice:
		return kafka.Errorf(kafka.InvalidRequest, "the request names this topic more than once")
	}
	return authorized
}

// awaitMetadata waits for this broker to hear of a change that it has written.
func (c call) awaitMetadata(timeoutMillis int32, shows func(*metadata.Cluster) bool) error {
	ctx, cancel := c.within(timeoutMillis)
	defer cancel()
	defer c.idle(time.Now())
	if !shows(c.Cluster.Await(ctx, shows)) {
		return kafka.RequestTimedOut
	}
	return nil
}

// awaitLeaders waits until a topic has count partitions, and those from first
// on have leaders.
func (c call) awaitLeaders(timeoutMillis int32, name string, first, count int) error {
	return c.awaitMetadata(timeoutMillis, func(cluster *metadata.Cluster) bool {
		topic := cluster.Topic(name)
		return topic != nil && len(topic.Partitions) >= count &&
			!slices.ContainsFunc(topic.Partitions[first:count], func(p metadata.Partition) bool { return p.Leader < 0 })
	})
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
