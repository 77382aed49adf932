package group

// Summary is a group's line in a listing.
type Summary struct {
	ID           ID
	State        State
	ProtocolType string
}

// Description is a group with its members.
type Description struct {
	Summary
	Protocol string
	Members  []Member
}

// Member is one member of a group. Its byte slices must not be changed.
type Member struct {
	ID                   MemberID
	Instance             InstanceID
	ClientID, ClientHost string
	Metadata, Assignment []byte
}

// List returns every group, in order.
func (p *Partition) List() (all []Summary) {
	for _, g := range p.sortedGroups() {
		all = append(all, g.summary())
	}
	return all
}

func (g *group) summary() Summary {
	return Summary{ID: g.id, State: g.state, ProtocolType: g.protocolType}
}

// Describe gives the protocol and the assignments only of a stable group, since
// in any other state they are about to change.
func (p *Partition) Describe(id ID) Description {
	g := p.groups[id]
	if g == nil {
		return Description{Summary: Summary{ID: id, State: Dead}}
	}
	description := Description{Summary: g.summary(), Protocol: g.protocol, Members: g.describeMembers()}
	if g.state != Stable {
		description.Protocol = ""
		for i := range description.Members {
			description.Members[i].Metadata, description.Members[i].Assignment = nil, nil
		}
	}
	return description
}

func (g *group) describeMembers() []Member {
	members := make([]Member, len(g.members))
	for i, m := range g.members {
		members[i] = Member{
			ID: m.id, Instance: m.instance, ClientID: m.ClientID, ClientHost: m.ClientHost,
			Metadata: m.metadataFor(g.protocol), Assignment: m.assignment,
		}
	}
	return members
}
