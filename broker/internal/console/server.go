// Package console is a broker's HTTP side: metrics, probes, profiles and the
// web page. No route changes the cluster.
//
// The server listens before the logs are loaded, so that a supervisor can tell
// a long recovery from a dead process. Routes are added as their parts come up.
package console

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.uber.org/zap"
	"golang.org/x/net/netutil"

	"klamm/config"
)

// Limits on what HTTP clients can take from a broker.
const (
	maxConnections = 128
	maxHeaderBytes = 16 << 10
	maxBodyBytes   = 64 << 10
	readTimeout    = 10 * time.Second
	writeTimeout   = time.Minute // The profiles extend it by the time that they are asked to run.
	idleTimeout    = 2 * time.Minute
	stopTimeout    = 2 * time.Second
)

// Server is the HTTP listener of one broker.
type Server struct {
	mux      *http.ServeMux
	listener net.Listener
	hosts    map[string]bool // The names that a request may be addressed to.
	logger   *zap.Logger
	tls      atomic.Pointer[func() *tls.Config]
}

// Listen binds the address in settings.HTTP, which must not be off.
func Listen(settings *config.Broker, logger *zap.Logger) (*Server, error) {
	host, _, _ := net.SplitHostPort(settings.HTTP.Address)
	listener, err := net.Listen("tcp", settings.HTTP.Address)
	if errors.Is(err, syscall.EADDRINUSE) && settings.HTTP.AnyPortWillDo {
		listener, err = net.Listen("tcp", net.JoinHostPort(host, "0"))
	}
	if err != nil {
		return nil, fmt.Errorf("klamm.http.listener: %w; choose another address, or set it to off", err)
	}
	s := &Server{
		mux: http.NewServeMux(), listener: netutil.LimitListener(listener, maxConnections),
		hosts: map[string]bool{}, logger: logger,
	}
	machine, _ := os.Hostname() // A machine without a name is reached by its address.
	names := append([]string{"localhost", host, machine}, settings.HTTP.Hosts...)
	for _, endpoint := range settings.AdvertisedListeners {
		names = append(names, endpoint.Host)
	}
	for _, name := range names {
		s.hosts[canonicalHost(name)] = true
	}
	return s, nil
}

// URL is the server's root, without the last slash.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() }

// Handle adds a route, in the syntax of http.ServeMux. It may be called while
// the server runs.
func (s *Server) Handle(pattern string, handler http.Handler) { s.mux.Handle(pattern, handler) }

// Serve answers requests until ctx ends, which also ends their contexts, and
// then waits briefly for the handlers.
func (s *Server) Serve(ctx context.Context) {
	server := &http.Server{
		Handler:        http.MaxBytesHandler(http.HandlerFunc(s.route), maxBodyBytes),
		BaseContext:    func(net.Listener) context.Context { return ctx },
		ConnContext:    withConn,
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		ErrorLog:       zap.NewStdLog(s.logger),
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	serving.Go(func() {
		if err := server.Serve(dualListener{s.listener, &tls.Config{GetConfigForClient: s.currentTLS}}); !errors.Is(err, http.ErrServerClosed) {
			s.logger.Error("The HTTP listener has failed", zap.Error(err))
		}
	})
	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close()
	}
}

func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if !s.answersTo(r.Host) {
		http.Error(w, "This broker does not answer to that host name. Add the name to klamm.http.hosts.", http.StatusMisdirectedRequest)
		return
	}
	r.TLS = tlsOf(r)
	s.mux.ServeHTTP(w, r)
}

// answersTo defeats DNS rebinding, by which a page from elsewhere would read a
// listener on loopback under its own name. An IP address cannot be rebound.
func (s *Server) answersTo(hostHeader string) bool {
	host := canonicalHost(hostHeader)
	_, err := netip.ParseAddr(host)
	return err == nil || s.hosts[host] || s.hosts["*"]
}

func canonicalHost(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.Trim(host, "[]."))
}
