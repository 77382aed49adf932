package controller

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/controller/internal/cluster"
	"klamm/internal/wakeup"
	"klamm/kafka"
	"klamm/zkstore"
)

const (
	// retryDelay is the pause before work that failed is tried again.
	retryDelay = time.Second
	// idleDelay is what Step asks for when no timer is set.
	idleDelay = time.Hour
)

// Machine is a broker's part in controlling the cluster, for one ZooKeeper
// session: a candidate, and the controller whenever it wins. It starts no
// goroutine and reads no clock, so one history of calls gives one result.
//
// Only TopicConfigChanged may be called concurrently with other methods.
type Machine struct {
	opts  Options
	store *zkstore.Store
	marks *marks

	unwatch func()    // Cancels the watch on /controller. Nil until that is set.
	standAt time.Time // When to look at /controller again, after a failure.
	term    *term     // Nil unless this broker is the controller.
}

// NewMachine returns a candidate for a broker that has registered in the
// store's session. wake asks for a call of Step. It may be called from any
// goroutine, or from inside the Machine's methods, and must not block.
func NewMachine(opts Options, store *zkstore.Store, wake func()) *Machine {
	m := &Machine{opts: opts, store: store, marks: &marks{wake: wake}}
	m.marks.put(mark{kind: controllerZnode})
	return m
}

// Active reports whether this broker is the controller, as far as it knows.
func (m *Machine) Active() bool { return m.term != nil }

// Step stands for election if the post is free, and does the work that watches
// and timers have made due. It returns when it wants to be called again.
func (m *Machine) Step(now time.Time) (next time.Time) {
	select {
	case <-m.store.Expired():
		m.endTerm(zkstore.ErrSessionExpired)
		return now.Add(idleDelay)
	default:
	}
	if len(m.marks.take(controllerZnode)) > 0 || due(m.standAt, now) {
		m.standAt = time.Time{}
		if err := m.stand(now); err != nil {
			m.opts.Logger.Warn("Could not take part in the controller election; trying again", zap.Error(err))
			m.standAt = now.Add(retryDelay)
		}
	}
	next = wakeup.Earliest(now.Add(idleDelay), m.standAt)
	if m.term == nil {
		m.marks.take(topicSettings)
		return next
	}
	m.term.runTimers(now)
	m.settle(now)
	if m.term == nil {
		return next
	}
	return wakeup.Earliest(next, m.term.nextTimer())
}

// stand makes this broker's role agree with /controller.
func (m *Machine) stand(now time.Time) (err error) {
	if m.unwatch == nil {
		if m.unwatch, err = m.store.WatchController(m.marks.watcher(mark{kind: controllerZnode})); err != nil {
			return err
		}
	}
	holder, err := m.store.Controller()
	_, garbled := errors.AsType[*zkstore.BadNodeError](err)
	if err != nil && !garbled {
		return err
	}
	named := holder.ID == m.opts.ID
	if named && holder.Mine && m.term != nil {
		return nil
	}
	m.endTerm(errors.New("/controller has changed"))

	switch {
	case garbled || named && !holder.Mine:
		// This broker's earlier sessions are over, since it has registered.
		m.opts.Logger.Warn("Deleting /controller, behind which no controller stands", zap.Error(err))
		if err := m.store.VacateController(); err != nil {
			return err
		}
	case holder.ID != kafka.NoBroker && !holder.Mine:
		return nil
	}
	fence, err := m.store.Elect(m.opts.ID, now)
	if errors.Is(err, zkstore.ErrExists) {
		return nil
	}
	if err != nil {
		return err
	}
	m.opts.Logger.Info("Elected controller", zap.Int32("epoch", int32(fence.Epoch())))
	m.term = newTerm(m, fence, now)
	return nil
}

// settle brings ZooKeeper and the outbox up to date with the view, and reports
// whether that succeeded.
func (m *Machine) settle(now time.Time) bool {
	err := m.term.settle(now)
	if err != nil {
		m.failed(now, err)
	}
	return err == nil
}

// failed ends the term if that is what an error means. Any other error has
// left marks on what must be read again.
func (m *Machine) failed(now time.Time, err error) {
	switch {
	case endsTerm(err):
		m.endTerm(err)
		m.marks.put(mark{kind: controllerZnode})
		m.marks.wake()
	case errors.Is(err, errUnsettled):
		m.marks.wake()
	default:
		m.opts.Logger.Warn("The controller could not finish its work; trying again", zap.Error(err))
		m.term.retryAt = now.Add(retryDelay)
	}
}

func endsTerm(err error) bool {
	return errors.Is(err, zkstore.ErrFenced) || errors.Is(err, zkstore.ErrSessionExpired)
}

func (m *Machine) endTerm(reason error) {
	if m.term != nil {
		m.opts.Logger.Info("No longer the controller", zap.String("reason", reason.Error()))
		m.term.unwatchAll()
		m.term = nil
	}
}

// Close gives up the post, if this broker holds it, and cancels all watches.
// It is not needed once the session is over.
func (m *Machine) Close() {
	if m.unwatch != nil {
		m.unwatch()
	}
	if m.term == nil {
		return
	}
	fence := m.term.fence
	m.endTerm(errors.New("the broker is stopping, or its session is over"))
	if err := fence.Resign(); err != nil && !endsTerm(err) {
		m.opts.Logger.Warn("Could not delete /controller; it goes with the session", zap.Error(err))
	}
}

// Outbox returns the messages that have become due since the last call. Each
// broker must get its own in order, and each must end in Replied unless the
// Machine no longer Wants it.
func (m *Machine) Outbox() []Message {
	if m.term == nil {
		return nil
	}
	messages := make([]Message, len(m.term.outbox))
	for i, out := range m.term.outbox {
		messages[i] = Message{To: out.To, Endpoint: out.Endpoint, Epoch: out.Epoch, Request: out.Request, term: m.term.fence.Epoch()}
	}
	m.term.outbox = nil
	return messages
}

// Wants reports whether a message should still be sent, or sent again: the
// term goes on, and so does the broker's registration.
func (m *Machine) Wants(msg Message) bool {
	return m.term != nil && m.term.fence.Epoch() == msg.term && m.term.view.Wants(msg.inView())
}

// Replied takes in the response to a message. It leaves the consequences to Step.
func (m *Machine) Replied(now time.Time, msg Message, resp kmsg.Response) {
	if !m.Wants(msg) {
		return
	}
	if retry := m.term.view.Replied(msg.inView(), resp); retry {
		m.term.later(now, mark{kind: refusals, broker: msg.To})
	}
	m.marks.wake()
}

// TopicConfigChanged says that a topic's settings have changed, or with "" the
// broker's. An offline partition may now be allowed an unclean election.
func (m *Machine) TopicConfigChanged(topic string) {
	m.marks.watcher(mark{kind: topicSettings, topic: topic})()
}

func (msg Message) inView() cluster.Message {
	return cluster.Message{To: msg.To, Epoch: msg.Epoch, Endpoint: msg.Endpoint, Request: msg.Request}
}

// due reports whether a timer, which is zero while it is not set, has run out.
func due(timer, now time.Time) bool { return !timer.IsZero() && !timer.After(now) }
