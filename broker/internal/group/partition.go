// Package group is the coordinator of consumer groups. It does not assign
// partitions: it collects the members, has one of them assign, and hands out the
// result. It also keeps each group's committed offsets.
//
// A group goes round these states, and its generation rises once a round:
//
//	Empty -> PreparingRebalance -> CompletingRebalance -> Stable
//	         (members join)        (the leader assigns)
//
// A join, a leave or a silent member sends it back to PreparingRebalance. Only
// Stable and Empty are stored, so a new coordinator resumes without a rebalance.
package group

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/coordinator"
	"klamm/config"
	"klamm/internal/wire"
	"klamm/kafka"
)

// The names and numbers of the group protocol.
type (
	// ID names a group.
	ID string
	// MemberID names one incarnation of a member. The coordinator chooses it.
	MemberID string
	// InstanceID names a static member across its restarts (KIP-345). It is
	// empty for a dynamic one.
	InstanceID string
	// Generation counts a group's rebalances.
	Generation int32
)

// OnWire gives nil for a dynamic member.
func (id InstanceID) OnWire() *string { return wire.Nullable(string(id)) }

// InstanceOf is the reverse of OnWire.
func InstanceOf(onWire *string) InstanceID { return InstanceID(wire.Text(onWire)) }

// NoGeneration marks a request from outside the group's membership.
const NoGeneration Generation = -1

// Caller is who a request says that it comes from.
type Caller struct {
	Group      ID
	Member     MemberID
	Instance   InstanceID
	Generation Generation
}

// Options are shared by all of a broker's partitions.
type Options struct {
	Settings *config.Groups
	Logger   *zap.Logger
	Random   io.Reader // For member ids.
}

// Partition holds the groups of one partition of __consumer_offsets. It
// implements coordinator.Machine.
type Partition struct {
	Options
	shard  coordinator.Shard
	groups map[ID]*group
	// transactions holds the offsets that wait for each producer's marker.
	transactions map[kafka.ProducerID][]pendingOffset
}

// NewPartition returns a partition with no groups.
func NewPartition(shard coordinator.Shard, options Options) *Partition {
	return &Partition{Options: options, shard: shard, groups: map[ID]*group{}, transactions: map[kafka.ProducerID][]pendingOffset{}}
}

// ensure returns a group, which it creates if need be. The id is not kept.
func (p *Partition) ensure(id ID) *group {
	g := p.groups[id]
	if g == nil {
		g = newGroup(p, ID(strings.Clone(string(id))))
		p.groups[g.id] = g
	}
	return g
}

// sortedGroups gives a fixed order to whatever is done to every group.
func (p *Partition) sortedGroups() []*group {
	return slices.SortedFunc(maps.Values(p.groups), func(a, b *group) int { return cmp.Compare(a.id, b.id) })
}

// Start implements coordinator.Machine. Members get a fresh session in which to
// find their new coordinator.
func (p *Partition) Start(now time.Time) {
	for _, g := range p.sortedGroups() {
		g.dropIfUnused()
		for _, m := range g.members {
			g.watchSession(now, m)
		}
		if len(g.members) > int(p.Settings.MaxSize) {
			g.rebalance(now, "it has more members than group.max.size")
		}
	}
	p.shard.At(now.Add(p.Settings.OffsetRetentionCheckInterval), p.expire)
}

// Stop implements coordinator.Machine.
func (p *Partition) Stop(time.Time) {
	for _, g := range p.sortedGroups() {
		for _, m := range g.members {
			g.dismiss(m, kafka.NotCoordinator)
		}
	}
}
