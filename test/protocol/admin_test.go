package protocol_test

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/test/harness"
)

func topicRequests(r recording) {
	for version := range int16(8) {
		name := fmt.Sprint("made-", version)
		r.ask("new", version, createTopic(name, 1, "retention.ms", "1234567"))
		r.ask("exists", version, createTopic(name, 1))
	}
	create := func(label string, change func(*kmsg.CreateTopicsRequest, *kmsg.CreateTopicsRequestTopic)) {
		request := createTopic(label, 1)
		change(request, &request.Topics[0])
		r.ask(label, 7, request)
	}
	type (
		request = *kmsg.CreateTopicsRequest
		topic   = *kmsg.CreateTopicsRequestTopic
	)
	assign := func(t topic, partition int32, replicas ...int32) {
		t.NumPartitions, t.ReplicationFactor = -1, -1
		t.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Partition: partition, Replicas: replicas}}
	}
	create("defaults", func(_ request, t topic) { t.NumPartitions, t.ReplicationFactor = -1, -1 })
	create("validated", func(q request, _ topic) { q.ValidateOnly = true })
	create("no-partitions", func(_ request, t topic) { t.NumPartitions = 0 })
	create("too-many-replicas", func(_ request, t topic) { t.ReplicationFactor = 2 })
	create("assigned", func(_ request, t topic) { assign(t, 0, 0) })
	create("assigned-with-a-gap", func(_ request, t topic) { assign(t, 1, 0) })
	create("assigned-to-a-stranger", func(q request, t topic) { assign(t, 0, 9); q.TimeoutMillis = 100 })
	create("assigned-to-nobody", func(q request, t topic) { assign(t, 0); q.TimeoutMillis = 100 })
	create("assigned-to-a-negative-id", func(q request, t topic) { assign(t, 0, -1); q.TimeoutMillis = 100 })
	create("assigned-twice", func(_ request, t topic) { assign(t, 0, 0, 0) })
	create("assigned-and-counted", func(_ request, t topic) { assign(t, 0, 0); t.NumPartitions = 1 })
	create("named-twice", func(q request, t topic) { q.Topics = append(q.Topics, *t) })
	create("null-setting", func(_ request, t topic) { t.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms"}} })
	r.ask("bad name", 7, createTopic("a/b", 1))
	r.ask("bad setting", 7, createTopic("bad", 1, "retention.ms", "soon"))
	r.ask("unknown setting", 7, createTopic("bad", 1, "colour", "red"))
	r.newTopic("with.dot", 1)
	r.ask("collides", 7, createTopic("with_dot", 1))

	grow := func(name string, count int32) *kmsg.CreatePartitionsRequest {
		return &kmsg.CreatePartitionsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: count}}}
	}
	for version := range int16(4) {
		r.ask("grow", version, grow("made-7", int32(2+version)))
	}
	r.ask("shrink", 3, grow("made-7", 1))
	r.ask("unknown", 3, grow("absent", 2))
	misplaced := grow("made-7", 6)
	misplaced.Topics[0].Assignment = []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: []int32{9}}}
	r.ask("unknown broker", 3, misplaced)

	remove := func(name *string, id [16]byte) *kmsg.DeleteTopicsRequest {
		request := &kmsg.DeleteTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: name, TopicID: id}}}
		if name != nil {
			request.TopicNames = []string{*name}
		}
		return request
	}
	for version := range int16(7) {
		r.ask("by name", version, remove(new(fmt.Sprint("made-", version)), [16]byte{}))
	}
	r.askAll("unknown", 0, 6, remove(new("absent"), [16]byte{}))
	r.ask("by id", 6, remove(nil, r.newTopic("by-id", 1).id))
	r.ask("unknown id", 6, remove(nil, [16]byte{7}))
}

func metadataRequests(r recording) {
	topic := r.newTopic("described", 2)
	about := func(name *string, id [16]byte) *kmsg.MetadataRequest {
		return &kmsg.MetadataRequest{
			Topics:                             []kmsg.MetadataRequestTopic{{Topic: name, TopicID: id}},
			IncludeClusterAuthorizedOperations: true, IncludeTopicAuthorizedOperations: true,
		}
	}
	r.askAll("known", 0, 12, about(&topic.name, [16]byte{}))
	r.askAll("unknown", 4, 12, about(new("absent"), [16]byte{}))
	r.askAll("no topics", 1, 12, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
	r.ask("by id", 12, about(nil, topic.id))
	r.ask("by id, too early", 11, about(&topic.name, topic.id))
	r.ask("unknown id", 12, about(nil, [16]byte{7}))
	r.ask("created by asking", 3, about(new("automatic"), [16]byte{}))
	r.ask("bad name", 3, about(new("a/b"), [16]byte{}))

	r.askAll("brokers", 0, 1, &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true})
	r.ask("controllers", 1, &kmsg.DescribeClusterRequest{EndpointType: 2})
	r.ask("bad software name", 3, &kmsg.ApiVersionsRequest{ClientSoftwareName: "no spaces", ClientSoftwareVersion: "1"})
	harness.Eventually(r.t, "the broker has producer ids", func() error {
		return kerr.ErrorForCode(r.do(0, kmsg.NewPtrInitProducerIDRequest()).(*kmsg.InitProducerIDResponse).ErrorCode)
	})
	r.askAll("idempotent", 0, 5, kmsg.NewPtrInitProducerIDRequest())
	r.ask("half an identity", 5, &kmsg.InitProducerIDRequest{ProducerID: 3, ProducerEpoch: -1})
}

