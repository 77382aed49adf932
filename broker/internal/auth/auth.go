// Package auth decides who may do what, from the ACLs in Kafka's znodes.
//
// A super user may do anything. For anyone else, a deny beats an allow, and a
// resource that no ACL covers is open only if the settings say so.
//
// Decisions come from an index that is replaced whole when an ACL changes, so
// they take no lock and allocate nothing. They fail closed: until the ACLs are
// loaded all are refusals, and a znode that cannot be parsed denies everything on
// the resources that it covers. While ZooKeeper is away, the ACLs last read stay
// in force.
package auth

import (
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/config"
	"klamm/internal/acl"
	"klamm/zkstore"
)

// Subject is who asks.
type Subject struct {
	Principal string // As in User:alice.
	Host      netip.Addr
}

// Resource is what a request acts on.
type Resource struct {
	Type kmsg.ACLResourceType
	Name string
}

// Cluster is the resource that stands for the cluster as a whole.
var Cluster = Resource{Type: kmsg.ACLResourceTypeCluster, Name: acl.ClusterName}

// Authorizer is safe for concurrent use. A broker without ACLs has a nil one,
// which allows everything.
type Authorizer struct {
	settings config.Authorization
	logger   *zap.Logger
	current  atomic.Pointer[snapshot] // Nil until loaded.
	edition  atomic.Uint64            // Raised after current is replaced, which voids every Memo.

	// reading keeps each read from ZooKeeper together with putting it in force,
	// so that older ACLs never land on newer ones. It guards mark.
	reading sync.Mutex
	mark    zkstore.ACLMark
}

// snapshot is all ACLs at one moment.
type snapshot struct {
	nodes  map[acl.Pattern]zkstore.ACLNode
	byType *indexes
}

// New returns nil unless the settings switch ACLs on.
func New(settings config.Authorization, logger *zap.Logger) *Authorizer {
	if !settings.Enabled {
		return nil
	}
	return &Authorizer{settings: settings, logger: logger}
}

// Unrestricted reports whether a principal may do anything, as a super user or
// on a broker without ACLs.
func (a *Authorizer) Unrestricted(principal string) bool {
	return a == nil || slices.Contains(a.settings.SuperUsers, principal)
}

// Allows decides one operation on one resource. It logs nothing.
func (a *Authorizer) Allows(who Subject, operation kmsg.ACLOperation, resource Resource) bool {
	if a.Unrestricted(who.Principal) {
		return true
	}
	acls := a.current.Load()
	if acls == nil {
		return false
	}
	v := acls.byType[resource.Type].judge(who, resource.Name)
	if !v.found {
		return a.settings.AllowWithoutACLs
	}
	return v.denied&only(operation) == 0 && v.allowed&granting(operation) != 0
}

// AllowsSome reports whether there could be a resource of a type on which the
// operation is allowed.
func (a *Authorizer) AllowsSome(who Subject, operation kmsg.ACLOperation, of kmsg.ACLResourceType) bool {
	if a.Unrestricted(who.Principal) {
		return true
	}
	acls := a.current.Load()
	return acls != nil && acls.byType[of].allowsSome(who, only(operation), a.settings.AllowWithoutACLs)
}
