package network

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"klamm/kafka"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// echo answers each frame with itself. A frame that starts with "pipe" may be
// pipelined, one that ends in "wait" is held until released, one that ends in
// "soon" is held for a moment, one that ends in "pause" pauses reading, and
// "bad" is refused.
type echo struct {
	served    chan string
	released  atomic.Bool
	abandoned atomic.Int32
	wake      atomic.Value
	paused    atomic.Value
}

func (e *echo) Open(_ Peer, wake chan<- struct{}) Session {
	e.wake.Store(wake)
	return e
}

func (e *echo) release() {
	e.released.Store(true)
	e.wake.Load().(chan<- struct{}) <- struct{}{}
}

func (e *echo) Probation() int { return 0 }

func (e *echo) PausedUntil() time.Time {
	until, _ := e.paused.Load().(time.Time)
	return until
}

func (e *echo) Pipelines(frame []byte) bool { return strings.HasPrefix(string(frame), "pipe") }

func (e *echo) Serve(_ context.Context, now time.Time, frame []byte) (Reply, error) {
	if string(frame) == "bad" {
		return nil, errors.New("a bad request")
	}
	if strings.HasSuffix(string(frame), "pause") {
		e.paused.Store(now.Add(time.Hour))
	}
	e.served <- string(frame)
	return echoReply{e, string(frame), now}, nil
}

type echoReply struct {
	*echo
	text    string
	arrived time.Time
}

func (r echoReply) Poll(now time.Time, out *Output) (time.Time, error) {
	if strings.HasSuffix(r.text, "wait") && !r.released.Load() {
		return now.Add(time.Hour), nil
	}
	if due := r.arrived.Add(5 * time.Millisecond); strings.HasSuffix(r.text, "soon") && now.Before(due) {
		return due, nil
	}
	out.Bytes = append(out.Bytes, framed([]byte(r.text))...)
	return time.Time{}, nil
}

func (r echoReply) Abandon() { r.abandoned.Add(1) }

type fixture struct {
	*echo
	t       *testing.T
	address string
	logs    *observer.ObservedLogs
}

func serveEcho(t *testing.T, change func(*Options)) fixture {
	t.Helper()
	listener, err := Listen(kafka.Endpoint{Listener: "TEST", Host: "127.0.0.1"})
	require.NoError(t, err)
	core, logs := observer.New(zap.InfoLevel)
	f := fixture{echo: &echo{served: make(chan string, 2*maxPendingReplies)}, t: t, address: listener.Endpoint.Address(), logs: logs}
	options := Options{
		Handler: f.echo, Logger: zap.New(core), MaxRequestBytes: 1 << 20, MaxQueuedBytes: 1 << 16,
		ConnectionLimits: func(Peer) ConnectionLimits { return ConnectionLimits{math.MaxInt, math.MaxInt, math.MaxInt} },
	}
	if change != nil {
		change(&options)
	}
	var serving sync.WaitGroup
	serving.Go(func() { NewServer(options).Serve(t.Context(), listener) })
	t.Cleanup(serving.Wait)
	return f
}

type client struct {
	net.Conn
	t      *testing.T
	frames *FrameReader
}

func (f fixture) send(requests ...string) client {
	conn, err := net.Dial("tcp", f.address)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	var stream []byte
	for _, request := range requests {
		stream = append(stream, framed([]byte(request))...)
	}
	_, err = conn.Write(stream)
	require.NoError(f.t, err)
	return client{conn, f.t, NewFrameReader(conn, 1<<20)}
}

func (c client) expect(replies ...string) {
	c.t.Helper()
	for _, want := range replies {
		frame, err := c.frames.Next()
		require.NoError(c.t, err)
		require.Equal(c.t, want, string(frame))
	}
}

func (c client) expectHangUp() {
	c.t.Helper()
	_, err := c.frames.Next()
	require.True(c.t, isHangUp(err), "got %v", err)
}

