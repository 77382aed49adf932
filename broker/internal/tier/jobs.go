package tier

import (
	"context"
	"sync"
	"time"

	"klamm/internal/wakeup"
)

// job is work that waits for the store or the disk. It runs beside the steps and
// touches none of their state; a later step calls then with its outcome.
type job struct {
	work   func(context.Context) error
	then   func(now time.Time, err error)
	cancel context.CancelFunc

	cancelled bool
	err       error
}

// abandon asks the job to stop. Its outcome still comes, as an error.
func (j *job) abandon() {
	if j.cancelled = true; j.cancel != nil {
		j.cancel()
	}
}

// pool runs so many jobs at a time, in order.
type pool struct {
	spawn   func(work func(context.Context))
	wake    chan struct{}
	waiting []*job
	running int

	mu       sync.Mutex // Guards finished.
	finished []*job
}

func (p *pool) add(j *job) { p.waiting = append(p.waiting, j) }

func (p *pool) start(limit int) {
	for ; len(p.waiting) > 0 && p.running < limit; p.waiting = p.waiting[1:] {
		j := p.waiting[0]
		var abandoned context.Context
		if abandoned, j.cancel = context.WithCancel(context.Background()); j.cancelled {
			j.cancel()
		}
		p.running++
		p.spawn(func(life context.Context) {
			defer context.AfterFunc(life, j.cancel)()
			if j.err = abandoned.Err(); j.err == nil {
				j.err = j.work(abandoned)
			}
			p.mu.Lock()
			defer p.mu.Unlock()
			p.finished = append(p.finished, j)
			wakeup.Signal(p.wake)
		})
	}
}

// finish hands over the outcomes that have come.
func (p *pool) finish(now time.Time) {
	p.mu.Lock()
	finished := p.finished
	p.finished = nil
	p.mu.Unlock()
	for _, j := range finished {
		p.running--
		if j.cancel(); j.cancelled {
			j.err = context.Canceled
		}
		j.then(now, j.err)
	}
}
