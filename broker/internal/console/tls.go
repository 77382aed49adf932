package console

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"
)

// handshakeByte opens every TLS connection, and no HTTP request.
const handshakeByte = 0x16

// OfferTLS lets clients speak TLS while config returns one. The port goes on
// taking plain HTTP, since probes must be answered before the keys are loaded.
// A route that needs TLS checks the request's TLS field.
func (s *Server) OfferTLS(config func() *tls.Config) { s.tls.Store(&config) }

func (s *Server) currentTLS(*tls.ClientHelloInfo) (*tls.Config, error) {
	if offered := s.tls.Load(); offered != nil {
		if config := (*offered)(); config != nil {
			return config, nil
		}
	}
	return nil, errors.New("the HTTP listener has no TLS")
}

// dualListener accepts connections that may speak either TLS or plain HTTP.
type dualListener struct {
	net.Listener
	config *tls.Config
}

func (l dualListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &dualConn{Conn: socket, config: l.config}, nil
}

// dualConn chooses at its first read, which is on the connection's own goroutine
// and under the server's deadlines.
type dualConn struct {
	net.Conn
	config *tls.Config
	stream net.Conn // Nil until then.
}

// peekedConn is a socket with the bytes that were read ahead from it.
type peekedConn struct {
	net.Conn
	ahead *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.ahead.Read(p) }

func (c *dualConn) Read(p []byte) (int, error) {
	if c.stream == nil {
		peeked := peekedConn{c.Conn, bufio.NewReader(c.Conn)}
		first, err := peeked.ahead.Peek(1)
		if err != nil {
			return 0, err
		}
		if c.stream = peeked; first[0] == handshakeByte {
			// A handshake writes too, and the server sets no deadline for that yet.
			_ = c.SetWriteDeadline(time.Now().Add(readTimeout))
			c.stream = tls.Server(peeked, c.config)
		}
	}
	return c.stream.Read(p)
}

func (c *dualConn) Write(p []byte) (int, error) { return cmp.Or(c.stream, c.Conn).Write(p) }

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// tlsOf returns the state of a request's connection, or nil if that is plain.
func tlsOf(r *http.Request) *tls.ConnectionState {
	if secured, ok := r.Context().Value(connKey{}).(*dualConn).stream.(*tls.Conn); ok {
		return new(secured.ConnectionState())
	}
	return nil
}
