package network

import (
	"errors"
	"fmt"
	"net"
	"syscall"

	"klamm/kafka"
)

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
