// Package ensemble is a session on real ZooKeeper servers, through
// go-zookeeper/zk. It adds what the library lacks: a chroot, calls that wait
// through a lost connection, watches that last, and a firm end to the session.
//
// Only a server can say that a session has expired. While none answers, the
// session counts as alive, and it does survive a restart of the ensemble.
package ensemble

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
	"go.uber.org/zap"

	"klamm/zkstore/internal/tree"
)

// Config says where and how to open a session. Every field but Observer is required.
type Config struct {
	Address           Address
	SessionTimeout    time.Duration
	ConnectionTimeout time.Duration
	Logger            *zap.Logger
	CreateChroot      bool
	Security          *Security
	Observer          Observer
}

// Observer is told how a session fares. Its methods must not block.
type Observer interface {
	// Answered gives the time of a call, with any wait for a connection.
	Answered(took time.Duration)
	Disconnected()
}

// Session implements tree.Session.
type Session struct {
	address  Address
	logger   *zap.Logger
	observer Observer
	security *Security
	dialer   dialer
	conn     *zk.Conn
	id       tree.SessionID
	watches  watches

	over    <-chan struct{}
	end     context.CancelFunc
	opened  chan struct{} // Closed when a server first grants the session.
	running sync.WaitGroup

	// Only the library's connection loop uses these.
	granted, connected bool
}

// Connect opens a session.
func Connect(ctx context.Context, config Config) (*Session, error) {
	s, err := start(config)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, config.ConnectionTimeout)
	defer cancel()
	keep := context.AfterFunc(limited, s.end)
	err = s.open(config.CreateChroot)
	if inTime := keep(); inTime && err == nil {
		return s, nil
	}
	s.Close()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	_, failure := s.dialer.state()
	if errors.Is(failure, ErrLoginRefused) {
		return nil, failure
	}
	if limited.Err() == nil {
		return nil, err
	}
	if failure == nil {
		failure = errors.New("no server answered")
	}
	return nil, fmt.Errorf("cannot reach ZooKeeper at %s within %v: %w", config.Address, config.ConnectionTimeout, failure)
}

func start(config Config) (*Session, error) {
	life, end := context.WithCancel(context.Background())
	s := &Session{
		address: config.Address, logger: config.Logger, observer: config.Observer, security: config.Security,
		over: life.Done(), end: end, opened: make(chan struct{}),
	}
	s.dialer.security, s.dialer.logger, s.dialer.refused = config.Security, config.Logger, end
	s.watches.init()
	// A dead server may use only its share of the time, so that the rest are tried too.
	s.dialer.timeout = min(config.SessionTimeout, config.ConnectionTimeout) / time.Duration(len(s.address.Servers)+1)

	conn, events, err := zk.Connect(s.address.Servers, config.SessionTimeout,
		zk.WithHostProvider(&hosts{}),
		zk.WithDialer(func(_, address string, _ time.Duration) (net.Conn, error) { return s.dialer.dial(life, address) }),
		zk.WithEventCallback(s.onEvent),
		zk.WithLogger(debugLogger{config.Logger.Sugar()}))
	if err != nil {
		end()
		return nil, err
	}
	s.conn = conn
	s.running.Go(s.keepWatching)
	s.running.Go(func() { s.hangUpWhenOver(events) })
	return s, nil
}

func (s *Session) open(createChroot bool) error {
	select {
	case <-s.opened:
	case <-s.over:
		return tree.ErrSessionExpired
	}
	s.id = tree.SessionID(s.conn.SessionID())
	// Reading first spares a client that may not write above its chroot.
	if !createChroot || s.address.Chroot == "" || s.Get("/")[0].Err == nil {
		return nil
	}
	for _, path := range tree.Lineage(s.address.Chroot) {
		err := s.retry(func() error {
			if exists, _, err := s.conn.Exists(path); exists || err != nil {
				return err
			}
			_, err := s.conn.Create(path, nil, zk.FlagPersistent, s.security.aclFor(path))
			return err
		})
		if err != nil && !errors.Is(err, tree.ErrExists) {
			return fmt.Errorf("creating the chroot %s in ZooKeeper: %w", s.address.Chroot, err)
		}
	}
	return nil
}

// onEvent runs on the library's goroutines, and so never waits.
func (s *Session) onEvent(event zk.Event) {
	switch {
	case event.Type == zk.EventNotWatching:
	case event.Type != zk.EventSession:
		s.watches.fired(s.address.relative(event.Path), event.Type)
	case event.State == zk.StateHasSession:
		s.onConnected(event.Server)
	case event.State == zk.StateExpired:
		s.logger.Warn("The ZooKeeper session has expired")
		s.end()
	case event.State == zk.StateDisconnected && s.connected && !s.isOver():
		s.connected = false
		if s.observer != nil {
			s.observer.Disconnected()
		}
		s.logger.Warn("Lost the connection to ZooKeeper; reconnecting", zap.String("server", event.Server))
	}
}

func (s *Session) onConnected(server string) {
	current, _ := s.dialer.state()
	current.established.Store(true)
	s.logger.Info("Connected to ZooKeeper", zap.String("server", server), zap.Bool("resumed", s.granted))
	if s.granted {
		current.awaitWatches.Store(s.watches.doubtAll())
	} else {
		close(s.opened)
	}
	s.granted, s.connected = true, true
}

func (s *Session) hangUpWhenOver(events <-chan zk.Event) {
	<-s.over
	current, _ := s.dialer.state()
	if current != nil && !current.established.Load() {
		_ = current.Close()
	}
	s.conn.Close() // Fails the calls in flight, then gives the server a second to confirm.
	if current != nil {
		_ = current.Close()
	}
	for range events { // The library closes it as its last act.
		continue
	}
}

// ID implements tree.Session.
func (s *Session) ID() tree.SessionID { return s.id }

// Connected implements tree.Session.
func (s *Session) Connected() bool { return s.conn.State() == zk.StateHasSession && !s.isOver() }

// Expired implements tree.Session.
func (s *Session) Expired() <-chan struct{} { return s.over }

// Close implements tree.Session.
func (s *Session) Close() {
	s.end()
	s.running.Wait()
}

func (s *Session) isOver() bool {
	select {
	case <-s.over:
		return true
	default:
		return false
	}
}

type debugLogger struct{ logger *zap.SugaredLogger }

func (l debugLogger) Printf(format string, args ...any) { l.logger.Debugf(format, args...) }
