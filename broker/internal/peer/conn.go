// Package peer is this broker as a client of other brokers: of its leaders, of
// the controller, and of everyone while it is the controller.
//
// Brokers do not negotiate versions with each other. A request goes out at the
// version that its sender gave it.
package peer

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
	"klamm/config"
	"klamm/internal/security/login"
	"klamm/internal/wire"
	"klamm/kafka"
)

// maxKeptBuffer is the most that a connection keeps for encoding its next request.
const maxKeptBuffer = 128 << 10

// Options configure a Conn.
type Options struct {
	ClientID string
	// Address is asked before each request, so a connection follows a broker
	// that moves, or a role that passes to another broker.
	Address func() (kafka.Endpoint, error)
	// Security is asked for each new socket, so that it can be reloaded.
	Security func() login.Client
	// Timeout bounds dialling, and each request with its response.
	Timeout time.Duration
}

// Conn carries one request at a time to one broker. It dials when it needs to,
// and hangs up after any failure. It is for use by one goroutine.
type Conn struct {
	options       Options
	correlationID int32
	encoded       []byte

	// These describe the open socket, if there is one.
	socket  net.Conn
	address kafka.Endpoint
	frames  *network.FrameReader
	// staleAt is shortly before its login ends, or zero if that holds for good.
	staleAt time.Time
	// watched is the Done channel whose closing closes the socket. Keeping it
	// between requests saves registering with the same context for each.
	watched   <-chan struct{}
	stopWatch func() bool
}

// NewConn returns a connection that has not been dialled yet.
func NewConn(options Options) *Conn { return &Conn{options: options} }

// Do sends a request and waits for its response, whose byte fields are valid
// until the next call. After an error, the request may or may not have acted.
func (c *Conn) Do(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	address, err := c.options.Address()
	if err != nil {
		return nil, err
	}
	response, err := c.exchange(ctx, address, request)
	if err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("%s to %s: %w", kmsg.NameForKey(request.Key()), address.Address(), err)
	}
	return response, nil
}

func (c *Conn) exchange(ctx context.Context, address kafka.Endpoint, request kmsg.Request) (kmsg.Response, error) {
	if err := c.connect(ctx, address); err != nil {
		return nil, err
	}
	return c.roundTrip(request)
}

func (c *Conn) roundTrip(request kmsg.Request) (_ kmsg.Response, err error) {
	c.correlationID++
	start, rest, err := wire.SplitRequest(c.encoded[:0], request, c.correlationID, c.options.ClientID)
	if err != nil {
		return nil, err
	}
	if cap(start) <= maxKeptBuffer {
		c.encoded = start
	}
	if err := c.socket.SetDeadline(time.Now().Add(c.options.Timeout)); err != nil {
		return nil, err
	}
	if _, err = c.socket.Write(start); err == nil && rest != nil {
		_, err = c.socket.Write(rest)
	}
	if err != nil {
		return nil, err
	}
	frame, err := c.frames.Next()
	if err != nil {
		return nil, err
	}
	return wire.ReadResponse(frame, request, c.correlationID)
}

func (c *Conn) connect(ctx context.Context, address kafka.Endpoint) error {
	if c.socket != nil && (c.address != address || c.isStale() || (c.watched != ctx.Done() && !c.stopWatch())) {
		_ = c.Close()
	}
	fresh := c.socket == nil
	var security login.Client
	if fresh {
		security = c.options.Security()
		socket, err := security.Dial(ctx, address.Address(), c.options.Timeout)
		if err != nil {
			return err
		}
		c.socket, c.address, c.frames = socket, address, network.NewFrameReader(socket, math.MaxInt32)
	}
	if fresh || c.watched != ctx.Done() {
		socket := c.socket
		c.watched, c.stopWatch = ctx.Done(), context.AfterFunc(ctx, func() { _ = socket.Close() })
	}
	if security.SASL != nil {
		return c.logIn(ctx, security.SASL)
	}
	return nil
}

// Close hangs up. The next request dials again.
func (c *Conn) Close() error {
	if c.socket == nil {
		return nil
	}
	socket := c.socket
	c.stopWatch()
	c.frames.Release()
	c.socket, c.frames = nil, nil
	return socket.Close()
}

// ControlListener is the listener for requests to and from the controller. An
// operator may give them one of their own, where they never queue behind data.
func ControlListener(settings *config.Broker) kafka.ListenerName {
	return cmp.Or(settings.ControlPlaneListener, settings.InterBrokerListener)
}
