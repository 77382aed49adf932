package sim

import (
	"time"

	"klamm/zkstore"
)

// faults are those that strike a running broker.
var faults = []func(*process){
	(*process).killNow, (*process).stop, (*process).cutPower, (*process).cutAllPower, (*process).wipe,
	(*process).crashInWrite, (*process).fillDisk, (*process).failDisk, (*process).pause,
	(*process).cutOneWay, (*process).cutBothWays, (*process).isolate, (*process).cutFromZooKeeper, (*process).resetConnections,
	(*process).expireSession, (*process).loseZooKeeperMessages, (*process).deleteController, (*process).ambushController,
}

// startFaults gives the run a pace and a few kinds of fault of its own. Runs with
// all kinds would be alike, and none would repeat one kind often enough to go deep.
func (w *world) startFaults() {
	kinds := someOf(w, 2+w.random.IntN(len(faults)/2), faults)
	w.repeat(pick(w, []time.Duration{time.Second, 2 * time.Second, 4 * time.Second}), func() {
		if victim := w.victim(); victim != nil && !victim.stopping {
			pick(w, kinds)(victim)
		}
	})
	w.archive.startFaults()
}

// victim favours the leaders and the controller. It is nil if the broker is down.
func (w *world) victim() *process {
	if leader := pick(w, w.livePartitions()).state.Leader; leader >= 0 && w.oneIn(3) {
		return w.hosts[leader].process
	}
	if w.oneIn(5) {
		return w.controller()
	}
	return pick(w, w.hosts).process
}

// spell draws the end of a fault, which is often past a session and a lag time.
func (h *host) spell() moment {
	until := h.world.elapsed + h.world.upTo(3*sessionTimeout)
	h.troubledUntil = max(h.troubledUntil, until)
	return until
}

func (p *process) pause() {
	p.pausedUntil = max(p.pausedUntil, p.spell())
	p.world.note(paused, "broker %d, until %dms", p.id, p.pausedUntil.Milliseconds())
	p.fallSilent(p.pausedUntil)
}

// fallSilent has ZooKeeper hear nothing from the broker for a while.
func (p *process) fallSilent(until moment) {
	if w, session := p.world, p.session; until > w.elapsed+sessionTimeout {
		w.after(sessionTimeout, func() {
			if session.Connected() {
				w.log("ZooKeeper gives up the session of broker %d", p.id)
				w.tree.Expire(session)
			}
		})
	}
}

func (w *world) cut(from, to party, until moment) {
	if from != to {
		w.cutUntil[from][to] = max(w.cutUntil[from][to], until)
	}
}

func (p *process) otherParty() party {
	return (p.id + 1 + party(p.world.random.IntN(partyCount-1))) % partyCount
}

func (p *process) cutOneWay() {
	ends, until := someOf(p.world, 2, []party{p.id, p.otherParty()}), p.spell()
	p.world.note(cutOneWay, "from %d to %d, until %dms", ends[0], ends[1], until.Milliseconds())
	p.world.cut(ends[0], ends[1], until)
}

func (p *process) cutBothWays() { p.cutFrom(p.otherParty(), p.spell()) }

func (p *process) cutFrom(other party, until moment) {
	p.world.note(cutBothWays, "between %d and %d, until %dms", p.id, other, until.Milliseconds())
	p.world.cut(p.id, other, until)
	p.world.cut(other, p.id, until)
}

// isolate leaves the broker its clients, and sometimes ZooKeeper.
func (p *process) isolate() {
	until := p.spell()
	for _, other := range p.world.hosts {
		if other != p.host {
			p.cutFrom(other.id, until)
		}
	}
	if p.world.oneIn(2) {
		p.blockZooKeeper(until)
	}
}

func (p *process) cutFromZooKeeper() { p.blockZooKeeper(p.spell()) }

// blockZooKeeper holds up the loops that call ZooKeeper. The rest serves on.
func (p *process) blockZooKeeper(until moment) {
	until = max(until, p.keeper.blockedUntil)
	p.world.note(cutOff, "broker %d, until %dms", p.id, until.Milliseconds())
	p.keeper.blockedUntil, p.candidate.run.blockedUntil = until, until
	p.fallSilent(until)
}

func (p *process) resetConnections() {
	p.world.note(reset, "broker %d", p.id)
	p.dropConnections()
}

// expireSession leaves a broker running, and leading, that ZooKeeper thinks dead.
func (p *process) expireSession() {
	p.world.note(expired, "broker %d", p.id)
	p.world.tree.Expire(p.session)
}

func (p *process) loseZooKeeperMessages() {
	w := p.world
	for range 1 + w.random.IntN(4) {
		if w.oneIn(3) {
			w.note(requestLost, "broker %d, at a coming write", p.id)
			w.tree.LoseRequest(p.session)
		} else {
			w.note(replyLost, "broker %d, at a coming write", p.id)
			w.tree.LoseReply(p.session)
		}
	}
}

// deleteController is the operator's cure for a stuck controller.
func (p *process) deleteController() {
	p.world.note(deposed, "by an operator")
	p.world.vacateController()
}

func (w *world) vacateController() {
	_ = w.observer.Raw().Delete("/controller", zkstore.AnyVersion) // There may be none just now.
}

// ambushController stops the controller in the middle of its work. Either its
// session ends there, or this broker takes over before it goes on unawares.
func (p *process) ambushController() {
	w := p.world
	w.ambush = func() {
		old := w.controller()
		if old == nil || !w.faulty() {
			return
		}
		w.note(ambushed, "broker %d", old.id)
		if rival := p.candidate.run; old != p && !rival.isOver() && max(rival.blockedUntil, p.pausedUntil) <= w.elapsed {
			w.vacateController()
			w.step(rival)
		} else {
			w.tree.Expire(old.session)
		}
	}
}

func (w *world) springAmbush() {
	if ambush := w.ambush; ambush != nil {
		w.ambush = nil
		for _, t := range w.topics {
			for _, p := range t.partitions {
				p.witnessState() // One call can write several, and their watches are yet to fire.
			}
		}
		ambush()
	}
}
