package protocol_test

import (
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// These stand for things that each cluster makes for itself: see fixture.
const (
	aTopic       = "$topic"       // It has one partition, with three records.
	aBusyTopic   = "$busyTopic"   // The same, with aTransaction open in it.
	aGroup       = "$group"       // It is stable in generation 1, and has committed.
	aMember      = "$member"      // The only one of aGroup.
	aTransaction = "$transaction" // It is open, and includes aTopic and aGroup.
	aDir         = "$dir"
	unheardOf    = "$unheardOf" // A name that no request has used.

	aProducer    int64 = math.MinInt64 + 1 // That of aTransaction.
	aBrokerEpoch int64 = math.MinInt64 + 2
)

var aTopicID = [16]byte{'$'}

// choices are the values of a field. The first is the sound one. For a list of
// strings or numbers they are those of its one element, and nil stands for null.
type choices []any

// values gives the choices by the name of a field. Any other keeps its default.
var values = map[string]choices{
	"Topic":         {aTopic, unheardOf, "", "a/b"},
	"TopicID":       {aTopicID, [16]byte{7}, [16]byte{}},
	"Partition":     {0, 9, -1},
	"Partitions":    {0, 9, -1},
	"TimeoutMillis": {60_000},

	"Group":      {aGroup, unheardOf, ""},
	"Groups":     {aGroup, unheardOf, ""},
	"MemberID":   {aMember, "", "stranger"},
	"InstanceID": {nil, "instance"},
	"Generation": {1, -1, 0, 7},
	"Reason":     {nil, "because"},
	"Offset":     {1, -1, -5, 99},
	"Metadata":   {"note", nil, strings.Repeat("x", 5000)},

	"TransactionalID": {aTransaction, unheardOf, ""},
	"ProducerID":      {aProducer, -1, 999_999},
	"ProducerEpoch":   {0, 1, -1},

	"CurrentLeaderEpoch": {0, -1, 1, -2},
	"LeaderEpoch":        {0, -1, 1},
	"IsolationLevel":     {0, 1, 2},
	"ReplicaID":          {-1, -2, 9},
	"BrokerID":           {0, 9, -1},
	"BrokerEpoch":        {aBrokerEpoch, -1, 1, int64(math.MaxInt64)},
	"ControllerEpoch":    {1, 0},
	"Replicas":           {0, 9, -1},

	"PrincipalType": {"User", "Group"},
	"PrincipalName": {"alice"},
	"HMAC":          {"secret", ""},
}

// subject is what is particular to the requests of one key.
type subject struct {
	key kmsg.Key
	// values go before the common ones. A name may be qualified, as "Topics.Topic".
	values map[string]choices
	// spends is true if a request can leave aTopic unfit for the next.
	spends bool
	// refusal is the error, if any, that an unsecured Kafka has for the sound request.
	refusal int16
	// refusalAt is the same for single versions.
	refusalAt map[int16]int16
}

var (
	resourceValues = map[string]choices{
		"ResourceType": {2, 4, 8, 16, 32, 0, 99},
		"ResourceName": {aTopic, unheardOf, "", "a/b"},
		"ConfigNames":  {"retention.ms", "colour"},
		"Name":         {"retention.ms", "cleanup.policy", "colour", ""},
		"Value":        {"1234567890", nil, "", "soon", "-2"},
		"Op":           {0, 1, 2, 3, 9},
	}
	aclValues = map[string]choices{
		"ResourceType":        {2, 3, 4, 5, 6, 7, 1, 0},
		"ResourceName":        {"guarded", "*", "", nil},
		"ResourcePatternType": {3, 4, 2, 1, 0},
		"Principal":           {"User:alice", "alice", "", nil},
		"Host":                {"*", "192.0.2.1", nil},
		"Operation":           {3, 2, 1, 0, 99},
		"PermissionType":      {3, 2, 1, 0},
	}
	quotaEntities = choices{"user", "client-id", "ip", "colour", ""}
)

// listings are the requests that can list all there is. They go first, while the
// clusters are still exactly alike.
var listings = []subject{
	{key: kmsg.ApiVersions, values: map[string]choices{"ClientSoftwareName": {"test", "", "-"}, "ClientSoftwareVersion": {"1.0", "1 0"}}},
	{key: kmsg.DescribeCluster, values: map[string]choices{"EndpointType": {1, 2, 0, 9}}},
	{key: kmsg.DescribeLogDirs},
	{key: kmsg.Metadata, values: map[string]choices{"TopicID": {[16]byte{}, aTopicID, [16]byte{7}}, "Topic": {aTopic, unheardOf, "", "a/b", nil}}},
	{key: kmsg.DescribeGroups},
	{key: kmsg.ListGroups, values: map[string]choices{"StatesFilter": {"Stable", "STABLE", "Empty", "odd"}, "TypesFilter": {"classic", "Classic", "consumer", "odd"}}},
	{key: kmsg.DescribeTransactions, values: map[string]choices{"TransactionalIDs": values["TransactionalID"]}},
	{key: kmsg.ListTransactions, values: map[string]choices{
		"StateFilters": {"Ongoing", "Empty", "ongoing"}, "ProducerIDFilters": values["ProducerID"], "DurationFilterMillis": {-1, 86_400_000},
	}},
	{key: kmsg.DescribeProducers, spends: true, values: map[string]choices{"Topic": {aBusyTopic, aTopic, unheardOf, "a/b"}}},
	{key: kmsg.DescribeConfigs, values: resourceValues},
	{key: kmsg.ListPartitionReassignments},
}

// others are the rest of what Klamm advertises. The last leave the broker confused.
var others = []subject{
	{key: kmsg.Produce, values: map[string]choices{
		"TransactionID": {nil, unheardOf}, "Acks": {-1, 1, 2}, "Topic": {aTopic, unheardOf, "", "__consumer_offsets"},
		"Records": {batch(nil, "a"), nil, "", "garbage", strings.Repeat("garbage", 20), oldMessage("a")},
	}},
	{key: kmsg.Fetch, values: map[string]choices{
		"FetchOffset": {0, 3, 4, -1}, "MaxBytes": {1 << 20, 0, -1}, "PartitionMaxBytes": {1 << 20, 0, -1}, "MinBytes": {0, -1, 1 << 20},
		"MaxWaitMillis": {0, -1}, "LastFetchedEpoch": {-1, 0, 5}, "SessionID": {0, 7}, "SessionEpoch": {-1, 0, 1, -5},
		"ID": {-1, -2, 9}, "Rack": {"", "west"}, "ClusterID": {nil, "other"}, "LogStartOffset": {-1, 2},
	}},
	{key: kmsg.ListOffsets, values: map[string]choices{"Timestamp": {-1, -2, -3, -4, -5, -6, 0, int64(math.MaxInt64)}, "MaxNumOffsets": {5, 1, 0, -1}}},
	{key: kmsg.OffsetForLeaderEpoch},
	{key: kmsg.DeleteRecords, spends: true},
	{key: kmsg.AlterReplicaLogDirs, values: map[string]choices{"Dir": {aDir, "/absent", "relative", ""}}},

	{key: kmsg.FindCoordinator, values: map[string]choices{"CoordinatorKey": {"a", ""}, "CoordinatorKeys": {"a", ""}, "CoordinatorType": {0, 1, 2, 9}}},
	// A stranger who joins a group in use must wait. twoMembers has that case.
	{key: kmsg.JoinGroup, refusalAt: map[int16]int16{4: kerr.MemberIDRequired.Code}, values: map[string]choices{
		"Group": {unheardOf, ""}, "MemberID": {"", "stranger"}, "InstanceID": {"instance", nil, "", "a/b"},
		"SessionTimeoutMillis": {1_000_000, 1, -1, math.MaxInt32}, "RebalanceTimeoutMillis": {1_000_000},
		"ProtocolType": {"consumer", "connect", ""}, "Name": {"range", ""}, "Metadata": {(&member{}).join().Protocols[0].Metadata, "opaque", ""},
	}},
	{key: kmsg.SyncGroup, values: map[string]choices{"ProtocolType": {"consumer", nil, "connect"}, "Protocol": {"range", nil, "sticky"}, "MemberAssignment": {"new"}}},
	{key: kmsg.Heartbeat},
	{key: kmsg.LeaveGroup},
	{key: kmsg.OffsetCommit, values: map[string]choices{"RetentionTimeMillis": {-1, 86_400_000}, "Timestamp": {-1, someTime}}},
	// Version 0 looks in ZooKeeper, where aGroup has not committed. commitRequests has that case.
	{key: kmsg.OffsetFetch, refusalAt: map[int16]int16{0: kerr.UnknownTopicOrPartition.Code}, values: map[string]choices{"MemberID": {nil, "stranger"}, "MemberEpoch": {-1, 7}}},
	{key: kmsg.OffsetDelete},
	{key: kmsg.DeleteGroups, refusal: kerr.NonEmptyGroup.Code},

	{key: kmsg.InitProducerID, values: map[string]choices{
		"TransactionalID": {unheardOf, nil, "", aTransaction}, "TransactionTimeoutMillis": {60_000, 0, -1, math.MaxInt32},
		"ProducerID": {-1, 999_999}, "ProducerEpoch": {-1, 0},
	}},
	{key: kmsg.AddPartitionsToTxn},
	{key: kmsg.AddOffsetsToTxn},
	{key: kmsg.TxnOffsetCommit},
	{key: kmsg.EndTxn},
	{key: kmsg.WriteTxnMarkers, values: map[string]choices{"CoordinatorEpoch": {0, -1, 5}}},

	{key: kmsg.CreateTopics, values: map[string]choices{
		"Topic":         {unheardOf, aTopic, "", "a/b", ".", strings.Repeat("x", 250), "__consumer_offsets", "__cluster_metadata"},
		"Replicas":      {0},
		"NumPartitions": {-1, 1, 0, -2}, "ReplicationFactor": {-1, 1, 0, 2}, "Name": resourceValues["Name"], "Value": resourceValues["Value"],
	}},
	{key: kmsg.CreatePartitions, spends: true, values: map[string]choices{"Count": {2, 1, 3, 0, -1}}},
	{key: kmsg.DeleteTopics, spends: true, values: map[string]choices{
		"TopicNames": values["Topic"], "Topic": {aTopic, unheardOf, "", nil}, "TopicID": {[16]byte{}, aTopicID},
	}},
	{key: kmsg.AlterConfigs, values: resourceValues},
	{key: kmsg.IncrementalAlterConfigs, values: resourceValues},
	{key: kmsg.ElectLeaders, refusal: kerr.ElectionNotNeeded.Code, values: map[string]choices{"ElectionType": {0, 1, 9}}},
	{key: kmsg.AlterPartitionAssignments},
	{key: kmsg.UpdateFeatures, refusal: kerr.InvalidRequest.Code, values: map[string]choices{
		"Feature": {"metadata.version", "colour", ""}, "MaxVersionLevel": {1, 0, -1}, "UpgradeType": {1, 2, 3, 0, 9},
	}},

	{key: kmsg.SASLHandshake, refusal: kerr.IllegalSaslState.Code, values: map[string]choices{"Mechanism": {"PLAIN", ""}}},
	{key: kmsg.SASLAuthenticate, refusal: kerr.IllegalSaslState.Code, values: map[string]choices{"SASLAuthBytes": {"\x00alice\x00secret", ""}}},
	{key: kmsg.CreateDelegationToken, refusal: kerr.DelegationTokenRequestNotAllowed.Code, values: map[string]choices{
		"OwnerPrincipalType": {"User", nil}, "OwnerPrincipalName": {"alice", nil}, "MaxLifetimeMillis": {-1, 60_000},
	}},
	{key: kmsg.RenewDelegationToken, refusal: kerr.DelegationTokenRequestNotAllowed.Code},
	{key: kmsg.ExpireDelegationToken, refusal: kerr.DelegationTokenRequestNotAllowed.Code},
	{key: kmsg.DescribeDelegationToken, refusal: kerr.DelegationTokenRequestNotAllowed.Code},
	{key: kmsg.AlterUserSCRAMCredentials, values: map[string]choices{
		"Name": {"alice", "", "a/b c"}, "Deletions": {}, "Mechanism": {1, 2, 0, 9}, "Iterations": {4096, 4095, 16385, -1},
		"Salt": {"salt", ""}, "SaltedPassword": {strings.Repeat("p", 32), ""},
	}},
	{key: kmsg.DescribeUserSCRAMCredentials, values: map[string]choices{"Name": {"alice", unheardOf, ""}}},
	{key: kmsg.AlterClientQuotas, values: map[string]choices{
		"Type": quotaEntities, "Name": {"alice", "", "a/b c", nil}, "Value": {1e9, 1e9 + 0.5, 0, -1},
		"Key": {"producer_byte_rate", "request_percentage", "controller_mutation_rate", "connection_creation_rate", "colour", ""},
	}},
	{key: kmsg.DescribeClientQuotas, values: map[string]choices{"EntityType": quotaEntities, "MatchType": {0, 1, 2, 9}, "Match": {"alice", unheardOf, "", nil}}},
	{key: kmsg.CreateACLs, refusal: kerr.SecurityDisabled.Code, values: aclValues},
	{key: kmsg.DescribeACLs, refusal: kerr.SecurityDisabled.Code, values: aclValues},
	{key: kmsg.DeleteACLs, refusal: kerr.SecurityDisabled.Code, values: aclValues},

	{key: kmsg.AllocateProducerIDs},
	{key: kmsg.AlterPartition, spends: true, values: map[string]choices{
		"NewISR": {0, 9}, "PartitionEpoch": {0, 1, -1}, "LeaderRecoveryState": {0, 1},
	}},
	{key: kmsg.LeaderAndISR, spends: true, values: map[string]choices{
		"Topic": {aTopic}, "Partition": {0}, "LeaderEpoch": {1, 0, -1}, "ISR": {0}, "Replicas": {0, 9},
		"AddingReplicas": {}, "RemovingReplicas": {}, "Host": {"127.0.0.1"}, "LiveLeaders.BrokerID": {0},
	}},
	{key: kmsg.StopReplica, spends: true, values: map[string]choices{"LeaderEpoch": {1, 0, -1, -2}}},
	{key: kmsg.ControlledShutdown},
	{key: kmsg.UpdateMetadata, values: map[string]choices{
		"Topic": {unheardOf}, "TopicID": {[16]byte{7}}, "Partition": {0}, "Replicas": {0}, "OfflineReplicas": {}, "LiveBrokers": {},
	}},
}
