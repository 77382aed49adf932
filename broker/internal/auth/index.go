package auth

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/acl"
	"klamm/zkstore"
)

// operations has a bit for each kmsg.ACLOperation.
type operations uint32

func only(operation kmsg.ACLOperation) operations {
	if operation == kmsg.ACLOperationAll {
		return ^operations(0)
	}
	return 1 << operation
}

// granting gives the operations of which an allow brings the one asked for. A
// deny reaches no further than the operation that it names.
func granting(operation kmsg.ACLOperation) operations {
	switch operation {
	case kmsg.ACLOperationDescribe:
		return 1<<operation | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationAlter
	case kmsg.ACLOperationDescribeConfigs:
		return 1<<operation | 1<<kmsg.ACLOperationAlterConfigs
	default:
		return 1 << operation
	}
}

// verdict is what some ACLs say of one subject.
type verdict struct {
	found           bool // There were ACLs, if only for others.
	allowed, denied operations
}

// grant is an entry without its principal.
type grant struct {
	host            netip.Addr // Zero for every host.
	allowed, denied operations
}

// rules are the ACLs of one pattern.
type rules struct {
	name        string
	byPrincipal map[string][]grant
	forEveryone []grant
	// shorter is, for a prefix, the longest other prefix that it begins with.
	shorter *rules
}

func compile(name string, node zkstore.ACLNode) *rules {
	r := &rules{name: name, byPrincipal: map[string][]grant{}}
	if node.Damage != nil {
		// What cannot be read may have been a deny, of anything to anyone.
		r.forEveryone = []grant{{denied: only(kmsg.ACLOperationAll)}}
	}
	for _, entry := range node.Entries {
		host, reachable := parseHost(entry.Host)
		g := grant{host: host, denied: only(entry.Operation)}
		if entry.Permission == kmsg.ACLPermissionTypeAllow {
			g.allowed, g.denied = g.denied, 0
		}
		if reachable && entry.Principal == acl.Everyone {
			r.forEveryone = append(r.forEveryone, g)
		} else if reachable {
			r.byPrincipal[entry.Principal] = append(r.byPrincipal[entry.Principal], g)
		}
	}
	return r
}

// parseHost takes an address only as Java spells it. Kafka compares the texts,
// so any other spelling matches no client there, and must not begin to here.
func parseHost(text string) (host netip.Addr, reachable bool) {
	host, err := netip.ParseAddr(text)
	if err != nil || host.Is4() {
		return host, err == nil || text == acl.Wildcard
	}
	var groups []string
	for group := range slices.Chunk(host.AsSlice(), 2) {
		groups = append(groups, strconv.FormatUint(uint64(group[0])<<8|uint64(group[1]), 16))
	}
	address, _, _ := strings.Cut(text, "%")
	return host, address == strings.Join(groups, ":")
}

// judge adds what the rules say of a subject to v. There may be no rules.
func (r *rules) judge(who Subject, v *verdict) {
	if r == nil {
		return
	}
	v.found = true
	for _, grants := range [...][]grant{r.byPrincipal[who.Principal], r.forEveryone} {
		for i := range grants {
			if g := &grants[i]; !g.host.IsValid() || g.host == who.Host {
				v.allowed |= g.allowed
				v.denied |= g.denied
			}
		}
	}
}

// index finds the rules that cover a resource of one type. It never changes.
type index struct {
	wildcard *rules
	literal  map[string]*rules
	prefixes []*rules // By name.
}

// indexes holds an index for each type of resource.
type indexes [kmsg.ACLResourceTypeUser + 1]index

func buildIndexes(nodes map[acl.Pattern]zkstore.ACLNode) *indexes {
	var built indexes
	for _, resourceType := range acl.ResourceTypes {
		built[resourceType].literal = map[string]*rules{}
	}
	for _, pattern := range slices.SortedFunc(maps.Keys(nodes), acl.Pattern.Compare) {
		x, r := &built[pattern.Type], compile(pattern.Name, nodes[pattern])
		switch {
		case pattern.Kind == kmsg.ACLResourcePatternTypePrefixed:
			r.shorter = x.longestPrefix(r.name)
			x.prefixes = append(x.prefixes, r)
		case r.name == acl.Wildcard:
			x.wildcard = r
		default:
			x.literal[r.name] = r
		}
	}
	return &built
}

// longestPrefix relies on this: whatever sorts between a name and a prefix of it
// also has that prefix. So all of a name's prefixes are in the chain of the last
// one that does not sort after the name.
func (x *index) longestPrefix(name string) *rules {
	at, exact := slices.BinarySearchFunc(x.prefixes, name, func(r *rules, name string) int { return strings.Compare(r.name, name) })
	if exact {
		return x.prefixes[at]
	} else if at == 0 {
		return nil
	}
	r := x.prefixes[at-1]
	for r != nil && !strings.HasPrefix(name, r.name) {
		r = r.shorter
	}
	return r
}

func (x *index) judge(who Subject, name string) (v verdict) {
	x.wildcard.judge(who, &v)
	x.literal[name].judge(who, &v)
	for r := x.longestPrefix(name); r != nil; r = r.shorter {
		r.judge(who, &v)
	}
	return v
}

// allowsSome reports whether some pattern allows the operation, and no deny
// covers all of that pattern.
func (x *index) allowsSome(who Subject, operation operations, withoutACLs bool) bool {
	var wildcard verdict
	if x.wildcard.judge(who, &wildcard); wildcard.denied&operation != 0 {
		return false
	} else if withoutACLs || wildcard.allowed&operation != 0 {
		return true
	}
	stands := func(r *rules) bool {
		var v verdict
		if r.judge(who, &v); v.allowed&operation == 0 {
			return false
		}
		for prefix := x.longestPrefix(r.name); prefix != nil; prefix = prefix.shorter {
			prefix.judge(who, &v)
		}
		return v.denied&operation == 0
	}
	for _, r := range x.literal {
		if stands(r) {
			return true
		}
	}
	return slices.ContainsFunc(x.prefixes, stands)
}
