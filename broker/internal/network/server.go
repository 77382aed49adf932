package network

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"klamm/kafka"
)

// acceptRetryDelay spaces out attempts while the process lacks descriptors.
const acceptRetryDelay = 100 * time.Millisecond

// Options configure a Server.
type Options struct {
	Handler Handler
	Logger  *zap.Logger

	// TLS gives the configuration in force on a listener whose protocol has TLS.
	TLS func(kafka.ListenerName) *tls.Config
	// AuthenticationTimeout bounds a TLS handshake and the probation after it.
	AuthenticationTimeout time.Duration

	MaxRequestBytes int
	// MaxQueuedBytes bounds the large requests that are being read or served,
	// over all connections. At the bound, reading pauses. Not positive for none.
	MaxQueuedBytes int64
	MaxIdle        time.Duration
	// SendBuffer and ReceiveBuffer size each socket's buffers. Not positive
	// leaves that to the kernel.
	SendBuffer, ReceiveBuffer int
	// ConnectionLimits is asked for each new connection, so limits can change.
	ConnectionLimits func(Peer) ConnectionLimits
	// Pace, if set, comes before that. The connection, and those behind it on its
	// listener, wait for the delay. An error closes it.
	Pace func(Peer) (delay time.Duration, err error)
}

// Server serves the connections of all of a broker's listeners.
type Server struct {
	failedHandshakes atomic.Uint64
	options          Options
	requestMemory    *semaphore.Weighted // Nil without a bound.

	mu         sync.Mutex // Guards the counts of open connections.
	total      int
	byListener map[kafka.ListenerName]int
	byAddress  map[netip.Addr]int
}

// NewServer returns a server that has no listeners yet.
func NewServer(options Options) *Server {
	s := &Server{options: options, byListener: map[kafka.ListenerName]int{}, byAddress: map[netip.Addr]int{}}
	if options.MaxQueuedBytes > 0 {
		s.requestMemory = semaphore.NewWeighted(options.MaxQueuedBytes)
	}
	return s
}

// Serve accepts connections until ctx ends. It then closes the listener and
// its connections, and waits for them.
func (s *Server) Serve(ctx context.Context, listener *Listener) {
	var connections sync.WaitGroup
	defer connections.Wait()
	defer context.AfterFunc(ctx, listener.Close)()
	for {
		conn, err := listener.socket.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			s.options.Logger.Error("Cannot accept a connection", zap.Stringer("listener", listener.Endpoint), zap.Error(err))
			time.Sleep(acceptRetryDelay)
			continue
		}
		remote := conn.RemoteAddr().(*net.TCPAddr).AddrPort()
		peer := Peer{
			Listener: listener.Endpoint.Listener, Protocol: listener.Endpoint.Protocol,
			Address: netip.AddrPortFrom(remote.Addr().Unmap(), remote.Port()),
		}
		refusal := s.pace(ctx, peer)
		connections.Go(func() { s.run(ctx, conn, peer, refusal) })
	}
}

// run serves a connection unless there is an error that refuses it.
func (s *Server) run(ctx context.Context, conn *net.TCPConn, peer Peer, err error) {
	if err == nil {
		err = s.admit(peer)
	}
	if err == nil {
		sizeBuffers(conn, s.options.SendBuffer, s.options.ReceiveBuffer)
		err = s.serveConnection(ctx, conn, peer)
		s.dismiss(peer)
	} else {
		_ = conn.Close()
	}
	if !isHangUp(err) {
		s.options.Logger.Warn("Closed a connection",
			zap.Stringer("client", peer.Address), zap.String("listener", string(peer.Listener)), zap.Error(err))
	}
}

// sizeBuffers sets those of a socket's buffer sizes that are positive. The
// kernel caps them without complaint, and fails only on a closed socket.
func sizeBuffers(conn *net.TCPConn, send, receive int) {
	if send > 0 {
		_ = conn.SetWriteBuffer(send)
	}
	if receive > 0 {
		_ = conn.SetReadBuffer(receive)
	}
}
