package network

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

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

// serveProbation serves a client until it has authenticated. A stranger gets
// little time, small requests, and no share of the memory for requests.
func (c *connection) serveProbation(ctx context.Context, opened time.Time) (err error) {
	limit, options := c.session.Probation(), &c.server.options
	if limit == 0 {
		return nil
	}
	deadline := time.AfterFunc(time.Until(opened.Add(options.AuthenticationTimeout)), c.replies.interrupt)
	c.frames.maxFrame = min(limit, options.MaxRequestBytes)
	for err == nil && c.session.Probation() > 0 {
		err = c.serveStranger(ctx)
	}
	c.frames.maxFrame = options.MaxRequestBytes
	if !deadline.Stop() {
		return fmt.Errorf("the client did not log in within %v (klamm.authentication.timeout.ms)", options.AuthenticationTimeout)
	}
	return err
}

// serveStranger answers one request, and waits until the answer has gone.
func (c *connection) serveStranger(ctx context.Context) error {
	frame, err := c.frames.Next()
	if errors.Is(err, ErrBadLength) {
		return fmt.Errorf("%w before a login (sasl.server.max.receive.size); the client may be speaking TLS or HTTP", err)
	} else if err != nil {
		return err
	}
	reply, err := c.session.Serve(ctx, time.Now(), frame)
	if err == nil {
		err = c.replies.add(reply, true)
	}
	if err != nil {
		return err
	}
	return c.replies.shrinkTo(0)
}

// stageSize is a whole number of TLS records, few enough to stay in the cache
// between being read, encrypted and sent.
const stageSize = 15 * 16 << 10

// stage fills a buffer from memory and from files, and writes it when it is full.
type stage struct {
	stream io.Writer
	buffer []byte
	filled int
	err    error
}

// add has read copy size bytes, in as many parts as it takes.
func (s *stage) add(size int, read func(into []byte, skip int) error) {
	for done := 0; done < size && s.err == nil; {
		part := min(size-done, len(s.buffer)-s.filled)
		s.err = read(s.buffer[s.filled:s.filled+part], done)
		done += part
		if s.filled += part; s.filled == len(s.buffer) {
			s.flush()
		}
	}
}

func (s *stage) addBytes(data []byte) {
	s.add(len(data), func(into []byte, skip int) error {
		copy(into, data[skip:])
		return nil
	})
}

func (s *stage) flush() {
	if s.err == nil && s.filled > 0 {
		_, s.err = s.stream.Write(s.buffer[:s.filled])
	}
	s.filled = 0
}

// sendCopies is send for a stream that must see every byte.
func (o *Output) sendCopies(stream io.Writer) error {
	buffer := borrow(stageSize)
	defer giveBack(buffer)
	staged, sent := stage{stream: stream, buffer: (*buffer)[:stageSize]}, 0
	for i := range o.files {
		file := &o.files[i]
		staged.addBytes(o.Bytes[sent:file.at])
		staged.add(file.records.Len(), file.records.ReadPart)
		sent = file.at
	}
	staged.addBytes(o.Bytes[sent:])
	staged.flush()
	return staged.err
}
