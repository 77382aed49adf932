package sim

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/controller"
)

const resendDelay = 100 * time.Millisecond

// controllerLink is the controller's queue for one broker.
type controllerLink struct {
	*link
	queue   []controller.Message
	sending bool
}

// stand is the loop of controller.Controller, for the broker's latest session.
func (p *process) stand() {
	w, wake := p.world, make(chan struct{}, 1)
	machine := controller.NewMachine(p.ControllerOptions(), p.Member.Store(), func() {
		if len(wake) == 0 {
			wake <- struct{}{}
		}
	})
	var links [brokerCount]controllerLink
	for i := range links {
		links[i].link = p.newLink("controller")
	}
	var run *task
	run = w.spawn(p, wake, func() time.Time {
		again := machine.Step(w.now)
		for _, message := range machine.Outbox() {
			links[message.To].queue = append(links[message.To].queue, message)
		}
		for i := range links {
			links[i].sendNext(machine, run)
		}
		return again
	})
	p.machine, p.machineRun = machine, run
}

// sendNext keeps one message in flight, until it is answered or unwanted.
func (l *controllerLink) sendNext(machine *controller.Machine, run *task) {
	for !l.sending && len(l.queue) > 0 && !machine.Wants(l.queue[0]) {
		l.queue = l.queue[1:]
	}
	if l.sending || len(l.queue) == 0 {
		return
	}
	w, message := l.world, l.queue[0]
	l.sending = true
	l.send(message.To, message.Request, func(response kmsg.Response, err error) {
		pause := resendDelay
		if err == nil && !run.ended {
			l.queue, pause = l.queue[1:], 0
			machine.Replied(w.now, message, response)
		}
		w.after(pause, func() {
			l.sending = false
			w.poke(run)
		})
	})
}
