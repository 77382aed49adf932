package controller

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wakeup"
	"klamm/kafka"
	"klamm/zkstore"
)

// stopGrace is how long Run waits for ZooKeeper once it has been told to stop.
const stopGrace = 2 * time.Second

// Controller runs a Machine in real time, and delivers its messages. It is safe
// for concurrent use.
type Controller struct {
	opts    Options
	dial    func(kafka.BrokerID, kafka.Endpoint) Conn
	active  atomic.Bool
	running atomic.Pointer[loop]
}

// New returns a Controller that does nothing until Run. dial must not block.
func New(opts Options, dial func(kafka.BrokerID, kafka.Endpoint) Conn) *Controller {
	return &Controller{opts: opts, dial: dial}
}

// loop is one call of Run. Only its goroutine steps the machine.
type loop struct {
	*Controller
	machine *Machine
	woken   chan struct{}
	calls   chan call
	replies chan reply
	done    chan struct{}
	links   map[kafka.BrokerID]*link
	senders sync.WaitGroup
}

type call struct {
	request  kmsg.Request
	response chan kmsg.Response
}

// Run takes part in elections, and controls the cluster whenever it wins, until
// ctx or the store's session ends. The broker must have registered in that
// session. Run can then be called again with the next one.
//
// If ZooKeeper is out of reach when ctx ends, Run closes the store, since
// nothing else ends a call that is waiting for it.
func (c *Controller) Run(ctx context.Context, store *zkstore.Store) {
	l := &loop{
		Controller: c,
		woken:      make(chan struct{}, 1), calls: make(chan call), replies: make(chan reply, maxWaitingReplies),
		done: make(chan struct{}), links: map[kafka.BrokerID]*link{},
	}
	l.machine = NewMachine(c.opts, store, l.wake)
	c.running.Store(l)

	var watchdog sync.WaitGroup
	watchdog.Go(func() { l.closeIfStuck(ctx, store) })
	l.run(ctx, store)

	c.active.Store(false)
	l.machine.Close()
	l.dispatch(ctx)
	l.senders.Wait()
	close(l.done)
	watchdog.Wait()
}

func (l *loop) run(ctx context.Context, store *zkstore.Store) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-store.Expired():
			return
		case call := <-l.calls:
			response := l.machine.Handle(time.Now(), call.request)
			l.dispatch(ctx)
			call.response <- response
			continue
		case reply := <-l.replies:
			l.machine.Replied(time.Now(), reply.message, reply.response)
			continue
		case <-l.woken:
		case <-timer.C:
		}
		timer.Reset(time.Until(l.machine.Step(time.Now())))
		l.dispatch(ctx)
	}
}

func (l *loop) wake() {
	wakeup.Signal(l.woken)
}

func (l *loop) closeIfStuck(ctx context.Context, store *zkstore.Store) {
	select {
	case <-l.done:
		return
	case <-ctx.Done():
	}
	select {
	case <-l.done:
	case <-time.After(stopGrace):
		store.Close()
	}
}

// dispatch makes the links match what the machine wants sent.
func (l *loop) dispatch(ctx context.Context) {
	l.active.Store(l.machine.Active())
	for id, link := range l.links {
		if !l.machine.Wants(link.first) {
			link.cancel()
			delete(l.links, id)
		}
	}
	shared := broadcasts{}
	for _, message := range l.machine.Outbox() {
		if !l.machine.Wants(message) {
			continue
		}
		if l.links[message.To] == nil {
			l.links[message.To] = l.openLink(ctx, message)
		}
		l.links[message.To].queue <- parcel{message, shared.of(message.Request)}
	}
}

// Active reports whether this broker is the controller, as far as it knows.
func (c *Controller) Active() bool { return c.active.Load() }

// Handle is [Machine.Handle]. It fails only if ctx ends, in which case the
// request may still take effect.
func (c *Controller) Handle(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	l := c.running.Load()
	if l == nil || !c.Active() {
		return notController(req), nil
	}
	call := call{req, make(chan kmsg.Response, 1)}
	select {
	case l.calls <- call:
	case <-l.done:
		return notController(req), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case response := <-call.response:
		return response, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// TopicConfigChanged is [Machine.TopicConfigChanged]. It does not block.
func (c *Controller) TopicConfigChanged(topic string) {
	if l := c.running.Load(); l != nil {
		l.machine.TopicConfigChanged(topic)
	}
}
