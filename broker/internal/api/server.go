// Package api serves Kafka's requests. Each API has a file that gives its
// versions and layout, checks the request, calls the part that owns the state
// and shapes the reply. ApiVersions is answered from the same table that
// requests are dispatched by, so only what is served is advertised.
//
// That table is in server.go. Every request takes the road in session.go: past the
// login and the quotas to its handler, which asks the Gate for the rights it needs.
package api

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/admin"
	"klamm/broker/internal/coordinator"
	"klamm/broker/internal/credential"
	"klamm/broker/internal/group"
	"klamm/broker/internal/metadata"
	"klamm/broker/internal/network"
	"klamm/broker/internal/replica"
	"klamm/broker/internal/txn"
	"klamm/config"
	"klamm/internal/logging"
	"klamm/internal/security/authn"
	"klamm/internal/wire"
	"klamm/kafka"
	"klamm/logstore"
)

// Parts are what the handlers call.
type Parts struct {
	Self      kafka.BrokerID
	ClusterID string
	// Config returns the settings now in force.
	Config func() *config.Broker
	// FeaturesEpoch returns the epoch of the finalized features.
	FeaturesEpoch func() int64

	// Listeners is needed only for connections that have TLS or SASL.
	Listeners   *authn.Listeners
	Credentials credential.All

	Gate         *Gate
	Cluster      *metadata.Cache
	Replicas     *replica.Manager
	Logs         *logstore.Store
	Logging      *logging.Logs
	Controller   Controller
	Admin        *admin.Admin
	Groups       *coordinator.Host[*group.Partition]
	Transactions *txn.Coordinator
	ProducerIDs  ProducerIDs
}

// Controller is this broker's candidate for controller, elected or not.
type Controller interface {
	Active() bool
	Handle(ctx context.Context, request kmsg.Request) (kmsg.Response, error)
}

// ProducerIDs hands out ids that no other producer in the cluster has had.
type ProducerIDs interface {
	Next(ctx context.Context) (kafka.ProducerID, error)
}

// api is one row of the table of requests.
type api struct {
	key      kmsg.Key
	min, max int16
	shape    wire.Shape
	serve    func(c call, body []byte) (network.Reply, error)

	flexibleFrom int16 // Filled in by NewServer.
}

func servedAPIs() []api {
	return []api{
		produceAPI, fetchAPI, listOffsetsAPI, metadataAPI,
		leaderAndISRAPI, stopReplicaAPI, updateMetadataAPI, controlledShutdownAPI,
		offsetCommitAPI, offsetFetchAPI, findCoordinatorAPI, joinGroupAPI, heartbeatAPI, leaveGroupAPI,
		syncGroupAPI, describeGroupsAPI, listGroupsAPI, deleteGroupsAPI, offsetDeleteAPI,
		addPartitionsToTxnAPI, addOffsetsToTxnAPI, endTxnAPI, writeTxnMarkersAPI, txnOffsetCommitAPI,
		describeProducersAPI, describeTransactionsAPI, listTransactionsAPI,
		apiVersionsAPI, createTopicsAPI, deleteTopicsAPI, deleteRecordsAPI,
		initProducerIDAPI, offsetForLeaderEpochAPI, describeConfigsAPI, alterConfigsAPI,
		alterReplicaLogDirsAPI, describeLogDirsAPI, createPartitionsAPI, electLeadersAPI,
		incrementalAlterConfigsAPI, alterPartitionReassignmentsAPI, listPartitionReassignmentsAPI,
		alterPartitionAPI, updateFeaturesAPI, describeClusterAPI, allocateProducerIDsAPI,
		describeACLsAPI, createACLsAPI, deleteACLsAPI, describeClientQuotasAPI, alterClientQuotasAPI,
		saslHandshakeAPI, saslAuthenticateAPI, describeUserSCRAMCredentialsAPI, alterUserSCRAMCredentialsAPI,
		createDelegationTokenAPI, renewDelegationTokenAPI, expireDelegationTokenAPI, describeDelegationTokenAPI,
	}
}

// Server implements network.Handler.
type Server struct {
	Parts
	apis        map[kmsg.Key]*api
	advertised  []kmsg.ApiVersionsResponseApiKey
	connections atomic.Uint64 // How many have been opened.
	Stats       Stats
	Logins      Logins
}

// NewServer returns a server of every API that Klamm has.
func NewServer(parts Parts) *Server {
	s := &Server{Parts: parts, apis: map[kmsg.Key]*api{}}
	for _, a := range servedAPIs() {
		for request := a.key.Request(); !request.IsFlexible() && a.flexibleFrom <= a.max; {
			a.flexibleFrom++
			request.SetVersion(a.flexibleFrom)
		}
		s.apis[a.key] = &a
		s.advertised = append(s.advertised, kmsg.ApiVersionsResponseApiKey{ApiKey: int16(a.key), MinVersion: a.min, MaxVersion: a.max})
	}
	slices.SortFunc(s.advertised, func(a, b kmsg.ApiVersionsResponseApiKey) int { return cmp.Compare(a.ApiKey, b.ApiKey) })
	return s
}