func TestPipelinedRequestsStartEarlyAndAnswerInOrder(t *testing.T) {
	f := serveEcho(t, nil)
	c := f.send("first", "pipe 1 wait", "pipe 2", "other", "pipe 3 soon", "pipe 4")
	c.expect("first")
	for _, want := range []string{"first", "pipe 1 wait", "pipe 2"} {
		require.Equal(t, want, <-f.served)
	}
	require.Empty(t, f.served, "a request of another kind waits for the pipelined ones")
	f.release()
	c.expect("pipe 1 wait", "pipe 2", "other", "pipe 3 soon", "pipe 4")
}

func TestPendingRepliesAreBounded(t *testing.T) {
	f := serveEcho(t, nil)
	requests := strings.Split(strings.Repeat("pipe wait,", maxPendingReplies+10)+"last", ",")
	c := f.send(requests...)
	for range maxPendingReplies {
		<-f.served
	}
	wakeFirst := f.wake.Load()
	f.send("another client").expect("another client")
	require.Equal(t, "another client", <-f.served, "the first client's next request has not been read")

	f.wake.Store(wakeFirst)
	f.release()
	c.expect(requests...)
}

func TestAClientThatLeavesAbandonsItsReplies(t *testing.T) {
	f := serveEcho(t, nil)
	c := f.send("pipe wait", "pipe")
	<-f.served
	<-f.served
	require.NoError(t, c.Close())
	require.Eventually(t, func() bool { return f.abandoned.Load() == 2 }, time.Minute, time.Millisecond)
	require.Zero(t, f.logs.Len())
}

func TestABadRequestClosesOnlyItsConnectionWithOneLogLine(t *testing.T) {
	f := serveEcho(t, nil)
	bystander := f.send("before")
	bystander.expect("before")

	c := f.send("pipe soon", "bad", "never")
	c.expect("pipe soon")
	c.expectHangUp()
	oversized := f.send()
	_, err := io.WriteString(oversized, "GET / HTTP/1.1\r\n")
	require.NoError(t, err)
	oversized.expectHangUp()

	large := strings.Repeat("x", 300_000) // More than all queued requests may take together.
	_, err = bystander.Write(framed([]byte(large)))
	require.NoError(t, err)
	bystander.expect(large)
	require.Eventually(t, func() bool { return f.logs.Len() == 2 }, time.Minute, time.Millisecond)
	var causes string
	for _, line := range f.logs.All() {
		causes += line.ContextMap()["error"].(string)
	}
	require.Contains(t, causes, "a bad request")
	require.Contains(t, causes, "socket.request.max.bytes")
}

func TestIdleConnectionsAreClosed(t *testing.T) {
	f := serveEcho(t, func(o *Options) { o.MaxIdle = 20 * time.Millisecond })
	f.send().expectHangUp()
	f.send("wait", "behind it").expectHangUp()
}

func TestConnectionsOverTheLimitAreRefused(t *testing.T) {
	f := serveEcho(t, func(o *Options) {
		o.ConnectionLimits = func(Peer) ConnectionLimits { return ConnectionLimits{10, 10, 1} }
	})
	f.send("one").expect("one")
	f.send().expectHangUp()
}

func TestATakenPortSaysWhatToDo(t *testing.T) {
	first, err := Listen(kafka.Endpoint{Listener: "TEST", Host: "127.0.0.1"})
	require.NoError(t, err)
	defer first.Close()
	_, err = Listen(first.Endpoint)
	require.ErrorContains(t, err, "change `listeners`")
}

func TestAPauseFollowsItsReplyAndEndsWithTheIdleTime(t *testing.T) {
	f := serveEcho(t, func(o *Options) { o.MaxIdle = time.Second })
	c := f.send("pipe 1", "pipe pause", "pipe 3")
	c.expect("pipe 1", "pipe pause")
	_, err := c.frames.Next()
	require.Error(t, err)
	require.Len(t, f.served, 2)
}
