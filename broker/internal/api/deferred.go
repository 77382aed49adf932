package api

import (
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
)

// deferredPoll is only a backstop: whoever holds a deferred reply finishes it,
// if only by failing it.
const deferredPoll = time.Hour

// deferredReply is a response that another goroutine completes.
type deferredReply struct {
	call
	response kmsg.Response
	hangUp   error // If set by the time of finish, the connection is closed instead.
	finished atomic.Bool
	parked   atomic.Bool
}

// deferring is like answering, for a handler whose response is complete only
// when it calls finish. That may be at once, or later under another's lock.
func deferring[Request kmsg.Request, Response kmsg.Response](handle func(c call, request Request, response Response, finish func())) func(call, []byte) (network.Reply, error) {
	return decoding(func(c call, request Request) (network.Reply, error) {
		r := &deferredReply{call: c, response: request.ResponseKind()}
		handle(c, request, r.response.(Response), r.finish)
		return r, nil
	})
}

func (r *deferredReply) finish() {
	if r.finished.Store(true); r.parked.Load() {
		r.waiter.Wake()
	}
}

// Poll implements network.Reply.
func (r *deferredReply) Poll(now time.Time, out *network.Output) (time.Time, error) {
	if r.parked.Store(true); !r.finished.Load() {
		return now.Add(deferredPoll), nil
	}
	if r.hangUp != nil {
		return time.Time{}, r.hangUp
	}
	return time.Time{}, r.respond(now, out, r.response)
}

// Abandon implements network.Reply. The work goes on without its client.
func (r *deferredReply) Abandon() {}

// afterAll returns a function that calls finish on its nth call, from whichever
// goroutine makes it. With n zero, finish is called at once.
func afterAll(n int, finish func()) func() {
	if n == 0 {
		finish()
	}
	var calls atomic.Int64
	return func() {
		if calls.Add(1) == int64(n) {
			finish()
		}
	}
}
