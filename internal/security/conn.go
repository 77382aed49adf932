package security

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
)

// batchSize is the most ciphertext in one system call: fifteen full records.
const batchSize = 256 << 10

var batches = sync.Pool{New: func() any { return new([batchSize]byte) }}

// Conn is a TLS connection that moves many records with each system call, where
// crypto/tls makes a call for each 16 KiB. While idle it holds no batch.
type Conn struct {
	*tls.Conn
	socket *batchingSocket
}

// Handshake secures a socket. Side is tls.Server or tls.Client. The socket is
// closed if that fails.
func Handshake(ctx context.Context, socket *net.TCPConn, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) (*Conn, error) {
	raw, err := socket.SyscallConn()
	if err == nil {
		batching := &batchingSocket{Conn: socket, raw: raw}
		batching.receiveFrom = batching.receive
		conn := &Conn{Conn: side(batching, config), socket: batching}
		if err = conn.HandshakeContext(ctx); err == nil {
			return conn, nil
		}
	}
	_ = socket.Close()
	return nil, err
}

// Write has sent all of data when it returns.
func (c *Conn) Write(data []byte) (int, error) {
	c.socket.hold()
	n, err := c.Conn.Write(data)
	if sendErr := c.socket.release(); sendErr != nil {
		return 0, sendErr
	}
	return n, err
}

// Close never waits, so it sends no alert. Frames have lengths, which is how a
// peer tells that the stream was cut short.
func (c *Conn) Close() error { return c.socket.Close() }

// batchingSocket lies under crypto/tls, and buffers both ways.
type batchingSocket struct {
	net.Conn
	raw syscall.RawConn

	// These belong to the reader.
	in          *[batchSize]byte // Nil while unread is empty.
	unread      []byte
	readErr     error
	receiveFrom func(fd uintptr) bool // The method receive, bound once.

	mu      sync.Mutex // Guards the rest: crypto/tls also writes while it reads.
	out     *[batchSize]byte
	waiting int // The bytes of out that are to be sent.
}

func (s *batchingSocket) Read(into []byte) (int, error) {
	if len(s.unread) == 0 {
		if err := s.raw.Read(s.receiveFrom); err != nil {
			return 0, err
		}
		if s.readErr != nil {
			return 0, s.readErr
		}
	}
	n := copy(into, s.unread)
	if s.unread = s.unread[n:]; len(s.unread) == 0 {
		batches.Put(s.in)
		s.in, s.unread = nil, nil
	}
	return n, nil
}

// receive keeps a batch only if there were bytes to put in it.
func (s *batchingSocket) receive(fd uintptr) (done bool) {
	batch := batches.Get().(*[batchSize]byte)
	n, err := syscall.Read(int(fd), batch[:])
	for err == syscall.EINTR {
		n, err = syscall.Read(int(fd), batch[:])
	}
	if n > 0 {
		s.in, s.unread = batch, batch[:n]
		return true
	}
	batches.Put(batch)
	switch err {
	case syscall.EAGAIN:
		return false
	case nil:
		s.readErr = io.EOF
	default:
		s.readErr = os.NewSyscallError("read", err)
	}
	return true
}

// hold keeps the records that are written until release.
func (s *batchingSocket) hold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.out == nil {
		s.out = batches.Get().(*[batchSize]byte)
	}
}

func (s *batchingSocket) Write(record []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.out == nil {
		return s.Conn.Write(record)
	}
	if s.waiting+len(record) > batchSize {
		if err := s.flush(); err != nil {
			return 0, err
		}
	}
	s.waiting += copy(s.out[s.waiting:], record)
	return len(record), nil
}

func (s *batchingSocket) release() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.out == nil {
		return nil
	}
	err := s.flush()
	batches.Put(s.out)
	s.out = nil
	return err
}

func (s *batchingSocket) flush() error {
	_, err := s.Conn.Write(s.out[:s.waiting])
	s.waiting = 0
	return err
}
