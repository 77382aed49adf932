package group

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"klamm/kafka"
)

// awaitJoin has a member wait for the join phase, which it starts if need be.
func (g *group) awaitJoin(now time.Time, m *member, answer func(Joined), reason string) {
	g.finishJoin(m, refusedJoin(m.id, kafka.RebalanceInProgress)) // An earlier try, on another connection.
	m.answerJoin = answer
	g.joining++
	g.rebalance(now, reason)
}

// rebalance makes sure that a join phase is running. The members that are not
// part of it yet learn of it from their next heartbeat.
func (g *group) rebalance(now time.Time, reason string) {
	if g.state != PreparingRebalance {
		g.log("Rebalancing", zap.String("reason", reason))
		for _, m := range g.members {
			m.releaseSync(now, Synced{Err: kafka.RebalanceInProgress})
		}
		g.gathering = g.state == Empty && g.Settings.InitialRebalanceDelay > 0
		g.enter(now, PreparingRebalance)
		g.round++
		if deadline := now.Add(g.rebalanceTimeout()); g.gathering {
			g.gather(now, deadline)
		} else {
			g.inThisRound(deadline, g.endJoinPhase)
		}
	}
	g.endJoinPhaseIfComplete(now)
}

// inThisRound sets a timer that fires only if the join phase is still this one.
func (g *group) inThisRound(when time.Time, fire func(now time.Time)) {
	round := g.round
	g.shard.At(when, func(now time.Time) {
		if g.round == round && g.state == PreparingRebalance {
			fire(now)
		}
	})
}

// gather holds a new group's first join phase open for as long as members keep
// coming, so that an application's start costs one rebalance, not one for each.
func (g *group) gather(now, deadline time.Time) {
	soFar := len(g.members)
	g.inThisRound(now.Add(min(g.Settings.InitialRebalanceDelay, deadline.Sub(now))), func(now time.Time) {
		if len(g.members) > soFar && now.Before(deadline) {
			g.gather(now, deadline)
		} else {
			g.endJoinPhase(now)
		}
	})
}

func (g *group) endJoinPhaseIfComplete(now time.Time) {
	if g.state == PreparingRebalance && !g.gathering && g.joining == len(g.members) && len(g.invited) == 0 {
		g.endJoinPhase(now)
	}
}

// endJoinPhase forms the next generation. A static member that is absent keeps
// its place until its session ends.
func (g *group) endJoinPhase(now time.Time) {
	g.gathering = false
	for _, m := range slices.Clone(g.members) {
		if m.answerJoin == nil && m.instance == "" {
			g.log("A member did not join the rebalance in time", zap.String("member", string(m.id)))
			g.remove(m)
		}
	}
	switch {
	case len(g.members) == 0:
		g.generation++
		g.protocol, g.leader = "", ""
		g.enter(now, Empty)
		g.log("The group is empty")
		g.store(now, nil)
	case g.joining == 0: // Nobody is here to lead.
		g.inThisRound(now.Add(max(g.rebalanceTimeout(), time.Second)), g.endJoinPhase)
	default:
		g.startGeneration(now)
	}
}

func (g *group) startGeneration(now time.Time) {
	if leader := g.byID[g.leader]; leader == nil || leader.answerJoin == nil {
		g.leader = g.members[slices.IndexFunc(g.members, func(m *member) bool { return m.answerJoin != nil })].id
	}
	g.generation++
	g.protocol = g.electProtocol()
	g.enter(now, CompletingRebalance)
	for _, m := range g.members {
		m.assignment, m.owesSync = nil, true
	}
	for _, m := range g.members {
		if m.answerJoin != nil {
			m.heardAt = now
			g.finishJoin(m, g.joinedAs(m))
		}
	}
	// A leader that heartbeats but never assigns would hold up everyone.
	generation := g.generation
	g.shard.At(now.Add(g.rebalanceTimeout()), func(now time.Time) {
		if g.generation != generation || g.state == PreparingRebalance {
			return
		}
		for _, m := range slices.Clone(g.members) {
			if m.owesSync && g.byID[m.id] == m {
				g.evict(now, m, "a member did not ask for its assignment in time")
			}
		}
	})
}
