package api

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
	"klamm/broker/internal/quota"
	"klamm/broker/internal/replica"
	"klamm/internal/wire"
	"klamm/kafka"
)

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
	opened := &session{Server: s, client: Client{Peer: peer, Principal: anonymous}, waiter: replica.NewWaiter(wake)}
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

// dispatch checks the layout of the request before anything decodes it, and
// charges the client's quotas around its handler.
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
	c.Gate.served(&c.client, c.header, took)
}
