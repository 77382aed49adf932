package access_test

import (
	"encoding/json"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The resources that the rows name. All of them exist.
const (
	theTopic       = "ledger"
	theGroup       = "auditors"
	theTransaction = "transfers"
	theOwner       = "tokenholder" // Of a delegation token.
)

// row is a request, and the rights that together let it through.
type row struct {
	key kmsg.Key
	// needs is a list of TYPE:OPERATION. With "or" between, any one is enough.
	needs string
	// given is a right that all of the row's users have.
	given string
	// fields are the request's, in JSON over kmsg's defaults. $topic is a topic's name.
	fields string
	// from and before narrow the versions that the row holds for, unless they are zero.
	from, before int16
	// lists is set for a request that is not refused, but leaves this name out.
	lists string
}

const (
	ofGroup       = `"Group":"` + theGroup + `"`
	ofTransaction = `"TransactionalID":"` + theTransaction + `","ProducerID":999999`
	partitionList = `"Topics":[{"Topic":"$topic","Partitions":[0]}]`
	partitionRows = `"Topics":[{"Topic":"$topic","Partitions":[{"Partition":0,"CurrentLeaderEpoch":-1,"LeaderEpoch":0,"Timestamp":-1}]}]`
	topicConfigs  = `"ValidateOnly":true,"Resources":[{"ResourceType":"TOPIC","ResourceName":"$topic"}]`
	brokerConfigs = `"ValidateOnly":true,"Resources":[{"ResourceType":"BROKER","ResourceName":"0"}]`
	oldController = `"ControllerEpoch":0,"BrokerEpoch":-1`
	anyACL        = `"ResourceType":"TOPIC","ResourceName":"nothing","ResourcePatternType":"LITERAL","Principal":"User:nobody","Host":"*","Operation":"READ","PermissionType":"ALLOW"`
)

// table has a row for each API, and more where the rights depend on the request.
// Requests that pass are harmless: they only validate, or fail for another reason.
var table = []row{
	{key: kmsg.Produce, needs: "Topic:Write", from: 3},
	{key: kmsg.Produce, needs: "Topic:Write TransactionalId:Write", from: 3, fields: `"TransactionID":"` + theTransaction + `"`},
	{key: kmsg.Fetch, needs: "Topic:Read"},
	{key: kmsg.Fetch, needs: "Cluster:ClusterAction", before: 15, fields: `"ReplicaID":7`},
	{key: kmsg.Fetch, needs: "Cluster:ClusterAction", from: 15, fields: `"ReplicaState":{"ID":7}`},
	{key: kmsg.ListOffsets, needs: "Topic:Describe", fields: partitionRows},
	{key: kmsg.Metadata, needs: "Topic:Describe", from: 4, fields: `"Topics":[{"Topic":"$topic"}],"IncludeTopicAuthorizedOperations":true`},
	{key: kmsg.Metadata, needs: "Topic:Describe", lists: theTopic, fields: `"IncludeClusterAuthorizedOperations":true`},
	{key: kmsg.Metadata, needs: "Topic:Describe", before: 4, fields: `"Topics":[{"Topic":"$topic"}]`},
	{key: kmsg.Metadata, given: "Topic:Describe", needs: "Cluster:Create or Topic:Create", fields: `"Topics":[{"Topic":"absent"}],"AllowAutoTopicCreation":true`},
	{key: kmsg.LeaderAndISR, needs: "Cluster:ClusterAction", fields: oldController},
	{key: kmsg.StopReplica, needs: "Cluster:ClusterAction", fields: oldController},
	{key: kmsg.UpdateMetadata, needs: "Cluster:ClusterAction", fields: oldController},
	{key: kmsg.ControlledShutdown, needs: "Cluster:ClusterAction", fields: `"BrokerID":7`},
	{key: kmsg.OffsetCommit, needs: "Group:Read Topic:Read", fields: ofGroup + "," + partitionRows},
	{key: kmsg.OffsetFetch, needs: "Group:Describe Topic:Describe", fields: ofGroup + "," + partitionList + `,"Groups":[{` + ofGroup + "," + partitionList + "}]"},
	{key: kmsg.OffsetFetch, needs: "Group:Describe Topic:Describe", from: 2, lists: theTopic, fields: ofGroup + `,"Groups":[{` + ofGroup + "}]"},
	{key: kmsg.FindCoordinator, needs: "Group:Describe", fields: `"CoordinatorKey":"auditors","CoordinatorKeys":["auditors"]`},
	{key: kmsg.FindCoordinator, needs: "TransactionalId:Describe", from: 1, fields: `"CoordinatorType":1,"CoordinatorKey":"transfers","CoordinatorKeys":["transfers"]`},
	{key: kmsg.JoinGroup, needs: "Group:Read", fields: ofGroup + `,"SessionTimeoutMillis":1`},
	{key: kmsg.Heartbeat, needs: "Group:Read", fields: ofGroup},
	{key: kmsg.LeaveGroup, needs: "Group:Read", fields: ofGroup + `,"MemberID":"m","Members":[{"MemberID":"m"}]`},
	{key: kmsg.SyncGroup, needs: "Group:Read", fields: ofGroup + `,"ProtocolType":"consumer","Protocol":"range"`},
	{key: kmsg.DescribeGroups, needs: "Group:Describe", fields: `"Groups":["auditors"],"IncludeAuthorizedOperations":true`},
	{key: kmsg.ListGroups, needs: "Cluster:Describe or Group:Describe", lists: theGroup},
	{key: kmsg.SASLHandshake, fields: `"Mechanism":"PLAIN"`},
	{key: kmsg.ApiVersions, fields: `"ClientSoftwareName":"test","ClientSoftwareVersion":"1"`},
	{key: kmsg.CreateTopics, needs: "Cluster:Create or Topic:Create", fields: `"Topics":[{"Topic":"$topic","NumPartitions":1,"ReplicationFactor":9}]`},
	{key: kmsg.DeleteTopics, needs: "Topic:Delete", fields: `"TopicNames":["absent"],"Topics":[{"Topic":"absent"}]`},
	{key: kmsg.DeleteRecords, needs: "Topic:Delete", fields: partitionRows},
	{key: kmsg.InitProducerID, needs: "Cluster:IdempotentWrite or Topic:Write"},
	{key: kmsg.InitProducerID, needs: "TransactionalId:Write", fields: `"TransactionalID":"transfers","TransactionTimeoutMillis":2000000000`},
	{key: kmsg.OffsetForLeaderEpoch, needs: "Cluster:ClusterAction or Topic:Describe", fields: partitionRows},
	{key: kmsg.AddPartitionsToTxn, needs: "TransactionalId:Write Topic:Write", before: 4, fields: ofTransaction + "," + partitionList},
	{key: kmsg.AddPartitionsToTxn, needs: "Cluster:ClusterAction", from: 4, fields: `"Transactions":[{"VerifyOnly":true,` + ofTransaction + "," + partitionList + "}]"},
	{key: kmsg.AddOffsetsToTxn, needs: "TransactionalId:Write Group:Read", fields: ofTransaction + "," + ofGroup},
	{key: kmsg.EndTxn, needs: "TransactionalId:Write", fields: ofTransaction},
	{key: kmsg.WriteTxnMarkers, needs: "Cluster:ClusterAction or Cluster:Alter", fields: `"Markers":[{"Topics":[{"Topic":"absent","Partitions":[0]}]}]`},
	{key: kmsg.TxnOffsetCommit, needs: "TransactionalId:Write Group:Read Topic:Read", fields: ofTransaction + "," + ofGroup + "," + partitionRows},
	{key: kmsg.DescribeACLs, needs: "Cluster:Describe", fields: anyACL},
	{key: kmsg.CreateACLs, needs: "Cluster:Alter", fields: `"Creations":[{` + anyACL + "}]"},
	{key: kmsg.DeleteACLs, needs: "Cluster:Alter", fields: `"Filters":[{` + anyACL + "}]"},
	{key: kmsg.DescribeConfigs, needs: "Topic:DescribeConfigs", fields: topicConfigs},
	{key: kmsg.DescribeConfigs, needs: "Cluster:DescribeConfigs", fields: brokerConfigs},
	{key: kmsg.DescribeConfigs, needs: "Cluster:DescribeConfigs", fields: strings.Replace(brokerConfigs, "BROKER", "BROKER_LOGGER", 1)},
	{key: kmsg.AlterConfigs, needs: "Topic:AlterConfigs", fields: topicConfigs},
	{key: kmsg.AlterConfigs, needs: "Cluster:AlterConfigs", fields: brokerConfigs},
	{key: kmsg.AlterReplicaLogDirs, needs: "Cluster:Alter", fields: `"Dirs":[{"Dir":"/absent",` + partitionList + "}]"},
	{key: kmsg.DescribeLogDirs, needs: "Cluster:Describe", lists: theTopic},
	{key: kmsg.SASLAuthenticate},
	{key: kmsg.CreatePartitions, needs: "Topic:Alter", fields: `"ValidateOnly":true,"Topics":[{"Topic":"$topic","Count":2}]`},
	{key: kmsg.CreateDelegationToken},
	{key: kmsg.CreateDelegationToken, needs: "User:CreateTokens", from: 3, fields: `"OwnerPrincipalType":"User","OwnerPrincipalName":"another"`},
	{key: kmsg.RenewDelegationToken, fields: `"HMAC":"AAAA"`},
	{key: kmsg.ExpireDelegationToken, fields: `"HMAC":"AAAA"`},
	{key: kmsg.DescribeDelegationToken, needs: "DelegationToken:Describe or User:DescribeTokens", lists: theOwner},
	{key: kmsg.DeleteGroups, needs: "Group:Delete", fields: `"Groups":["absent"]`},
	{key: kmsg.ElectLeaders, needs: "Cluster:Alter", fields: partitionList},
	{key: kmsg.IncrementalAlterConfigs, needs: "Topic:AlterConfigs", fields: topicConfigs},
	{key: kmsg.IncrementalAlterConfigs, needs: "Cluster:AlterConfigs", fields: brokerConfigs},
	{key: kmsg.AlterPartitionAssignments, needs: "Cluster:Alter", fields: partitionRows},
	{key: kmsg.ListPartitionReassignments, needs: "Cluster:Describe"},
	{key: kmsg.OffsetDelete, needs: "Group:Delete Topic:Read", fields: ofGroup + `,"Topics":[{"Topic":"$topic","Partitions":[{"Partition":5}]}]`},
	{key: kmsg.DescribeClientQuotas, needs: "Cluster:DescribeConfigs"},
	{key: kmsg.AlterClientQuotas, needs: "Cluster:AlterConfigs", fields: `"ValidateOnly":true,"Entries":[{"Entity":[{"Type":"user"}]}]`},
	{key: kmsg.DescribeUserSCRAMCredentials, needs: "Cluster:Describe", fields: `"Users":[]`},
	{key: kmsg.AlterUserSCRAMCredentials, needs: "Cluster:Alter", fields: `"Deletions":[{"Name":"absent","Mechanism":1}]`},
	{key: kmsg.AlterPartition, needs: "Cluster:ClusterAction", fields: `"BrokerID":7`},
	{key: kmsg.DescribeCluster, fields: `"IncludeClusterAuthorizedOperations":true`},
	{key: kmsg.DescribeProducers, needs: "Topic:Read", fields: partitionList},
	{key: kmsg.DescribeTransactions, needs: "TransactionalId:Describe", fields: `"TransactionalIDs":["transfers"]`},
	{key: kmsg.ListTransactions, needs: "TransactionalId:Describe", lists: theTransaction},
	{key: kmsg.UpdateFeatures, needs: "Cluster:Alter", fields: `"FeatureUpdates":[{"Feature":"absent","MaxVersionLevel":1,"UpgradeType":1}]`},
	{key: kmsg.AllocateProducerIDs, needs: "Cluster:ClusterAction", fields: `"BrokerID":7`},
}

// request builds the row's request about a topic.
func (r row) request(topic string, id [16]byte) (kmsg.Request, error) {
	request := r.key.Request()
	switch r.key {
	case kmsg.Produce:
		if request = produce(topic, 1); r.fields != "" {
			const transactional = 0x10
			request = produceAs(kmsg.RecordBatch{Attributes: transactional, ProducerID: 999999}, topic, 1)
		}
	case kmsg.Fetch:
		request = fetch(topic, id, -1)
	}
	fields := strings.ReplaceAll(r.fields, "$topic", topic)
	return request, json.Unmarshal([]byte("{"+fields+"}"), request)
}
