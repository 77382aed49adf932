package sim

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
	"klamm/broker/internal/replica"
	"klamm/internal/wire"
	"klamm/kafka"
)

const requestTimeout = 3 * time.Second

var (
	errReset    = errors.New("connection reset")
	errTimedOut = errors.New("request timed out")
)

// link is one party's way to other brokers. Like peer.Conn it dials when it
// must, and hangs up after a failure; unlike it, it can pipeline.
type link struct {
	world *world
	name  string
	owner *process // Nil for a client's.
	conn  *conn
}

// conn is a TCP connection: ordered, with delays, and either end can go first.
type conn struct {
	link   *link
	server *process

	awaiting       []exchange // Sent and unanswered.
	toServerAt     time.Time  // When the last frame sent each way arrives.
	toClientAt     time.Time
	clientIsClosed bool

	session    network.Session
	serving    *task
	unserved   [][]byte
	replies    []network.Reply
	pipelining bool
}

type exchange struct {
	request kmsg.Request
	id      int32
	done    func(kmsg.Response, error)
}

// send calls done later, and only while the link's owner is running.
func (l *link) send(to kafka.BrokerID, request kmsg.Request, done func(kmsg.Response, error)) {
	w := l.world
	if to < 0 || w.hosts[to].process == nil {
		w.after(w.delay(), func() { l.deliver(func() { done(nil, errReset) }) })
		return
	}
	if server := w.hosts[to].process; l.conn == nil || l.conn.server != server {
		l.hangUp(errReset)
		l.conn = server.accept(l)
	}
	c, id := l.conn, w.random.Int32()
	frame, err := wire.AppendRequest(nil, request, id, l.name)
	w.must(err)
	c.awaiting = append(c.awaiting, exchange{request, id, done})
	w.travel(&c.toServerAt, func() {
		w.log("%s -> %d: %s, %d bytes", l.name, to, kmsg.NameForKey(request.Key()), len(frame))
		c.unserved = append(c.unserved, frame[wire.LengthSize:])
		w.poke(c.serving)
	})
	w.after(requestTimeout, func() {
		if len(c.awaiting) > 0 && c.awaiting[0].id == id {
			c.closeClient(errTimedOut)
		}
	})
}

func (l *link) hangUp(cause error) {
	if l.conn != nil {
		l.conn.closeClient(cause)
	}
}

// deliver runs a callback as the link's owner, as soon as that can run.
func (l *link) deliver(callback func()) {
	var once *task
	once = l.world.spawn(l.owner, nil, func() time.Time {
		once.ended = true
		callback()
		return time.Time{}
	})
}

// delay is mostly a LAN's, and now and then long enough to be overtaken by events.
func (w *world) delay() time.Duration {
	if w.now.Sub(started) < faultyTime && w.random.IntN(200) == 0 {
		return w.between(0, 2*time.Second)
	}
	return w.between(100*time.Microsecond, 10*time.Millisecond)
}

// travel runs arrive after a delay, and after all that went the same way before.
func (w *world) travel(lastArrival *time.Time, arrive func()) {
	if when := w.now.Add(w.delay()); when.After(*lastArrival) {
		*lastArrival = when
	}
	w.at(*lastArrival, arrive)
}

// closeClient fails what is unanswered. Requests on their way still arrive.
func (c *conn) closeClient(cause error) {
	if c.clientIsClosed {
		return
	}
	c.clientIsClosed = true
	if c.link.conn == c {
		c.link.conn = nil
	}
	for _, lost := range c.awaiting {
		c.link.deliver(func() { lost.done(nil, cause) })
	}
	c.awaiting = nil
	c.link.world.travel(&c.toServerAt, c.closeServer)
}

func (c *conn) closeServer() {
	if c.serving.ended {
		return
	}
	c.serving.ended = true
	if !c.server.dead {
		for _, reply := range c.replies {
			reply.Abandon()
		}
	}
	c.link.world.travel(&c.toClientAt, func() { c.closeClient(errReset) })
}

// serve is the connection loop of package network, as a step function.
func (c *conn) serve() (again time.Time) {
	for !c.serving.ended {
		if len(c.unserved) > 0 && (len(c.replies) == 0 || (c.pipelining && c.session.Pipelines(c.unserved[0]))) {
			c.serveNext()
		} else if len(c.replies) == 0 {
			break
		} else if again = c.pollOldest(); !again.IsZero() {
			return again
		}
	}
	return time.Time{}
}

func (c *conn) serveNext() {
	w, frame := c.link.world, c.unserved[0]
	c.unserved, c.pipelining = c.unserved[1:], c.session.Pipelines(frame)
	reply, err := c.session.Serve(background, w.now, frame)
	if err != nil {
		w.log("%d hangs up on %s: %v", c.server.id, c.link.name, err)
		c.closeServer()
		return
	}
	c.replies = append(c.replies, reply)
}

func (c *conn) pollOldest() (again time.Time) {
	w := c.link.world
	var out network.Output
	again, err := c.replies[0].Poll(w.now, &out)
	if !again.IsZero() {
		return again
	}
	c.replies = c.replies[1:]
	if errors.Is(err, replica.ErrOlderConnection) {
		w.log("%d hangs up on %s: %v", c.server.id, c.link.name, err)
		c.closeServer()
		return time.Time{}
	}
	w.must(err)
	frame, err := out.Take()
	w.must(err)
	w.travel(&c.toClientAt, func() {
		if c.clientIsClosed {
			return
		}
		answered := c.awaiting[0]
		c.awaiting = c.awaiting[1:]
		response, err := wire.ReadResponse(frame[wire.LengthSize:], answered.request, answered.id)
		w.must(err)
		c.link.deliver(func() { answered.done(response, err) })
	})
	return time.Time{}
}
