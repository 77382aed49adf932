package node

import (
	"bytes"
	"reflect"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/fuzztest"
	"klamm/internal/record/recordtest"
	"klamm/kafka"
)

// name is that of the topic, the group and the transactional id that exist.
const name = "t"

// FuzzRequests sends a frame, of any key and version, to a broker that has a
// topic, a group and an open transaction. It must be refused or get an answer
// that a client can read, and the broker must live on.
func FuzzRequests(f *testing.F) {
	settings := loneSettings(f)
	lifelike := lifelikeFrames(f)
	for _, frame := range lifelike {
		f.Add(frame)
	}
	versions := startLone(f, settings).askItself(kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse)
	for _, served := range versions.ApiKeys {
		for version := served.MinVersion; version <= served.MaxVersion; version++ {
			f.Add(filled(f, kmsg.Key(served.ApiKey), version, uint8(version%2)))
		}
	}
	// Starting a broker costs a hundred requests, so one that is as it was stays.
	var unchanged *lone
	f.Fuzz(func(t *testing.T, frame []byte) {
		l := unchanged
		if unchanged = nil; l == nil {
			l = startLone(t, settings)
			l.populate()
		}
		l.t = t
		fuzztest.LimitAllocation(t, 1<<30)
		before, response := l.now, l.send(bytes.Clone(frame))
		if l.refused || l.now.Equal(before) && response != nil && onlyAsks.MatchString(kmsg.NameForKey(response.Key())) {
			unchanged = l
			return
		}
		l.pass(time.Second)
		l.send(bytes.Clone(frame))
		l.send(bytes.Clone(lifelike[0]))
		l.pass(time.Hour)
		require.NotNil(t, l.askItself(kmsg.NewPtrMetadataRequest()))
	})
}

var onlyAsks = regexp.MustCompile(`^(Describe|List|ApiVersions|OffsetFetch|OffsetForLeaderEpoch|SASL)`)

func filled(t testing.TB, key kmsg.Key, version int16, number uint8) []byte {
	request := key.Request()
	fuzztest.Fill(reflect.ValueOf(request).Elem(), name, number)
	request.SetVersion(version)
	return frameOf(t, request)
}

func produce(version int16, id *string, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: version, TransactionID: id, Acks: -1, TimeoutMillis: 1000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: name, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}},
	}}
}

func join() *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: 5, Group: name, InstanceID: new(name), SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 1000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: name, Metadata: (&kmsg.ConsumerMemberMetadata{Topics: []string{name}}).AppendTo(nil)}},
	}
}

var someRecords = []recordtest.Record{{Time: 1, Key: "k", Value: "v"}}

// populate returns the id of the group's member.
func (l *lone) populate() (member string) {
	ask := func(request kmsg.Request) kmsg.Response { return l.send(frameOf(l.t, request)) }
	for _, topic := range []string{name, kafka.OffsetsTopic, kafka.TransactionsTopic} {
		require.NoError(l.t, l.Admin.AutoCreate(l.t.Context(), topic))
	}
	l.pass(0)
	ask(&kmsg.InitProducerIDRequest{TransactionalID: new(name), TransactionTimeoutMillis: 60_000})
	ask(&kmsg.AddPartitionsToTxnRequest{TransactionalID: name, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: name, Partitions: []int32{0}}}})
	batch := recordtest.Batch{Records: someRecords, Producer: &recordtest.Producer{Transactional: true}}
	require.Zero(l.t, ask(produce(7, new(name), batch.Bytes())).(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode)
	joined := ask(join()).(*kmsg.JoinGroupResponse)
	require.Zero(l.t, joined.ErrorCode)
	return joined.MemberID
}

// lifelikeFrames get further than filled ones, into what needs the right words.
func lifelikeFrames(t testing.TB) (frames [][]byte) {
	member := startLone(t, loneSettings(t)).populate()
	change := func(kind kmsg.ConfigResourceType, resource, setting, value string) kmsg.Request {
		return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kind, ResourceName: resource, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: setting, Value: &value}},
		}}}
	}
	offsets := []kmsg.OffsetCommitRequestTopic{{Topic: name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 1}}}}
	for _, request := range []kmsg.Request{
		produce(9, nil, recordtest.Batch{Records: someRecords}.Bytes()),
		produce(2, nil, recordtest.Messages(1, 1, 0, someRecords...)),
		join(),
		&kmsg.SyncGroupRequest{Version: 3, Group: name, Generation: 1, MemberID: member, GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: member}}},
		&kmsg.OffsetCommitRequest{Version: 8, Group: "other", Generation: -1, Topics: offsets},
		&kmsg.FetchRequest{Version: 11, ReplicaID: -1, MaxBytes: 1000, Topics: []kmsg.FetchRequestTopic{
			{Topic: name, Partitions: []kmsg.FetchRequestTopicPartition{{PartitionMaxBytes: 1000}}},
		}},
		&kmsg.CreateTopicsRequest{Version: 5, Topics: []kmsg.CreateTopicsRequestTopic{{
			Topic: "new", NumPartitions: 2, ReplicationFactor: 1, Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "segment.bytes", Value: new("100")}},
		}}},
		&kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: 2}}},
		&kmsg.DeleteTopicsRequest{TopicNames: []string{name}},
		change(kmsg.ConfigResourceTypeTopic, name, "cleanup.policy", "compact"),
		change(kmsg.ConfigResourceTypeBroker, "0", "log.retention.ms", "1"),
		change(kmsg.ConfigResourceTypeBrokerLogger, "0", "replica", "DEBUG"),
		&kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{
			{Dir: "/b", Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: name, Partitions: []int32{0}}}},
		}},
		&kmsg.CreateACLsRequest{Version: 1, Creations: []kmsg.CreateACLsRequestCreation{{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:ANONYMOUS", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		}}},
		&kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id", Name: new(name)}},
			Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1}},
		}}},
		&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			{Name: name, Mechanism: 1, Iterations: 4096, Salt: []byte(name), SaltedPassword: make([]byte, 32)},
		}},
	} {
		frames = append(frames, frameOf(t, request))
	}
	return frames
}
