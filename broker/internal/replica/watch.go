package replica

import (
	"math"

	"klamm/internal/wakeup"
	"klamm/kafka"
)

// change is a set of things that can happen to a partition.
type change uint8

const (
	appended      change = 1 << iota // The log's end moved.
	committed                        // The high watermark moved.
	followerStart                    // A follower's log start moved.
	stateChanged                     // The role, the ISR, a setting or the log start changed.
)

// A watch ties a waiting request to one partition, so that the request is woken
// by what it waits for and never has to poll. Firing one only sets a mark and
// signals a channel, which is why it may happen under the partition's lock.
type watch struct {
	// wakeOn is what may complete the request. A stateChanged always may.
	wakeOn change
	// awaits is the high watermark below which a commit is no news.
	awaits kafka.Offset
	// Either a connection is woken directly, or through a fetch's entry.
	wake  chan<- struct{}
	entry *fetchEntry

	slot int // One more than its index in Partition.watches; 0 if it is in none.
}

// The methods below are called with Partition.mu held.

func (p *Partition) addWatch(w *watch) {
	if w.slot == 0 {
		p.watches = append(p.watches, w)
		w.slot = len(p.watches)
	}
}

func (p *Partition) removeWatch(w *watch) {
	if w.slot == 0 {
		return
	}
	last := len(p.watches) - 1
	moved := p.watches[last]
	p.watches[w.slot-1], moved.slot = moved, w.slot
	p.watches[last], w.slot = nil, 0
	p.watches = p.watches[:last]
}

func (p *Partition) notify(what change) { p.fire(what, math.MaxInt64) }

func (p *Partition) notifyCommitted(highWatermark kafka.Offset) { p.fire(committed, highWatermark) }

func (p *Partition) fire(what change, highWatermark kafka.Offset) {
	for _, w := range p.watches {
		wakes := what&(w.wakeOn|stateChanged) != 0 && highWatermark >= w.awaits
		switch {
		case w.entry == nil && wakes:
			wakeup.Signal(w.wake)
		case w.entry != nil && (wakes || what == committed):
			// A new watermark is not worth waking a follower for, but it must
			// be in the next reply that the follower gets.
			w.entry.markChanged(wakes)
		}
	}
}

// Waiter is a connection's means of being woken when a write completes. Only a
// connection's oldest write is waited for, so one is enough.
type Waiter struct{ watch watch }

// NewWaiter returns a waiter that signals wake.
func NewWaiter(wake chan<- struct{}) *Waiter { return &Waiter{watch{wake: wake}} }

// Wake signals the waiter's connection.
func (w *Waiter) Wake() { wakeup.Signal(w.watch.wake) }

// await keeps the waiter's watch on the partition for as long as done is false.
func (p *Partition) await(waiter *Waiter, done bool, wakeOn change, highWatermark kafka.Offset) {
	if done {
		p.removeWatch(&waiter.watch)
		return
	}
	waiter.watch.wakeOn, waiter.watch.awaits = wakeOn, highWatermark
	p.addWatch(&waiter.watch)
}
