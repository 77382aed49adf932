package sim

import (
	"errors"
	"slices"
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

// party is a place in the network: a broker's id, or outside for every client.
type party = kafka.BrokerID

const (
	outside    party = brokerCount
	partyCount       = brokerCount + 1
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
	link               *link
	server             *process
	toServer, toClient direction

	awaiting       []*exchange // Sent and unanswered.
	clientIsClosed bool

	session              network.Session
	serving              *task
	unserved, unanswered []*exchange
	pipelining           bool
}

type direction struct {
	from, to    party
	lastArrival moment
}

type exchange struct {
	request kmsg.Request
	id      int32
	frame   []byte
	reply   network.Reply
	done    func(kmsg.Response, error)
}

func (l *link) party() party {
	if l.owner == nil {
		return outside
	}
	return l.owner.id
}

// send calls done later, and only while the link's owner is running.
func (l *link) send(to kafka.BrokerID, request kmsg.Request, done func(kmsg.Response, error)) {
	w := l.world
	if l.owner != nil && l.owner.dead {
		return
	}
	if to < 0 || w.hosts[to].process == nil {
		w.after(w.delay(), func() { l.deliver(func() { done(nil, errReset) }) })
		return
	}
	if server := w.hosts[to].process; l.conn == nil || l.conn.server != server {
		l.hangUp(errReset)
		l.conn = server.accept(l)
	}
	c, e := l.conn, &exchange{request: request, id: w.random.Int32(), done: done}
	frame, err := wire.AppendRequest(make([]byte, 0, 256), request, e.id, l.name)
	w.must(err)
	e.frame, c.awaiting = frame[wire.LengthSize:], append(c.awaiting, e)
	w.travel(&c.toServer, func() {
		if w.tracing() {
			w.log("%s -> %d: %s", l.name, to, describe(request))
		}
		c.unserved = append(c.unserved, e)
		c.serving.poke()
	})
	w.after(requestTimeout, func() {
		if len(c.awaiting) > 0 && c.awaiting[0] == e {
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
	if l.owner == nil {
		l.world.after(0, callback)
		return
	}
	l.owner.inbox = append(l.owner.inbox, callback)
	l.owner.reader.poke()
}

// readInbox runs one callback, so that the witness sees what each has done.
func (p *process) readInbox() time.Time {
	if len(p.inbox) > 0 {
		callback := p.inbox[0]
		if p.inbox = slices.Delete(p.inbox, 0, 1); len(p.inbox) > 0 {
			p.reader.poke()
		}
		callback()
	}
	return time.Time{}
}

// delay is mostly a LAN's, and now and then long enough to be overtaken by events.
func (w *world) delay() time.Duration {
	if w.faulty() && w.oneIn(200) {
		w.tally[delayed]++
		return w.upTo(pick(w, []time.Duration{sessionTimeout / 4, sessionTimeout, 2 * requestTimeout}))
	}
	return 100*time.Microsecond + w.upTo(10*time.Millisecond)
}

// travel runs arrive after a delay, and after all that went the same way before.
// What meets a cut is sent again when that ends, even if its sender has given up.
func (w *world) travel(way *direction, arrive func()) {
	way.lastArrival = max(way.lastArrival, max(w.elapsed, w.cutUntil[way.from][way.to])+w.delay())
	w.at(way.lastArrival, arrive)
}

func (p *process) accept(from *link) *conn {
	wake := make(chan struct{}, 1)
	c := &conn{
		link: from, server: p, session: p.server.Open(network.Peer{Listener: listener}, wake),
		toServer: direction{from: from.party(), to: p.id}, toClient: direction{from: p.id, to: from.party()},
	}
	c.serving = p.world.spawn(p, wake, c.serve)
	p.accepted = append(p.accepted, c)
	return c
}

func (p *process) newLink(role string) *link {
	l := &link{world: p.world, name: role + "-" + p.name, owner: p}
	p.links = append(p.links, l)
	return l
}

func (p *process) dropConnections() {
	for _, l := range p.links {
		l.hangUp(errReset)
	}
	for _, c := range p.accepted {
		c.closeServer()
	}
	p.accepted = nil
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
	c.link.world.travel(&c.toServer, c.closeServer)
}

func (c *conn) closeServer() {
	if c.serving.ended {
		return
	}
	c.serving.ended = true
	if !c.server.dead {
		for _, e := range c.unanswered {
			e.reply.Abandon()
		}
	}
	c.link.world.travel(&c.toClient, func() { c.closeClient(errReset) })
}

// serve is the connection loop of package network, as a step function.
func (c *conn) serve() (again time.Time) {
	for !c.serving.isOver() {
		if len(c.unserved) > 0 && (len(c.unanswered) == 0 || (c.pipelining && c.session.Pipelines(c.unserved[0].frame))) {
			c.serveNext()
		} else if len(c.unanswered) == 0 {
			break
		} else if again = c.pollOldest(); !again.IsZero() {
			return again
		}
	}
	return time.Time{}
}

func (c *conn) serveNext() {
	e := c.unserved[0]
	c.unserved, c.pipelining = slices.Delete(c.unserved, 0, 1), c.session.Pipelines(e.frame)
	var err error
	if e.reply, err = c.session.Serve(background, c.link.world.now, e.frame); err != nil {
		c.refuse(err)
		return
	}
	c.unanswered = append(c.unanswered, e)
}

func (c *conn) refuse(cause error) {
	c.link.world.log("%d hangs up on %s: %v", c.server.id, c.link.name, cause)
	c.closeServer()
}

func (c *conn) pollOldest() (again time.Time) {
	w, e := c.link.world, c.unanswered[0]
	var out network.Output
	again, err := e.reply.Poll(w.now, &out)
	if !again.IsZero() || c.server.dead {
		return again
	}
	c.unanswered = slices.Delete(c.unanswered, 0, 1)
	if errors.Is(err, replica.ErrOlderConnection) {
		c.refuse(err)
		return time.Time{}
	}
	w.must(err)
	frame, err := out.Take()
	w.must(err)
	response, err := wire.ReadResponse(frame[wire.LengthSize:], e.request, e.id)
	w.must(err)
	c.server.witnessOrders(e.request, response)
	w.travel(&c.toClient, func() {
		if c.clientIsClosed {
			return
		}
		if w.tracing() {
			w.log("%s <- %d: %s", c.link.name, c.server.id, describe(response))
		}
		c.awaiting = slices.Delete(c.awaiting, 0, 1)
		c.link.deliver(func() { e.done(response, err) })
	})
	return time.Time{}
}
