package group

import (
	"cmp"
	"time"

	"go.uber.org/zap"

	"klamm/kafka"
)

// Sync is a member's request for its assignment. The leader's carries them all.
type Sync struct {
	Caller
	// ProtocolType and Protocol are checked unless they are empty.
	ProtocolType, Protocol string
	Assignments            map[MemberID][]byte
}

// Synced is the answer to a Sync.
type Synced struct {
	Err                    error
	ProtocolType, Protocol string
	Assignment             []byte
}

// Sync calls answer once the leader's assignment is stored, or at once with a
// refusal. It keeps the request's byte slices.
func (p *Partition) Sync(now time.Time, request Sync, answer func(Synced)) {
	g := p.groups[request.Group]
	m, err := g.findCurrent(request.Caller)
	switch {
	case err != nil:
	case cmp.Or(request.ProtocolType, g.protocolType) != g.protocolType, cmp.Or(request.Protocol, g.protocol) != g.protocol:
		err = kafka.InconsistentGroupProtocol
	case g.state == PreparingRebalance:
		err = kafka.RebalanceInProgress
	}
	if err != nil {
		answer(Synced{Err: err})
		return
	}
	m.finishSync(Synced{Err: kafka.RebalanceInProgress}) // An earlier try, on another connection.
	m.answerSync, m.owesSync = answer, false
	if g.state == Stable {
		g.handOut(now, m)
	} else if m.id == g.leader {
		g.assign(now, request.Assignments)
	}
}

func (g *group) assign(now time.Time, assignments map[MemberID][]byte) {
	for _, m := range g.members {
		m.assignment = assignments[m.id]
	}
	generation := g.generation
	g.store(now, func(now time.Time, err error) {
		if g.generation != generation || g.state != CompletingRebalance {
			return // Whatever moved the group on has answered the members.
		}
		if err != nil {
			for _, m := range g.members {
				m.releaseSync(now, Synced{Err: err})
			}
			g.rebalance(now, "the assignment could not be stored")
			return
		}
		g.enter(now, Stable)
		g.log("The group is stable", zap.Int("members", len(g.members)), zap.String("protocol", g.protocol))
		for _, m := range g.members {
			g.handOut(now, m)
		}
	})
}

func (g *group) handOut(now time.Time, m *member) {
	m.releaseSync(now, Synced{ProtocolType: g.protocolType, Protocol: g.protocol, Assignment: m.assignment})
}

// releaseSync answers a member that was waiting, and restarts its session.
func (m *member) releaseSync(now time.Time, result Synced) {
	if m.answerSync != nil {
		m.heardAt = now
		m.finishSync(result)
	}
}
