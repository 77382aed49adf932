// Package api serves Kafka's requests. Each API has a file that gives its
// versions and layout, checks the request, calls the part that owns the state
// and shapes the reply. ApiVersions is answered from the same table that
// requests are dispatched by, so only what is served is advertised.
//
// Every request takes the road in Serve, past the Gate.
package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/admin"
	"klamm/broker/internal/coordinator"
	"klamm/broker/internal/credential"
	"klamm/broker/internal/group"
	"klamm/broker/internal/metadata"
	"klamm/broker/internal/network"
	"klamm/broker/internal/quota"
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

// session is one connection.
type session struct {
	*Server
	throttle
	client     Client
	login      login
	waiter     *replica.Waiter
	connection kafka.Connection
	// holding is true while a Produce waits to be verified; see heldProduce.
	holding atomic.Bool

	// The two hot requests are decoded into the same structs again and again,
	// and a connection has at most one fetch open.
	produceRequest kmsg.ProduceRequest
	fetchRequest   kmsg.FetchRequest
	fetchReply     fetchReply
	mayRead        func(topic string) bool
}

// Open implements network.Handler.
func (s *Server) Open(peer network.Peer, wake chan<- struct{}) network.Session {
	opened := &session{Server: s, client: Client{Peer: peer, Principal: Anonymous}, waiter: replica.NewWaiter(wake)}
	opened.connection = kafka.Connection(s.connections.Add(1))
	opened.mayRead = func(topic string) bool { return opened.needOnTopic(kmsg.ACLOperationRead, topic) == nil }
	opened.beginLogin()
	return opened
}

// Pipelines lets a producer's next batch be appended while earlier ones wait
// for the replicas.
func (s *session) Pipelines(frame []byte) bool {
	header, _, err := wire.ReadRequestStart(frame)
	return err == nil && header.Key == kmsg.Produce && !s.holding.Load()
}

// call is one request on its way.
type call struct {
	*session
	ctx     context.Context
	header  wire.RequestHeader
	arrived time.Time
	// fromFollower marks a follower's Fetch.
	fromFollower bool
}

// Serve implements network.Session.
func (s *session) Serve(ctx context.Context, now time.Time, frame []byte) (network.Reply, error) {
	if s.login.stage == sendingBareTokens {
		return s.serveBareToken(now, frame), nil
	}
	header, rest, err := wire.ReadRequestStart(frame)
	if err == nil {
		err = s.login.admit(now, header.Key)
	}
	if err != nil {
		return nil, err
	}
	c := call{session: s, ctx: ctx, header: header, arrived: now}
	a := s.apis[header.Key]
	switch {
	case a == nil:
		return nil, fmt.Errorf("this broker does not serve %s (API key %d)", header.Key.Name(), header.Key)
	case header.Version >= a.min && header.Version <= a.max:
	case header.Key == kmsg.ApiVersions:
		return refuseAPIVersions(c, a), nil
	default:
		return nil, fmt.Errorf("this broker serves %s v%d to v%d, not v%d", header.Key.Name(), a.min, a.max, header.Version)
	}
	c.header.Flexible = header.Version >= a.flexibleFrom
	reply, err := c.dispatch(a, rest)
	if err != nil {
		return nil, fmt.Errorf("%s v%d: %w", header.Key.Name(), header.Version, err)
	}
	return reply, nil
}

func (c call) dispatch(a *api, rest []byte) (network.Reply, error) {
	clientID, body, err := c.header.ReadClientID(rest)
	if err != nil {
		return nil, err
	}
	if c.client.ID != string(clientID) {
		c.client.ID = string(clientID)
	}
	if _, err := a.shape.Check(c.header, body); err != nil {
		return nil, err
	}
	c.client.asking, c.waited = a.key, 0
	if c.login.stage != loggedIn { // Quotas are for those who are known.
		return a.serve(c, body)
	}
	c.own = c.Gate.Quotas.Meter(c.arrived, c.own, string(c.client.Principal), c.client.ID)
	if c.meter = c.own; c.meter == nil {
		return a.serve(c, body)
	}
	if a.key == kmsg.Produce {
		c.charge(c.arrived, quota.Produce, float64(len(rest)))
	}
	defer c.chargeTime(c.arrived)
	return a.serve(c, body)
}

// served is the end of every request's road.
func (c call) served(now time.Time) {
	took := now.Sub(c.arrived)
	c.observe(took)
	c.Gate.Served(&c.client, c.header, took)
}

// within returns a context that ends after the timeout that a request gave.
func (c call) within(timeoutMillis int32) (context.Context, context.CancelFunc) {
	return context.WithDeadline(c.ctx, c.deadline(timeoutMillis))
}

func (c call) deadline(timeoutMillis int32) time.Time {
	return c.arrived.Add(time.Duration(timeoutMillis) * time.Millisecond)
}
