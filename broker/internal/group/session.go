package group

import (
	"time"

	"go.uber.org/zap"

	"klamm/kafka"
)

// Heartbeat keeps a member's session alive. Its error is how the member learns
// that it must join again.
func (p *Partition) Heartbeat(now time.Time, caller Caller) error {
	g := p.groups[caller.Group]
	m, err := g.findCurrent(caller)
	if err != nil {
		return err
	}
	if m.heardAt = now; g.state == PreparingRebalance {
		return kafka.RebalanceInProgress
	}
	return nil
}

// Leave removes a member. An operator names a static one by its instance id alone.
func (p *Partition) Leave(now time.Time, caller Caller) error {
	g := p.groups[caller.Group]
	if g != nil && g.invited[caller.Member] {
		g.withdrawInvitation(now, caller.Member)
		return nil
	}
	if g != nil && caller.Member == "" && g.byInstance[caller.Instance] != nil {
		caller.Member = g.byInstance[caller.Instance].id
	}
	m, err := g.find(caller)
	if err == nil {
		g.evict(now, m, "a member left")
	}
	return err
}

func (g *group) evict(now time.Time, m *member, reason string) {
	g.log("Removing a member", zap.String("member", string(m.id)), zap.String("reason", reason))
	g.remove(m)
	g.rebalance(now, reason)
}

// watchSession keeps one timer for the member. A heartbeat only notes the time,
// and the timer, when it fires, sets itself again from that.
func (g *group) watchSession(now time.Time, m *member) {
	var check func(now time.Time)
	check = func(now time.Time) {
		if m.answerJoin != nil || m.answerSync != nil {
			m.heardAt = now
		}
		switch ends := m.heardAt.Add(max(m.SessionTimeout, time.Millisecond)); {
		case g.byID[m.id] != m:
		case ends.After(now):
			g.shard.At(ends, check)
		default:
			g.evict(now, m, "a member's session timed out")
		}
	}
	m.heardAt = now
	check(now)
}
