package sim

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/controller"
	"klamm/internal/wakeup"
)

const resendDelay = 100 * time.Millisecond

// candidate is the loop of controller.Controller, for one session of a broker.
type candidate struct {
	*controller.Machine
	run   *task
	links [brokerCount]controllerLink
}

// controllerLink is the controller's queue for one broker.
type controllerLink struct {
	*link
	queue   []controller.Message
	sending bool
}

func (p *process) stand() {
	w, wake := p.world, make(chan struct{}, 1)
	c := &candidate{Machine: controller.NewMachine(p.ControllerOptions(), p.session, func() { wakeup.Signal(wake) })}
	for i := range c.links {
		c.links[i].link = p.newLink("controller")
	}
	c.run = w.spawn(p, wake, func() time.Time {
		again := c.Step(w.now)
		for _, message := range c.Outbox() {
			w.witnessController(c, message.Request)
			c.links[message.To].queue = append(c.links[message.To].queue, message)
		}
		for i := range c.links {
			c.sendNext(&c.links[i])
		}
		return again
	})
	p.candidate = c
}

func (c *candidate) end() {
	c.run.ended = true
	c.Close()
	for i := range c.links {
		c.links[i].hangUp(errReset)
	}
}

// sendNext keeps one message in flight, until it is answered or unwanted. An
// unwanted one may still arrive, after those that follow on a new connection.
func (c *candidate) sendNext(l *controllerLink) {
	if l.sending && len(l.queue) > 0 && !c.Wants(l.queue[0]) {
		l.hangUp(errReset)
	}
	for !l.sending && len(l.queue) > 0 && !c.Wants(l.queue[0]) {
		l.queue = l.queue[1:]
	}
	if l.sending || len(l.queue) == 0 {
		return
	}
	w, message := l.world, l.queue[0]
	l.sending = true
	l.send(message.To, message.Request, func(response kmsg.Response, err error) {
		pause := resendDelay
		if err == nil && !c.run.ended {
			l.queue, pause = l.queue[1:], 0
			c.Replied(w.now, message, response)
		}
		w.after(pause, func() {
			l.sending = false
			c.run.poke()
		})
	})
}

// controller returns the running broker that /controller names, or nil.
func (w *world) controller() *process {
	holder, err := w.observer.Controller()
	if w.must(err); holder.ID < 0 {
		return nil
	}
	return w.hosts[holder.ID].process
}
