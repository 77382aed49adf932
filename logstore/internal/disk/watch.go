package disk

import (
	"sync/atomic"
	"time"

	"klamm/internal/vfs"
)

// A call that hangs cannot report it. So each call holds a pass, which shows a
// watcher that the same call is still there. The call itself reads no clock.
type pass struct {
	// state counts the calls that have held the pass, above the kind of the current one.
	state atomic.Uint32

	// These belong to the watcher.
	seen   uint32
	waited time.Duration
}

type callKind uint32

const (
	noCall callKind = iota
	access          // Requests may be waiting for it.
	syncing
	callKinds = 4
)

func (p *pass) begin(kind callKind) { p.state.Add(uint32(kind)) }
func (p *pass) end(kind callKind)   { p.state.Add(callKinds - uint32(kind)) }

// Stall is for how long the oldest calls have been waiting for a disk.
type Stall struct {
	Access time.Duration // Opening, reading or writing.
	Sync   time.Duration
}

// Watch looks at the calls in flight. One that was there at the last look is
// taken to have waited for elapsed more. Only one goroutine may call it at a time.
func (d *Disk) Watch(elapsed time.Duration) (stall Stall) {
	for i := range d.passes {
		p := &d.passes[i]
		state := p.state.Load()
		if p.waited += elapsed; state != p.seen {
			p.seen, p.waited = state, 0
		}
		switch callKind(state % callKinds) {
		case access:
			stall.Access = max(stall.Access, p.waited)
		case syncing:
			stall.Sync = max(stall.Sync, p.waited)
		}
	}
	return stall
}

// Open implements vfs.FS for the small files beside the segments. Their users are
// few, so they are watched if a pass is free, and never wait for one.
func (d *Disk) Open(path string, mode vfs.Mode) (vfs.File, error) {
	select {
	case held := <-d.sideGate:
		held.begin(access)
		defer func() {
			held.end(access)
			d.sideGate <- held
		}()
	default:
	}
	return d.FS.Open(path, mode)
}
