package ensemble

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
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

var errNoAnswer = errors.New("the server accepted the connection but opened no session")

// dialer makes the connections of one session, and none after it. Left alone,
// the library would open a second session and run queued calls in that one.
type dialer struct {
	timeout time.Duration // For each of the dial and the handshake.

	mu      sync.Mutex
	current *link
	failure error // Why the last attempt gave no session.
}

func (d *dialer) dial(session context.Context, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: d.timeout}).DialContext(session, "tcp", address)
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
	d.current = &link{Conn: conn, handshakeEnds: time.Now().Add(d.timeout), watchesSent: make(chan struct{})}
	return d.current, nil
}

func (d *dialer) state() (current *link, failure error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.current, d.failure
}

// link is one connection to a server.
type link struct {
	net.Conn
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
	if l.awaitWatches.Swap(false) {
		select {
		case <-l.watchesSent:
		case <-time.After(maxWatchesDelay): // It had none left.
		}
	}
	return l.Conn.Read(buffer)
}
