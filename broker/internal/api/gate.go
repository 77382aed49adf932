package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/broker/internal/network"
	"klamm/internal/wire"
	"klamm/kafka"
)

// Principal is who a client has proved to be.
type Principal string

// Anonymous is the principal of a client that has not authenticated.
const Anonymous Principal = "User:ANONYMOUS"

// Client is who sent a request.
type Client struct {
	network.Peer
	Principal Principal
	ID        string // The client's own choice, for logs and quotas.
}

// Resource is what a request acts on.
type Resource struct {
	Type kmsg.ACLResourceType
	Name string
}

var theCluster = Resource{Type: kmsg.ACLResourceTypeCluster, Name: "kafka-cluster"}

// Gate holds the three points that every request passes. Its methods must not
// keep the client or the resource's name, which belong to the request.
type Gate interface {
	// Admit comes before the request is decoded. While it waits, the
	// connection is not read. An error closes the connection.
	Admit(ctx context.Context, client *Client, header wire.RequestHeader, size int) error
	// Allows is asked before a request acts on a resource, or shows that it exists.
	Allows(client *Client, operation kmsg.ACLOperation, resource Resource) bool
	// Served comes when the reply is ready.
	Served(client *Client, header wire.RequestHeader, took time.Duration)
}

// OpenGate is the gate of a broker without ACLs or quotas. It logs each request
// at debug level.
type OpenGate struct{ Logger *zap.Logger }

// Admit implements Gate.
func (OpenGate) Admit(context.Context, *Client, wire.RequestHeader, int) error { return nil }

// Allows implements Gate.
func (OpenGate) Allows(*Client, kmsg.ACLOperation, Resource) bool { return true }

// Served implements Gate.
func (g OpenGate) Served(client *Client, header wire.RequestHeader, took time.Duration) {
	if line := g.Logger.Check(zap.DebugLevel, "Served a request"); line != nil {
		line.Write(zap.String("api", header.Key.Name()), zap.Int16("version", header.Version), zap.Duration("took", took),
			zap.Stringer("client", client.Address), zap.String("clientId", client.ID), zap.String("principal", string(client.Principal)))
	}
}

func (s *session) mayOnTopic(operation kmsg.ACLOperation, topic string) bool {
	return s.Gate.Allows(&s.client, operation, Resource{Type: kmsg.ACLResourceTypeTopic, Name: topic})
}

func (s *session) mayOnCluster(operation kmsg.ACLOperation) bool {
	return s.Gate.Allows(&s.client, operation, theCluster)
}

func (s *session) needOnTopic(operation kmsg.ACLOperation, topic string) error {
	if !s.mayOnTopic(operation, topic) {
		return kafka.TopicAuthorizationFailed
	}
	return nil
}

func (s *session) needOnCluster(operation kmsg.ACLOperation) error {
	if !s.mayOnCluster(operation) {
		return kafka.ClusterAuthorizationFailed
	}
	return nil
}

func (s *session) needToCreate(topic string) error {
	if s.mayOnCluster(kmsg.ACLOperationCreate) {
		return nil
	}
	return s.needOnTopic(kmsg.ACLOperationCreate, topic)
}

// The operations that make sense on each type of resource.
var (
	topicOperations = []kmsg.ACLOperation{
		kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete,
		kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs,
	}
	clusterOperations = []kmsg.ACLOperation{
		kmsg.ACLOperationCreate, kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationClusterAction,
		kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationIdempotentWrite,
	}
)

// authorizedOperations has a bit set for each operation that the client may do.
func (s *session) authorizedOperations(resource Resource, operations []kmsg.ACLOperation) (bits int32) {
	if !s.Gate.Allows(&s.client, kmsg.ACLOperationDescribe, resource) {
		return 0
	}
	for _, operation := range operations {
		if s.Gate.Allows(&s.client, operation, resource) {
			bits |= 1 << operation
		}
	}
	return bits
}
