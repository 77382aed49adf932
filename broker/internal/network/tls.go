package network

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

	"klamm/internal/security"
)

// handshake puts TLS on a new connection, and notes the client's certificate.
func (s *Server) handshake(ctx context.Context, conn *net.TCPConn, peer *Peer) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, s.options.AuthenticationTimeout)
	defer cancel()
	secured, err := security.Handshake(ctx, conn, tls.Server, s.options.TLS(peer.Listener))
	if err != nil {
		if !isHangUp(err) { // That is what a port's health check does.
			s.failedHandshakes.Add(1)
		}
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	if chain := secured.ConnectionState().PeerCertificates; len(chain) > 0 {
		peer.Certificate = chain[0]
	}
	return secured, nil
}

// FailedHandshakes counts the clients that TLS has turned away.
func (s *Server) FailedHandshakes() uint64 { return s.failedHandshakes.Load() }
