package sim

import (
	"math"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/interbroker"
	"klamm/internal/vfs"
)

func (p *process) killNow() {
	p.world.note(killed, "broker %d", p.id)
	p.kill()
}

// kill ends the process. The page cache, and so every write, survives.
func (p *process) kill() { p.die(p.disk.AfterKill()) }

// die ends the process, and leaves a disk for the next.
func (p *process) die(disk *vfs.Mem) {
	p.process, p.dead, p.disk = nil, true, disk
	p.dropConnections()
	p.fallSilent(never)
	p.world.at(p.spell(), p.boot)
}

// stop is a controlled shutdown, with one attempt at the handover.
func (p *process) stop() {
	w := p.world
	w.note(stopped, "broker %d", p.id)
	p.stopping = true
	request := kmsg.NewPtrControlledShutdownRequest()
	request.Version, request.BrokerID, request.BrokerEpoch = interbroker.ControlledShutdown, int32(p.id), int64(p.Member.Epoch())
	p.newLink("stopping").send(p.Cluster.Current().Controller, request, func(kmsg.Response, error) { p.exit() })
}

// exit is the end of a broker that is not killed. If it has synced everything, the
// power may go afterwards.
func (p *process) exit() {
	p.dropConnections()
	p.candidate.end()
	p.session.Close()
	err := p.Logs.Close()
	p.world.log("broker %d has stopped, with the error %v", p.id, err)
	switch {
	case p.dead:
	case err == nil && !p.mayGiveUp && p.world.oneIn(2):
		p.die(p.disk.AfterPowerCut(nil))
	default:
		p.kill()
	}
}

// dispensable reports whether every committed record would still be on some
// replica without this host's disk. Nothing is promised beyond that.
func (h *host) dispensable() bool {
	return !slices.ContainsFunc(h.world.livePartitions(), func(p *partition) bool { return !p.survivesWithout(h) })
}

// losePower drops some of what was not synced, if that is within the promise.
func (p *process) losePower() bool {
	w := p.world
	if !w.flush {
		if !p.dispensable() {
			return false
		}
		p.forfeit()
	}
	w.note(powerCut, "broker %d", p.id)
	p.die(p.disk.AfterPowerCut(w.random))
	return true
}

// forfeit stops counting on what the disk holds.
func (h *host) forfeit() {
	h.lostWrites = true
	for _, p := range h.world.livePartitions() {
		if len(p.state.ISR) == 1 && p.state.ISR[0] == h.id {
			h.world.note(lastMemberLost, "%v", p)
		}
	}
}

func (p *process) cutPower() { p.losePower() }

// cutAllPower strikes all brokers if they sync every write, and else as many as it may.
func (p *process) cutAllPower() {
	w := p.world
	if w.flush {
		w.note(blackout, "every write was synced")
	}
	for _, h := range someOf(w, brokerCount, w.hosts) {
		if h.process != nil && !h.process.losePower() {
			h.process.killNow()
		}
	}
}

func (p *process) wipe() {
	if p.dispensable() {
		p.world.note(wiped, "broker %d", p.id)
		p.forfeit()
		clear(p.replicas)
		p.fullUntil = 0
		p.die(p.world.newDisk())
	}
}

func (p *process) crashInWrite() { p.crashSoon(crashedInWrite, 20) }

// crashSoon ends the process just before one of its next changes to the disk. The
// step that it is in runs on, but reaches neither the disk that is kept, nor the
// network, nor ZooKeeper.
func (p *process) crashSoon(as Happening, within int) {
	w := p.world
	p.beforeChange(within, func(op vfs.Op) error {
		if p.process == p {
			as = crashedInWrite
		}
		w.note(as, "broker %d, before the %s of %s", p.id, op.Name, op.Path)
		if w.oneIn(2) || !p.losePower() {
			p.kill()
		}
		w.tree.Expire(p.session)
		return nil
	})
}

// beforeChange strikes once, before one of the next so many changes to the disk.
func (p *process) beforeChange(within int, strike func(vfs.Op) error) {
	left := p.world.random.IntN(within)
	p.disk.Intercept(func(op vfs.Op) error {
		if op.Changes && !p.dead && p.world.faulty() {
			if left--; left == -1 {
				return strike(op)
			}
		}
		return nil
	})
}

// failDisk has one of the next changes to the disk fail.
func (p *process) failDisk() {
	p.beforeChange(20, func(op vfs.Op) error {
		p.world.note(diskFailed, "broker %d, at the %s of %s", p.id, op.Name, op.Path)
		p.mayGiveUp = true
		return syscall.EIO
	})
}

// fillDisk leaves room for a few more writes, or for none.
func (p *process) fillDisk() {
	const roomy = math.MaxInt64 / 2
	w, h := p.world, p.host
	h.disk.SetCapacity(logDir, roomy)
	space, err := h.disk.Space(logDir)
	w.must(err)
	room := max(0, w.random.Int64N(4000)-1000)
	h.disk.SetCapacity(logDir, roomy-space.Usable+room)
	p.mayGiveUp = p.mayGiveUp || h.lacksReserve()
	h.fullUntil = max(h.fullUntil, h.spell()+time.Nanosecond)
	w.note(diskFilled, "broker %d has %d bytes left, until %dms", h.id, room, h.fullUntil.Milliseconds())
	w.at(h.fullUntil, func() {
		if w.elapsed >= h.fullUntil {
			h.disk.SetCapacity(logDir, roomy)
		}
	})
}
