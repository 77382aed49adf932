package group

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"klamm/internal/coordrecord"
	"klamm/kafka"
)

// Join is a member's request to be part of the next generation.
type Join struct {
	Caller
	Profile
	ProtocolType string
	// NeedsInvitation has a new member fetch an id first, so that its retries
	// do not add a member each (KIP-394).
	NeedsInvitation bool
	// CanSkipAssignment says that a returning static leader can be told that it
	// leads without having to assign (KIP-814).
	CanSkipAssignment bool
}

// Joined is the answer to a Join.
type Joined struct {
	Err                    error
	Member, Leader         MemberID
	Generation             Generation
	ProtocolType, Protocol string
	// Members is for the leader only, which assigns from it.
	Members        []Member
	SkipAssignment bool
}

func refusedJoin(id MemberID, cause error) Joined {
	return Joined{Err: cause, Member: id, Generation: NoGeneration}
}

// Join calls answer when the generation is formed, or at once with a refusal.
// It keeps the request's byte slices.
func (p *Partition) Join(now time.Time, request Join, answer func(Joined)) {
	if err := p.checkJoin(&request); err != nil {
		answer(refusedJoin(request.Member, err))
		return
	}
	g := p.ensure(request.Group)
	if err := g.join(now, request, answer); err != nil {
		g.dropIfUnused()
		answer(refusedJoin(request.Member, err))
	}
}

func (p *Partition) checkJoin(request *Join) error {
	longest := max(len(request.Instance), len(request.ClientID)) + len("-") + len(uuid.Nil.String())
	// A protocol that is offered twice would be counted twice.
	offered := map[string]bool{}
	request.Protocols = slices.DeleteFunc(request.Protocols, func(protocol Protocol) bool {
		longest = max(longest, len(protocol.Name))
		repeated := offered[protocol.Name]
		offered[protocol.Name] = true
		return repeated
	})
	switch {
	case request.SessionTimeout < p.Settings.MinSessionTimeout || request.SessionTimeout > p.Settings.MaxSessionTimeout:
		return kafka.InvalidSessionTimeout
	case max(longest, len(request.ProtocolType)) > coordrecord.MaxStringLength:
		return kafka.InvalidRequest
	case request.Member != "" && p.groups[request.Group] == nil:
		return kafka.UnknownMemberID
	}
	return nil
}

// join returns an error only if it has not called answer.
func (g *group) join(now time.Time, request Join, answer func(Joined)) error {
	known := g.byID[request.Member]
	if request.Instance != "" {
		known = g.byInstance[request.Instance]
	}
	switch {
	case !g.hasRoomFor(known):
		if known != nil {
			g.evict(now, known, "the group is over group.max.size")
		}
		return kafka.GroupMaxSizeReached
	case !g.accepts(request):
		return kafka.InconsistentGroupProtocol
	case request.Member == "":
		return g.joinUnnamed(now, request, known, answer)
	case g.invited[request.Member] && request.Instance == "":
		delete(g.invited, request.Member)
		g.admit(now, request, answer)
		return nil
	}
	m, err := g.find(request.Caller)
	if err != nil {
		return err
	}
	m.heardAt = now
	// The same request again means that its answer was lost. But a leader that
	// rejoins a stable group has seen the topics change, and wants to assign.
	if unchanged := slices.EqualFunc(m.Protocols, request.Protocols, sameProtocol); unchanged &&
		(g.state == CompletingRebalance || (g.state == Stable && m.id != g.leader)) {
		answer(g.joinedAs(m))
		return nil
	}
	g.setProfile(m, request.Profile)
	g.awaitJoin(now, m, answer, "a member joined again")
	return nil
}

func sameProtocol(a, b Protocol) bool { return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata) }

// hasRoomFor counts, during a rebalance, only those who have joined it. That is
// how a group shrinks to a lowered limit.
func (g *group) hasRoomFor(known *member) bool {
	if g.state == PreparingRebalance {
		return (known != nil && known.answerJoin != nil) || g.joining < int(g.Settings.MaxSize)
	}
	return known != nil || len(g.members) < int(g.Settings.MaxSize)
}

func (g *group) accepts(request Join) bool {
	sameType := request.ProtocolType == g.protocolType || len(g.members) == 0
	return request.ProtocolType != "" && sameType && slices.ContainsFunc(request.Protocols, g.isCommon)
}

// joinUnnamed gives a member its id. former is a static member's last incarnation.
func (g *group) joinUnnamed(now time.Time, request Join, former *member, answer func(Joined)) error {
	suffix, err := uuid.NewRandomFromReader(g.Random)
	if err != nil {
		return err
	}
	id := MemberID(cmp.Or(string(request.Instance), request.ClientID) + "-" + suffix.String())
	switch request.Member = id; {
	case former != nil:
		g.reincarnate(now, former, request, answer)
	case request.Instance == "" && request.NeedsInvitation:
		g.invited[id] = true
		g.shard.At(now.Add(request.SessionTimeout), func(now time.Time) { g.withdrawInvitation(now, id) })
		answer(refusedJoin(id, kafka.MemberIDRequired))
	default:
		g.admit(now, request, answer)
	}
	return nil
}

func (g *group) withdrawInvitation(now time.Time, id MemberID) {
	if g.invited[id] {
		delete(g.invited, id)
		g.endJoinPhaseIfComplete(now)
		g.dropIfUnused()
	}
}

func (g *group) admit(now time.Time, request Join, answer func(Joined)) {
	m := &member{Profile: request.Profile, id: request.Member, instance: request.Instance}
	g.protocolType = request.ProtocolType
	g.add(m)
	g.watchSession(now, m)
	g.awaitJoin(now, m, answer, "a member joined")
}

// reincarnate lets a restarted static member take its former place. In a stable
// group it keeps its assignment, and the others notice nothing.
func (g *group) reincarnate(now time.Time, m *member, request Join, answer func(Joined)) {
	g.dismiss(m, kafka.FencedInstanceID)
	formerLeader := g.leader
	if m.id == g.leader {
		g.leader = request.Member
	}
	delete(g.byID, m.id)
	m.id, m.heardAt, g.byID[request.Member] = request.Member, now, m
	g.setProfile(m, request.Profile)
	if g.state != Stable || g.electProtocol() != g.protocol {
		g.awaitJoin(now, m, answer, "a static member came back")
		return
	}

	result := g.joinedAs(m)
	if result.SkipAssignment = m.id == g.leader && request.CanSkipAssignment; !result.SkipAssignment {
		// An older client that saw its own id here would assign, to no effect.
		result.Leader, result.Members = formerLeader, nil
	}
	g.log("A static member came back", zap.String("member", string(m.id)))
	// The next coordinator must know the new id, or it would fence the member.
	g.store(now, func(_ time.Time, err error) {
		if err != nil {
			result = refusedJoin("", err)
		}
		answer(result)
	})
}

// joinedAs is the current generation as one member sees it.
func (g *group) joinedAs(m *member) Joined {
	result := Joined{Member: m.id, Leader: g.leader, Generation: g.generation, ProtocolType: g.protocolType, Protocol: g.protocol}
	if m.id == g.leader {
		result.Members = g.describeMembers()
	}
	return result
}
