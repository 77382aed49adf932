package group

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"klamm/kafka"
)

// State is a group's place in the round. The values are Kafka's names.
type State string

// The states of a group. Dead is what is said of one that does not exist.
const (
	Empty               State = "Empty"
	PreparingRebalance  State = "PreparingRebalance"
	CompletingRebalance State = "CompletingRebalance"
	Stable              State = "Stable"
	Dead                State = "Dead"
)

// group is one consumer group: its members, and the offsets that it has committed.
type group struct {
	*Partition
	id ID

	state      State
	stateSince kafka.Timestamp
	generation Generation
	// protocolType is "consumer" for consumers, and empty for a group that only
	// stores offsets. protocol is the assignor that the generation uses.
	protocolType, protocol string
	leader                 MemberID

	members    []*member // In the order of joining.
	byID       map[MemberID]*member
	byInstance map[InstanceID]*member
	// invited holds the ids that were handed out and have not joined yet (KIP-394).
	invited map[MemberID]bool
	// supporters counts the members that offer each protocol.
	supporters map[string]int
	joining    int // How many members wait for the join phase to end.

	// round counts join phases, so that a timer can tell that its own is over.
	round int
	// gathering is true during the initial delay, when nobody knows who else may
	// come, and so the phase cannot end early.
	gathering bool

	offsets map[kafka.TopicPartition]storedOffset
	// unsettled counts, by partition, the commits that are being written or
	// that wait for the end of a transaction.
	unsettled map[kafka.TopicPartition]int
}

// Protocol is a way of assigning that a member offers, with its input for it:
// for a consumer, an assignor and the topics that it subscribes to.
type Protocol struct {
	Name     string
	Metadata []byte
}

// Profile is what a member says about itself when it joins.
type Profile struct {
	ClientID, ClientHost             string
	SessionTimeout, RebalanceTimeout time.Duration
	Protocols                        []Protocol // The most preferred first.
}

type member struct {
	Profile
	id         MemberID
	instance   InstanceID
	assignment []byte

	heardAt time.Time
	// These are set while the member waits for an answer. It sends no heartbeats
	// then, and needs none.
	answerJoin func(Joined)
	answerSync func(Synced)
	owesSync   bool
}

func newGroup(p *Partition, id ID) *group {
	return &group{
		Partition: p, id: id, state: Empty, stateSince: kafka.NoTimestamp,
		byID: map[MemberID]*member{}, byInstance: map[InstanceID]*member{},
		invited: map[MemberID]bool{}, supporters: map[string]int{},
		offsets: map[kafka.TopicPartition]storedOffset{}, unsettled: map[kafka.TopicPartition]int{},
	}
}

func (g *group) enter(now time.Time, state State) {
	g.state, g.stateSince = state, kafka.TimestampOf(now)
}

func (g *group) log(message string, fields ...zap.Field) {
	g.Logger.Info(message, append([]zap.Field{zap.String("group", string(g.id)), zap.Int32("generation", int32(g.generation))}, fields...)...)
}

func (g *group) add(m *member) {
	g.members, g.byID[m.id] = append(g.members, m), m
	if m.instance != "" {
		g.byInstance[m.instance] = m
	}
	g.countSupport(m, +1)
}

func (g *group) remove(m *member) {
	g.dismiss(m, kafka.UnknownMemberID)
	g.members = slices.DeleteFunc(g.members, func(other *member) bool { return other == m })
	delete(g.byID, m.id)
	delete(g.byInstance, m.instance)
	g.countSupport(m, -1)
}

func (g *group) setProfile(m *member, profile Profile) {
	g.countSupport(m, -1)
	m.Profile = profile
	g.countSupport(m, +1)
}

func (g *group) countSupport(m *member, change int) {
	for _, protocol := range m.Protocols {
		if g.supporters[protocol.Name] += change; g.supporters[protocol.Name] == 0 {
			delete(g.supporters, protocol.Name)
		}
	}
}

// dismiss fails whatever the member is waiting for.
func (g *group) dismiss(m *member, cause error) {
	g.finishJoin(m, refusedJoin(m.id, cause))
	m.finishSync(Synced{Err: cause})
}

func (g *group) finishJoin(m *member, result Joined) {
	if answer := m.answerJoin; answer != nil {
		m.answerJoin = nil
		g.joining--
		answer(result)
	}
}

func (m *member) finishSync(result Synced) {
	if answer := m.answerSync; answer != nil {
		m.answerSync = nil
		answer(result)
	}
}

// find returns the member that a caller is. A static member whose instance id
// has since joined under another member id is fenced, and must shut down.
func (g *group) find(caller Caller) (*member, error) {
	if g == nil {
		return nil, kafka.UnknownMemberID
	}
	m := g.byID[caller.Member]
	if caller.Instance != "" {
		if m = g.byInstance[caller.Instance]; m != nil && m.id != caller.Member {
			return nil, kafka.FencedInstanceID
		}
	}
	if m == nil {
		return nil, kafka.UnknownMemberID
	}
	return m, nil
}

// findCurrent is find for a caller that must be of the current generation.
func (g *group) findCurrent(caller Caller) (*member, error) {
	m, err := g.find(caller)
	if err == nil && caller.Generation != g.generation {
		return nil, kafka.IllegalGeneration
	}
	return m, err
}

func (g *group) isCommon(protocol Protocol) bool {
	return g.supporters[protocol.Name] == len(g.members)
}

// electProtocol has each member vote for its favourite of those that all offer.
func (g *group) electProtocol() (winner string) {
	votes, most := map[string]int{}, 0
	for _, m := range g.members {
		if i := slices.IndexFunc(m.Protocols, g.isCommon); i >= 0 {
			name := m.Protocols[i].Name
			if votes[name]++; votes[name] > most {
				winner, most = name, votes[name]
			}
		}
	}
	return winner
}

func (m *member) metadataFor(protocol string) []byte {
	for _, offered := range m.Protocols {
		if offered.Name == protocol {
			return offered.Metadata
		}
	}
	return nil
}

func (g *group) rebalanceTimeout() (longest time.Duration) {
	for _, m := range g.members {
		longest = max(longest, m.RebalanceTimeout)
	}
	return longest
}

// isUnused reports whether the group holds nothing but, perhaps, a generation.
func (g *group) isUnused() bool {
	return g.state == Empty && len(g.invited) == 0 && len(g.offsets) == 0 && len(g.unsettled) == 0
}

// dropIfUnused forgets a group that has nothing in the log either.
func (g *group) dropIfUnused() {
	if g.isUnused() && g.generation == 0 && g.groups[g.id] == g {
		delete(g.groups, g.id)
	}
}
