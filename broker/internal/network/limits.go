package network

import (
	"context"
	"fmt"
	"time"

	"klamm/internal/wakeup"
)

// ConnectionLimits are the most connections that may be open: in all, and on the
// listener and from the address of one peer.
type ConnectionLimits struct{ Total, OnListener, FromAddress int }

// Connections returns how many are open.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.total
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

// admit counts a connection in, unless it is over a limit. dismiss counts it out.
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
