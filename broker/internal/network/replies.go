package network

import (
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"klamm/internal/wakeup"
)

// maxPendingReplies bounds the requests that a connection has started and not
// answered. At the bound, it is not read.
const maxPendingReplies = 1024

// replyQueue sends a connection's replies in request order.
type replyQueue struct {
	socket *timedSocket
	raw    syscall.RawConn
	wake   chan struct{}

	mu      sync.Mutex // Guards the rest, and writing to the socket.
	shrunk  sync.Cond  // Signalled when pending gets shorter or failure is set.
	pending []Reply    // From head on; only the first is ever polled.
	head    int
	out     Output
	failure error

	// The sender is the goroutine for late replies. The first one starts it.
	timer   *time.Timer
	timerAt time.Time // Zero while the timer is not set.
	stop    chan struct{}
	sender  sync.WaitGroup
}

func newReplyQueue(socket *timedSocket, raw syscall.RawConn) *replyQueue {
	q := &replyQueue{socket: socket, raw: raw, wake: make(chan struct{}, 1), stop: make(chan struct{})}
	q.shrunk.L = &q.mu
	return q
}

// add queues a reply. With flush, it also sends all that are ready.
func (q *replyQueue) add(reply Reply, flush bool) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.head > 0 && len(q.pending) == cap(q.pending) {
		kept := copy(q.pending, q.pending[q.head:])
		clear(q.pending[kept:])
		q.pending, q.head = q.pending[:kept], 0
	}
	q.pending = append(q.pending, reply)
	if flush {
		q.sendReady()
	}
	return q.failure
}

// shrinkTo waits until at most limit replies are pending.
func (q *replyQueue) shrinkTo(limit int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.pending)-q.head > limit {
		q.sendReady()
	}
	for len(q.pending)-q.head > limit && q.failure == nil {
		q.shrunk.Wait()
	}
	return q.failure
}

// sendReady sends the replies up to the first that is not ready.
func (q *replyQueue) sendReady() {
	if q.failure != nil || q.head == len(q.pending) {
		return
	}
	defer q.shrunk.Signal()
	for more := true; more; {
		var refusal error
		more, refusal = q.gather()
		if err := q.out.send(q.socket, q.raw); err != nil {
			q.fail(err)
			return
		}
		if refusal != nil {
			q.fail(refusal)
			return
		}
	}
}

// gather moves ready replies to the output, and reports whether it stopped only
// because the output is full.
func (q *replyQueue) gather() (more bool, err error) {
	now := time.Now()
	q.out.prepare()
	for q.head < len(q.pending) {
		if len(q.out.Bytes) >= maxGathered {
			return true, nil
		}
		again, err := q.pending[q.head].Poll(now, &q.out)
		if err == nil && !again.IsZero() {
			// The reader may be waiting for this reply, and so not see the socket idle.
			idleAt := q.socket.idleAt()
			if !idleAt.IsZero() && !now.Before(idleAt) {
				return false, os.ErrDeadlineExceeded
			}
			q.pollBy(wakeup.Earliest(again, idleAt), now)
			return false, nil
		}
		q.pending[q.head] = nil
		q.head++
		if err != nil {
			return false, err
		}
	}
	q.pending, q.head = q.pending[:0], 0
	return false, nil
}

// pollBy makes sure of a poll no later than deadline. A timer that is set for
// earlier stays: an early poll is harmless, and most replies never need it.
func (q *replyQueue) pollBy(deadline, now time.Time) {
	switch {
	case q.timer == nil:
		q.timer = time.NewTimer(deadline.Sub(now))
		q.sender.Go(q.sendLate)
	case q.timerAt.IsZero() || deadline.Before(q.timerAt):
		q.timer.Reset(deadline.Sub(now))
	default:
		return
	}
	q.timerAt = deadline
}

func (q *replyQueue) sendLate() {
	for {
		timedOut := false
		select {
		case <-q.wake:
		case <-q.timer.C:
			timedOut = true
		case <-q.stop:
			return
		}
		q.mu.Lock()
		if timedOut {
			q.timerAt = time.Time{}
		}
		q.sendReady()
		q.mu.Unlock()
	}
}

// fail closes the socket, which also ends the reader's wait.
func (q *replyQueue) fail(err error) {
	if q.failure == nil {
		q.failure = err
	}
	_ = q.socket.Close()
	q.shrunk.Signal()
}

// interrupt ends the connection from another goroutine.
func (q *replyQueue) interrupt() {
	_ = q.socket.Close() // First, since a blocked write holds the lock.
	q.mu.Lock()
	defer q.mu.Unlock()
	q.fail(net.ErrClosed)
}

// close abandons what is pending and returns the error that ended sending.
func (q *replyQueue) close() error {
	q.interrupt()
	close(q.stop)
	q.sender.Wait()
	if q.timer != nil {
		q.timer.Stop()
	}
	for _, reply := range q.pending[q.head:] {
		reply.Abandon()
	}
	return q.failure
}