func configRequests(r recording) {
	r.newTopic("tuned", 1, "retention.ms", "1234567")
	const topic, broker = kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker
	describe := func(kind kmsg.ConfigResourceType, name string, settings ...string) *kmsg.DescribeConfigsRequest {
		return &kmsg.DescribeConfigsRequest{IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kind, ResourceName: name, ConfigNames: settings},
		}}
	}
	change := func(kind kmsg.ConfigResourceType, name string, op kmsg.IncrementalAlterConfigOp, setting, value string) kmsg.Request {
		return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kind, ResourceName: name,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: setting, Op: op, Value: &value}},
		}}}
	}
	r.askAll("a topic", 0, 4, describe(topic, "tuned"))
	r.askAll("a broker", 0, 4, describe(broker, "0", "num.partitions", "inter.broker.protocol.version", "log.retention.hours"))
	r.ask("the defaults", 4, describe(broker, ""))
	r.ask("another broker", 4, describe(broker, "9"))
	r.ask("unknown topic", 4, describe(topic, "absent"))

	r.askAll("set", 0, 1, change(topic, "tuned", kmsg.IncrementalAlterConfigOpSet, "segment.ms", "7654321"))
	r.ask("append", 1, change(topic, "tuned", kmsg.IncrementalAlterConfigOpAppend, "cleanup.policy", "compact"))
	r.ask("append to a number", 1, change(topic, "tuned", kmsg.IncrementalAlterConfigOpAppend, "segment.ms", "1"))
	r.ask("bad value", 1, change(topic, "tuned", kmsg.IncrementalAlterConfigOpSet, "segment.ms", "soon"))
	r.ask("unknown topic", 1, change(topic, "absent", kmsg.IncrementalAlterConfigOpSet, "segment.ms", "7654321"))
	r.ask("changed", 4, describe(topic, "tuned", "segment.ms", "cleanup.policy", "retention.ms"))
	r.askAll("replace", 0, 2, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: topic, ResourceName: "tuned", Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "segment.ms", Value: new("99999")}},
	}}})
	r.ask("replaced", 4, describe(topic, "tuned", "segment.ms", "cleanup.policy", "retention.ms"))
}

// brokerRequests are all refused, since a real one would upset the cluster.
func brokerRequests(r recording) {
	const stale = -1 // A controller epoch below any.
	r.askAll("old controller", 0, 7, &kmsg.LeaderAndISRRequest{ControllerEpoch: stale, BrokerEpoch: -1})
	r.askAll("old controller", 0, 4, &kmsg.StopReplicaRequest{ControllerEpoch: stale, BrokerEpoch: -1})
	r.askAll("old controller", 0, 8, &kmsg.UpdateMetadataRequest{ControllerEpoch: stale, BrokerEpoch: -1})
	r.askAll("old registration", 2, 7, &kmsg.LeaderAndISRRequest{ControllerEpoch: 1, BrokerEpoch: 1})
	r.askAll("old registration", 1, 4, &kmsg.StopReplicaRequest{ControllerEpoch: 1, BrokerEpoch: 1})
	r.askAll("old registration", 5, 8, &kmsg.UpdateMetadataRequest{ControllerEpoch: 1, BrokerEpoch: 1})
	r.askAll("old registration", 2, 3, &kmsg.ControlledShutdownRequest{BrokerEpoch: 1})
	r.askAll("unknown broker", 0, 3, &kmsg.ControlledShutdownRequest{BrokerID: 9, BrokerEpoch: -1})
	r.askAll("old registration", 0, 3, &kmsg.AlterPartitionRequest{BrokerEpoch: 1})
	r.ask("old registration", 0, &kmsg.AllocateProducerIDsRequest{BrokerEpoch: 1})
	r.ask("unknown broker", 0, &kmsg.AllocateProducerIDsRequest{BrokerID: 9})

	r.newTopic("led", 1)
	r.askAll("not needed", 0, 2, &kmsg.ElectLeadersRequest{TimeoutMillis: 60_000, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: "led", Partitions: []int32{0}}}})
	r.ask("none", 0, &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: 60_000})
	for _, replicas := range [][]int32{nil, {9}, {0, 0}, {0}} {
		r.ask(fmt.Sprint("move to ", replicas), 0, &kmsg.AlterPartitionAssignmentsRequest{
			TimeoutMillis: 60_000,
			Topics:        []kmsg.AlterPartitionAssignmentsRequestTopic{{Topic: "led", Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: replicas}}}},
		})
	}
}
