package ensemble

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

// hosts is a zk.HostProvider that hands out names in turn. The library's own
// resolves them once, and fails if one is unknown; ours follow DNS.
type hosts struct {
	servers []string
	next    int
	tried   int // Since the last session or pause.
}

func (h *hosts) Init(servers []string) error { h.servers = servers; return nil }
func (h *hosts) Len() int                    { return len(h.servers) }
func (h *hosts) Connected()                  { h.tried = 0 }

// Next asks for a pause after each round in vain. It is the library's only
// back-off, and the only place where its dial loop notices Close.
func (h *hosts) Next() (server string, pause bool) {
	if pause = h.tried == len(h.servers); pause {
		h.tried = 0
	}
	h.tried++
	h.next = (h.next + 1) % len(h.servers)
	return h.servers[h.next], pause
}

var errNoAnswer = errors.New("the server accepted the connection but opened no session; it may be starting, or expect TLS")

// dialer makes the connections of one session, and none after it. Left alone,
// the library would open a second session and run queued calls in that one.
type dialer struct {
	timeout  time.Duration // For each of the dial and the handshake.
	security *Security
	logger   *zap.Logger
	refused  func() // Ends the session, as the server does after a bad login.

	mu      sync.Mutex
	current *link
	failure error // Why the last attempt gave no session.
}

func (d *dialer) dial(session context.Context, address string) (net.Conn, error) {
	conn, err := d.open(session, address)
	d.mu.Lock()
	defer d.mu.Unlock()
	if session.Err() != nil {
		if err == nil {
			_ = conn.Close()
		}
		return nil, session.Err()
	}
	if err != nil {
		d.failure = err
		return nil, err
	}
	d.failure = errNoAnswer
	d.current = &link{Conn: conn, dialer: d, login: d.security.login, handshakeEnds: time.Now().Add(d.timeout), watchesSent: make(chan struct{})}
	return d.current, nil
}

func (d *dialer) open(session context.Context, address string) (net.Conn, error) {
	plain := &net.Dialer{Timeout: d.timeout}
	stores := d.security.currentTLS(d.logger)
	if stores == nil {
		return plain.DialContext(session, "tcp", address)
	}
	host, _, _ := net.SplitHostPort(address)
	conn, err := (&tls.Dialer{NetDialer: plain, Config: stores.Client(host)}).DialContext(session, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("TLS to %s: %w", address, err)
	}
	return conn, nil
}

// handshakeFailed keeps a cause that says more than errNoAnswer.
func (d *dialer) handshakeFailed(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, net.ErrClosed) {
		return
	}
	d.mu.Lock()
	d.failure = err
	d.mu.Unlock()
	if errors.Is(err, ErrLoginRefused) {
		d.logger.Error("Cannot log in to ZooKeeper", zap.Error(err))
		d.refused()
	}
}

func (d *dialer) state() (current *link, failure error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.current, d.failure
}

// link is one connection to a server.
type link struct {
	net.Conn
	dialer        *dialer
	login         *login // Nil once it is done, or if there is none.
	heldAnswer    []byte // What the library has yet to read of the session's grant.
	handshakeEnds time.Time
	established   atomic.Bool

	awaitWatches atomic.Bool // The next read waits for watchesSent.
	watchesSent  chan struct{}
	sentOnce     sync.Once
}

// SetReadDeadline caps the handshake. The library would give a server that
// accepts and stays silent, as a starting one may, almost seven session timeouts.
func (l *link) SetReadDeadline(deadline time.Time) error {
	if !l.established.Load() {
		deadline = l.handshakeEnds
	}
	return l.Conn.SetReadDeadline(deadline)
}

const (
	opSetWatches    = 101
	opcodeOffset    = 8 // After the length and the call's id.
	maxWatchesDelay = 200 * time.Millisecond
)

// Write notes when the library restores its watches. It writes whole packets.
func (l *link) Write(packet []byte) (int, error) {
	if l.established.Load() && binary.BigEndian.Uint32(packet[opcodeOffset:]) == opSetWatches {
		l.sentOnce.Do(func() { close(l.watchesSent) })
	}
	return l.Conn.Write(packet)
}

// Read holds back the first reply after a reconnect until the watches are
// restored. The library restores them as of the last reply that it has seen,
// and reads that number without a lock while replies may already be arriving.
func (l *link) Read(buffer []byte) (int, error) {
	if !l.established.Load() {
		n, err := l.readHandshake(buffer)
		if err != nil {
			l.dialer.handshakeFailed(err)
		}
		return n, err
	}
	if l.awaitWatches.Swap(false) {
		select {
		case <-l.watchesSent:
		case <-time.After(maxWatchesDelay): // It had none left.
		}
	}
	return l.Conn.Read(buffer)
}

func (l *link) readHandshake(buffer []byte) (n int, err error) {
	if l.login != nil {
		if l.heldAnswer, err = l.login.afterConnect(l.Conn); err != nil {
			return 0, err
		}
		l.login = nil
	}
	if len(l.heldAnswer) == 0 {
		return l.Conn.Read(buffer)
	}
	n = copy(buffer, l.heldAnswer)
	l.heldAnswer = l.heldAnswer[n:]
	return n, nil
}
