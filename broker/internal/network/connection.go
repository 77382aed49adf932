package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"klamm/internal/wakeup"
)

// connection is the loop that reads one client's requests.
type connection struct {
	server  *Server
	session Session
	frames  *FrameReader
	replies *replyQueue
	// pipelining says whether the last request was one that pipelines.
	pipelining bool
}

// serveConnection returns the reason for which the connection ended.
func (s *Server) serveConnection(ctx context.Context, conn *net.TCPConn, peer Peer) error {
	socket := &timedSocket{Conn: conn, maxIdle: s.options.MaxIdle, opened: time.Now()}
	var raw syscall.RawConn // Nil over TLS, where nothing may bypass the cipher.
	var err error
	if peer.Protocol.UsesTLS() {
		socket.Conn, err = s.handshake(ctx, conn, &peer)
	} else {
		raw, err = conn.SyscallConn()
	}
	if err != nil {
		_ = conn.Close()
		return err
	}
	c := connection{
		server:  s,
		frames:  NewFrameReader(socket, s.options.MaxRequestBytes),
		replies: newReplyQueue(socket, raw),
	}
	c.frames.lowWater = lowWaterOf(socket.Conn)
	c.session = s.options.Handler.Open(peer, c.replies.wake)
	defer c.frames.Release()
	defer context.AfterFunc(ctx, c.replies.interrupt)()

	for err = c.serveProbation(ctx, socket.opened); err == nil; {
		err = c.serveNext(ctx)
	}
	if !isHangUp(err) {
		_ = c.replies.shrinkTo(0) // The requests before a bad one still get their replies.
	}
	if failure := c.replies.close(); errors.Is(err, net.ErrClosed) {
		return failure
	}
	return err
}

// serveNext reads one request, serves it and queues its reply.
func (c *connection) serveNext(ctx context.Context) error {
	length, err := c.frames.Length()
	if errors.Is(err, errBadLength) {
		return fmt.Errorf("%w (socket.request.max.bytes); the client may be speaking TLS or HTTP", err)
	} else if err != nil {
		return err
	}
	if err := c.sitOutPause(ctx); err != nil {
		return err
	}
	if memory := c.server.requestMemory; memory != nil && length > idleBufferSize {
		share := min(int64(length), c.server.options.MaxQueuedBytes)
		if err := memory.Acquire(ctx, share); err != nil {
			return err
		}
		defer memory.Release(share)
	}
	frame, err := c.frames.Next()
	if err != nil {
		return err
	}

	// Only a run of requests that pipeline may overlap. Any other must see the effects of all before it.
	pipelines := c.session.Pipelines(frame)
	mayBePending := 0
	if pipelines && c.pipelining {
		mayBePending = maxPendingReplies - 1
	}
	c.pipelining = pipelines
	if err := c.replies.shrinkTo(mayBePending); err != nil {
		return err
	}
	if err := c.sitOutPause(ctx); err != nil { // One of those replies may have earned another.
		return err
	}
	reply, err := c.session.Serve(ctx, time.Now(), frame)
	if err != nil {
		return err
	}
	// While more requests are at hand, replies wait to share a write.
	return c.replies.add(reply, !c.frames.Buffered())
}

// sitOutPause keeps a client that is over its quota waiting. The replies that it
// has earned are sent first, since they tell it why.
func (c *connection) sitOutPause(ctx context.Context) error {
	until := c.session.PausedUntil()
	if until.IsZero() || !time.Now().Before(until) {
		return nil
	}
	if err := c.replies.shrinkTo(0); err != nil {
		return err
	}
	// A pause counts as idle time, or a client that has gone could hold its place for days.
	end := wakeup.Earliest(until, c.replies.socket.idleAt())
	if wakeup.Wait(ctx, nil, end); end.Before(until) {
		return os.ErrDeadlineExceeded
	}
	return ctx.Err()
}

// isHangUp tells the ordinary ends of a connection from those worth a log line.
func isHangUp(err error) bool {
	for _, ordinary := range []error{
		io.EOF, net.ErrClosed, os.ErrDeadlineExceeded, context.Canceled, syscall.ECONNRESET, syscall.EPIPE,
	} {
		if errors.Is(err, ordinary) {
			return true
		}
	}
	return false
}
