package sim

import (
	"time"

	"klamm/zkstore"
)

// scheduleFault draws faults one after another, often close enough to overlap.
func (w *world) scheduleFault() {
	w.after(w.between(100*time.Millisecond, 4*time.Second), func() {
		if w.now.Sub(started) >= faultyTime {
			return
		}
		faults := []func(*host){
			(*host).kill, (*host).kill, (*host).cutPower, (*host).pause, (*host).pause,
			(*host).expireSession, (*host).resetConnections, (*host).loseZooKeeperMessage, (*host).deleteController,
		}
		victim, fault := w.hosts[w.random.IntN(brokerCount)], faults[w.random.IntN(len(faults))]
		if victim.process != nil && !w.now.Before(w.calmUntil) {
			fault(victim)
		}
		w.scheduleFault()
	})
}

// kill ends the process. The page cache, and so every write, survives.
func (h *host) kill() {
	h.world.log("FAULT broker %d is killed", h.advertised.ID)
	h.disk = h.disk.AfterKill()
	h.die()
}

// cutPower also loses what was not synced. If every write is synced it strikes
// all brokers at once. If not, replication makes up for the loss only while the
// broker is not the last of an ISR, so it strikes one and no fault may overlap.
func (h *host) cutPower() {
	w := h.world
	victims := w.hosts
	if !w.options.Flush {
		if !w.healthy() {
			return
		}
		victims, w.calmUntil = []*host{h}, w.now.Add(3*sessionTimeout)
	}
	for _, victim := range victims {
		if victim.process != nil {
			w.log("FAULT broker %d loses power", victim.advertised.ID)
			victim.disk = victim.disk.AfterPowerCut(w.random)
			victim.die()
		}
	}
}

func (h *host) die() {
	w, p := h.world, h.process
	h.process, p.dead = nil, true
	p.dropConnections()
	h.expireAfterSilence(p.Member.Store(), func() bool { return true })
	w.after(w.between(0, 3*sessionTimeout), h.boot)
}

// pause stops the process for a while, often past its session and its lag time.
func (h *host) pause() {
	w, p := h.world, h.process
	if p.paused {
		return
	}
	w.log("FAULT broker %d pauses", p.id)
	p.paused = true
	h.expireAfterSilence(p.Member.Store(), func() bool { return p.paused })
	w.after(w.between(0, 3*sessionTimeout), func() {
		w.log("broker %d resumes", p.id)
		p.paused = false
	})
}

func (h *host) expireAfterSilence(session *zkstore.Store, stillSilent func() bool) {
	h.world.after(sessionTimeout, func() {
		if stillSilent() {
			h.world.log("the session of broker %d expires", h.advertised.ID)
			h.world.tree.Expire(session)
		}
	})
}

// expireSession leaves a broker running, and leading, that ZooKeeper thinks dead.
func (h *host) expireSession() {
	h.world.log("FAULT the session of broker %d expires", h.advertised.ID)
	h.world.tree.Expire(h.process.Member.Store())
}

func (h *host) resetConnections() {
	h.world.log("FAULT the connections of broker %d are reset", h.advertised.ID)
	h.process.dropConnections()
}

func (p *process) dropConnections() {
	for _, l := range p.links {
		l.hangUp(errReset)
	}
	for _, c := range p.accepted {
		c.closeServer()
	}
	p.accepted = nil
}

func (h *host) loseZooKeeperMessage() {
	w := h.world
	w.log("FAULT broker %d will lose a ZooKeeper message", h.advertised.ID)
	if w.random.IntN(2) == 0 {
		w.tree.LoseReply(h.process.Member.Store())
	} else {
		w.tree.LoseRequest(h.process.Member.Store())
	}
}

// deleteController is the operator's cure for a stuck controller.
func (h *host) deleteController() {
	h.world.log("FAULT /controller is deleted")
	_ = h.world.observer.Raw().Delete("/controller", zkstore.AnyVersion) // There may be none just now.
}
