// Package network accepts connections, splits them into frames and sends the
// replies back in request order. It knows nothing of what the frames mean.
//
// A connection's goroutine reads a request and serves it there and then; there
// is no pool of workers. A reply that is not ready, such as one that waits for
// replicas, joins the connection's queue, and a second goroutine sends it when
// it is. Only these two write to the socket, so a client that stops reading
// stalls nobody else.
package network

import (
	"context"
	"crypto/x509"
	"net/netip"
	"time"

	"klamm/kafka"
)

// Peer is the far end of a connection.
type Peer struct {
	Listener kafka.ListenerName
	Address  netip.AddrPort
	Protocol kafka.SecurityProtocol
	// Certificate is the client's, if it showed one. It has been verified.
	Certificate *x509.Certificate
}

// Handler gives meaning to the frames of each connection.
type Handler interface {
	// Open starts a session. A send on wake, which must not block, has the
	// session's oldest reply polled again.
	Open(peer Peer, wake chan<- struct{}) Session
}

// Session serves the requests of one connection, one at a time.
type Session interface {
	// Probation gives the size of the largest request while the client has yet
	// to authenticate. Once it returns 0 it is not asked again.
	Probation() (maxRequestBytes int)
	// Pipelines reports whether the request may start while earlier ones of
	// its sort await their replies. Any other waits until all have been sent.
	Pipelines(frame []byte) bool
	// PausedUntil returns the time before which no more may be read or served,
	// or the zero time.
	PausedUntil() time.Time
	// Serve carries out a request. The frame is valid only during the call. An
	// error closes the connection, after the replies before it.
	Serve(ctx context.Context, now time.Time, frame []byte) (Reply, error)
}

// Reply is the answer to a request, which may still be in the making.
type Reply interface {
	// Poll appends the answer to out and returns the zero time, or returns the
	// time by which it must be polled again. An error closes the connection.
	// Unless it asks for another poll, this is the last use of the reply.
	Poll(now time.Time, out *Output) (again time.Time, err error)
	// Abandon frees a reply whose connection has gone.
	Abandon()
}
