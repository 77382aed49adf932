package api

import (
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/broker/internal/auth"
	"klamm/broker/internal/network"
	"klamm/broker/internal/quota"
	"klamm/internal/acl"
	"klamm/internal/coordrecord"
	"klamm/internal/wire"
	"klamm/kafka"
)

// Principal is who a client has proved to be.
type Principal string

// anonymous is the principal of a client that has not authenticated.
const anonymous Principal = "User:ANONYMOUS"

// Client is who sent a request.
type Client struct {
	network.Peer
	Principal Principal
	ID        string   // The client's own choice, for logs and quotas.
	asking    kmsg.Key // Its latest request, for the audit log.
	allowed   auth.Memo
}

func (c *Client) subject() auth.Subject {
	return auth.Subject{Principal: string(c.Principal), Host: c.Address.Addr()}
}

// Resource is what a request acts on.
type Resource = auth.Resource

func topicResource(name string) Resource {
	return Resource{Type: kmsg.ACLResourceTypeTopic, Name: name}
}

func groupResource(id string) Resource { return Resource{Type: kmsg.ACLResourceTypeGroup, Name: id} }

func transactionResource(id string) Resource {
	return Resource{Type: kmsg.ACLResourceTypeTransactionalId, Name: id}
}

func userResource(principal string) Resource {
	return Resource{Type: kmsg.ACLResourceTypeUser, Name: principal}
}

// Gate is what every request passes: the ACLs, the quotas (see throttle.go) and
// the logs of both. Nothing in it keeps a client or a resource's name, which
// belong to the request.
type Gate struct {
	Authorizer *auth.Authorizer // Nil on a broker without ACLs.
	Quotas     *quota.Quotas
	// Audit gets a line for each denial, and Requests one for each request at debug level.
	Audit, Requests *zap.Logger

	// Denials counts by type of resource, and Throttled by quota.
	Denials   [kmsg.ACLResourceTypeUser + 1]atomic.Uint64
	Throttled [quota.Connections]struct{ Requests, Micros atomic.Int64 }
}

// allows is asked before a request acts on a resource, or shows that it exists.
// A denial goes to the audit log.
func (g *Gate) allows(client *Client, operation kmsg.ACLOperation, resource Resource) bool {
	if g.Authorizer == nil || client.allowed.Allows(g.Authorizer, client.subject(), operation, resource) {
		return true
	}
	g.Denials[resource.Type].Add(1)
	g.Audit.Info("Denied", zap.String("principal", string(client.Principal)), zap.Stringer("host", client.Address.Addr()),
		zap.String("operation", acl.PascalCase(operation)), zap.String("resourceType", acl.PascalCase(resource.Type)),
		zap.String("resource", resource.Name[:min(len(resource.Name), maxAuditedName)]), zap.String("api", client.asking.Name()))
	return false
}

// maxAuditedName keeps a client from filling the log with long names.
const maxAuditedName = 256

// served logs a request, once its reply is ready.
func (g *Gate) served(client *Client, header wire.RequestHeader, took time.Duration) {
	if line := g.Requests.Check(zap.DebugLevel, "Served a request"); line != nil {
		line.Write(zap.String("api", header.Key.Name()), zap.Int16("version", header.Version), zap.Duration("took", took),
			zap.Stringer("client", client.Address), zap.String("clientId", client.ID), zap.String("principal", string(client.Principal)))
	}
}

// The checks that begin with "need" refuse a request, and are audited. Those that
// begin with "may" only trim a listing or try another right first, and are not.

func (s *session) may(operation kmsg.ACLOperation, resource Resource) bool {
	return s.Gate.Authorizer.Allows(s.client.subject(), operation, resource)
}

func (s *session) mayOnTopic(operation kmsg.ACLOperation, topic string) bool {
	return s.may(operation, topicResource(topic))
}

func (s *session) mayOnCluster(operation kmsg.ACLOperation) bool {
	allowed := s.may(operation, auth.Cluster)
	if allowed && operation == kmsg.ACLOperationClusterAction {
		s.exempt()
	}
	return allowed
}

func (s *session) needOnTopic(operation kmsg.ACLOperation, topic string) error {
	if !s.Gate.allows(&s.client, operation, topicResource(topic)) {
		return kafka.TopicAuthorizationFailed
	}
	return nil
}

func (s *session) needOnCluster(operation kmsg.ACLOperation) error {
	if !s.mayOnCluster(operation) && !s.Gate.allows(&s.client, operation, auth.Cluster) {
		return kafka.ClusterAuthorizationFailed
	}
	return nil
}

func (s *session) needOnGroup(operation kmsg.ACLOperation, id string) error {
	switch {
	case !s.Gate.allows(&s.client, operation, groupResource(id)):
		return kafka.GroupAuthorizationFailed
	case len(id) > coordrecord.MaxStringLength:
		return kafka.InvalidGroupID
	}
	return nil
}

func (s *session) needOnTransaction(operation kmsg.ACLOperation, id string) error {
	switch {
	case !s.Gate.allows(&s.client, operation, transactionResource(id)):
		return kafka.TransactionalIDAuthorizationFailed
	case id == "" || len(id) > coordrecord.MaxStringLength:
		return kafka.InvalidRequest
	}
	return nil
}

func (s *session) needToCreate(topic string) error {
	if s.mayOnCluster(kmsg.ACLOperationCreate) {
		return nil
	}
	return s.needOnTopic(kmsg.ACLOperationCreate, topic)
}

// needIdempotence passes whoever may write to some topic, since producers are
// idempotent by default (KIP-679).
func (s *session) needIdempotence() error {
	if s.Gate.Authorizer.AllowsSome(s.client.subject(), kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic) {
		return nil
	}
	return s.needOnCluster(kmsg.ACLOperationIdempotentWrite)
}

// authorizedOperations has a bit set for each operation that the client may do.
func (s *session) authorizedOperations(resource Resource) (bits int32) {
	if !s.may(kmsg.ACLOperationDescribe, resource) {
		return 0
	}
	for _, operation := range acl.Operations[resource.Type] {
		if s.may(operation, resource) {
			bits |= 1 << operation
		}
	}
	return bits
}
