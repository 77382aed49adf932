package api

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/auth"
	"klamm/broker/internal/metadata"
	"klamm/internal/wire"
	"klamm/kafka"
)

// Metadata tells a client the brokers, and which leads each partition. Asking
// about a topic may create it. From v12 topics can be asked for by id.
var metadataAPI = api{
	key: kmsg.Metadata, max: 12,
	shape: wire.MustShape("[ uuid@10+ str ] bool@4+ bool@8-10 bool@8+"),
	serve: answering(describeTopics),
}

// metadataCall answers from one moment of the cluster.
type metadataCall struct {
	call
	cluster *metadata.Cluster
	request *kmsg.MetadataRequest
}

func describeTopics(c call, request *kmsg.MetadataRequest, response *kmsg.MetadataResponse) {
	m := metadataCall{c, c.knownCluster(), request}
	response.ClusterID, response.ControllerID = &c.ClusterID, int32(m.cluster.Controller)
	for _, broker := range m.cluster.Brokers {
		if endpoint, listens := broker.Endpoint(c.client.Listener); listens {
			response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{
				NodeID: int32(broker.ID), Host: endpoint.Host, Port: endpoint.Port, Rack: wire.Nullable(broker.Rack),
			})
		}
	}
	if request.IncludeClusterAuthorizedOperations {
		response.AuthorizedOperations = c.authorizedOperations(auth.Cluster)
	}

	// v0 cannot say null, so there an empty list means every topic.
	if request.Topics == nil || (request.Version == 0 && len(request.Topics) == 0) {
		for _, name := range m.cluster.TopicNames() {
			if c.mayOnTopic(kmsg.ACLOperationDescribe, name) {
				response.Topics = append(response.Topics, m.describe(m.cluster.Topic(name)))
			}
		}
		return
	}
	answered := map[topicKey]bool{}
	for _, asked := range request.Topics {
		if key := topicKeyOf(asked.Topic, asked.TopicID); !answered[key] {
			answered[key] = true
			response.Topics = append(response.Topics, m.lookUp(key))
		}
	}
}

// topicKey is a topic as a request named it: by id, or else by name.
type topicKey struct {
	name string
	id   kafka.TopicID
}

func topicKeyOf(name *string, id kafka.TopicID) topicKey {
	if name == nil || !id.IsZero() {
		return topicKey{id: id}
	}
	return topicKey{name: *name}
}

func (m metadataCall) lookUp(key topicKey) kmsg.MetadataResponseTopic {
	byID := !key.id.IsZero()
	topic := m.cluster.Topic(key.name)
	if byID {
		topic = m.cluster.TopicByID(key.id)
	}
	var err error
	switch {
	case byID && m.request.Version < 12:
		err = kafka.InvalidRequest
	case byID && topic == nil:
		err = kafka.UnknownTopicID
	case topic == nil:
		err = m.autoCreate(key.name)
	default:
		if err = m.needOnTopic(kmsg.ACLOperationDescribe, topic.Name); err == nil {
			return m.describe(topic)
		}
	}
	answer := kmsg.NewMetadataResponseTopic()
	answer.TopicID, answer.ErrorCode, answer.IsInternal = key.id, code(err), kafka.IsInternalTopic(key.name)
	if !byID || m.request.Version < 12 {
		answer.Topic = &key.name
	}
	if !byID && !errors.Is(err, kafka.TopicAuthorizationFailed) {
		m.addAuthorizedOperations(&answer)
	}
	return answer
}

// autoCreate returns what to say about a topic that this broker does not know.
func (m metadataCall) autoCreate(name string) error {
	if err := m.needOnTopic(kmsg.ACLOperationDescribe, name); err != nil {
		return err
	}
	if err := kafka.CheckTopicName(name); err != nil {
		return err
	}
	if !m.request.AllowAutoTopicCreation || !m.Config().AutoCreateTopics {
		return kafka.UnknownTopicOrPartition
	}
	if err := m.needToCreate(name); err != nil {
		return err
	}
	ctx, cancel := m.forAutoCreation()
	defer cancel()
	return cmp.Or(m.Admin.AutoCreate(ctx, name), error(kafka.LeaderNotAvailable))
}

func (m metadataCall) describe(topic *metadata.Topic) kmsg.MetadataResponseTopic {
	answer := kmsg.NewMetadataResponseTopic()
	answer.Topic, answer.TopicID, answer.IsInternal = &topic.Name, topic.ID, kafka.IsInternalTopic(topic.Name)
	m.addAuthorizedOperations(&answer)
	answer.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(topic.Partitions))
	for i, partition := range topic.Partitions {
		answer.Partitions[i] = m.describePartition(partition)
	}
	return answer
}

func (m metadataCall) addAuthorizedOperations(answer *kmsg.MetadataResponseTopic) {
	if m.request.IncludeTopicAuthorizedOperations {
		answer.AuthorizedOperations = m.authorizedOperations(topicResource(*answer.Topic))
	}
}

func (m metadataCall) describePartition(partition metadata.Partition) kmsg.MetadataResponseTopicPartition {
	answer := kmsg.MetadataResponseTopicPartition{
		Partition:       int32(partition.ID),
		Leader:          int32(partition.Leader),
		LeaderEpoch:     int32(partition.LeaderEpoch),
		Replicas:        kafka.Int32s(partition.Replicas),
		ISR:             kafka.Int32s(partition.ISR),
		OfflineReplicas: kafka.Int32s(partition.OfflineReplicas),
	}
	if m.request.Version == 0 {
		// The oldest clients look up every replica in the list of brokers.
		dead := func(id int32) bool { return !m.cluster.IsLive(kafka.BrokerID(id)) }
		answer.Replicas, answer.ISR = slices.DeleteFunc(answer.Replicas, dead), slices.DeleteFunc(answer.ISR, dead)
		if len(answer.Replicas) < len(partition.Replicas) {
			answer.ErrorCode = code(kafka.ReplicaNotAvailable)
		}
	}
	if _, err := m.cluster.Endpoint(partition.Leader, m.client.Listener); err != nil {
		answer.Leader, answer.ErrorCode = int32(kafka.NoBroker), code(kafka.LeaderNotAvailable)
		if errors.Is(err, kafka.ListenerNotFound) && m.request.Version >= 6 {
			answer.ErrorCode = code(err)
		}
	}
	return answer
}
