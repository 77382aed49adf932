package network

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"klamm/internal/wakeup"
	"klamm/kafka"
)

// acceptRetryDelay spaces out attempts while the process lacks descriptors.
const acceptRetryDelay = 100 * time.Millisecond

// Listener is a bound port. Connections queue on it until it is served.
type Listener struct {
	// Endpoint has the port that was really bound, if port 0 was asked for.
	Endpoint kafka.Endpoint
	socket   *net.TCPListener
}

// Listen binds an endpoint. An empty host means every interface.
func Listen(endpoint kafka.Endpoint) (*Listener, error) {
	socket, err := net.Listen("tcp", endpoint.Address())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("cannot listen on %s: %w; stop the program that has the port, or change `listeners`",
			endpoint, syscall.EADDRINUSE)
	} else if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w; check `listeners`", endpoint, err)
	}
	endpoint.Port = int32(socket.Addr().(*net.TCPAddr).Port)
	return &Listener{Endpoint: endpoint, socket: socket.(*net.TCPListener)}, nil
}

// Close frees the port. Closing twice is harmless.
func (l *Listener) Close() { _ = l.socket.Close() }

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

// ConnectionLimits are the most connections that may be open: in all, and on the
// listener and from the address of one peer.
type ConnectionLimits struct{ Total, OnListener, FromAddress int }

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

// Connections returns how many are open.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.total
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

func (s *Server) pace(ctx context.Context, peer Peer) error {
	if s.options.Pace == nil {
		return nil
	}
	delay, err := s.options.Pace(peer)
	if delay > 0 {
		wakeup.Wait(ctx, nil, time.Now().Add(delay))
	}
	return err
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

func (s *Server) admit(peer Peer) error {
	limits := s.options.ConnectionLimits(peer)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.total >= limits.Total:
		return fmt.Errorf("the broker has its %d connections already (max.connections)", limits.Total)
	case s.byListener[peer.Listener] >= limits.OnListener:
		return fmt.Errorf("the listener has its %d connections already (its own max.connections)", limits.OnListener)
	case s.byAddress[peer.Address.Addr()] >= limits.FromAddress:
		return fmt.Errorf("this address has its %d connections already (max.connections.per.ip)", limits.FromAddress)
	}
	s.total++
	s.byListener[peer.Listener]++
	s.byAddress[peer.Address.Addr()]++
	return nil
}

func (s *Server) dismiss(peer Peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total--
	s.byListener[peer.Listener]--
	if s.byAddress[peer.Address.Addr()]--; s.byAddress[peer.Address.Addr()] == 0 {
		delete(s.byAddress, peer.Address.Addr())
	}
}
