// Package acl is the vocabulary of access control lists, which the broker, its
// znodes and the tools share: what an ACL says, and which ACLs a filter picks.
// It decides nothing; broker/internal/auth does.
package acl

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// Wildcard is every resource as a literal name, and every address as a host.
	Wildcard = "*"
	// Everyone is the principal that stands for all.
	Everyone = "User:*"
	// ClusterName is the name of the one resource of type Cluster.
	ClusterName = "kafka-cluster"
)

// ResourceTypes are the types that an ACL can be about.
var ResourceTypes = []kmsg.ACLResourceType{
	kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup, kmsg.ACLResourceTypeCluster,
	kmsg.ACLResourceTypeTransactionalId, kmsg.ACLResourceTypeDelegationToken, kmsg.ACLResourceTypeUser,
}

// Pattern names some resources of one type: by a literal name, or by a prefix.
type Pattern struct {
	Type kmsg.ACLResourceType
	Kind kmsg.ACLResourcePatternType
	Name string
}

// Covers reports whether the pattern takes in the resource of that name.
func (p Pattern) Covers(name string) bool {
	if p.Kind == kmsg.ACLResourcePatternTypePrefixed {
		return strings.HasPrefix(name, p.Name)
	}
	return p.Name == name || p.Name == Wildcard
}

// Check returns what makes the pattern unfit for an ACL.
func (p Pattern) Check() error {
	switch {
	case p.Type < kmsg.ACLResourceTypeTopic || p.Type > kmsg.ACLResourceTypeUser:
		return fmt.Errorf("an ACL cannot have the resource type %s", p.Type)
	case p.Kind != kmsg.ACLResourcePatternTypeLiteral && p.Kind != kmsg.ACLResourcePatternTypePrefixed:
		return fmt.Errorf("an ACL's pattern type is LITERAL or PREFIXED, not %s", p.Kind)
	case p.Name == "":
		return errors.New("the resource's name is empty")
	case strings.Contains(p.Name, "/"):
		return errors.New("a resource's name cannot hold a slash, since it names a znode")
	}
	return nil
}

// Compare orders patterns by type, kind and name.
func (p Pattern) Compare(other Pattern) int {
	return cmp.Or(cmp.Compare(p.Type, other.Type), cmp.Compare(p.Kind, other.Kind), cmp.Compare(p.Name, other.Name))
}

// Entry allows or denies one operation to a principal on a host.
type Entry struct {
	Principal  string // As in User:alice.
	Host       string
	Operation  kmsg.ACLOperation
	Permission kmsg.ACLPermissionType
}

// Check returns what makes the entry unfit for an ACL.
func (e Entry) Check() error {
	switch {
	case e.Operation < kmsg.ACLOperationAll || e.Operation > kmsg.ACLOperationDescribeTokens:
		return fmt.Errorf("an ACL cannot have the operation %s", e.Operation)
	case e.Permission != kmsg.ACLPermissionTypeAllow && e.Permission != kmsg.ACLPermissionTypeDeny:
		return fmt.Errorf("an ACL's permission is ALLOW or DENY, not %s", e.Permission)
	}
	return CheckPrincipal(e.Principal)
}

// CheckPrincipal refuses a principal that lacks its type.
func CheckPrincipal(principal string) error {
	if !strings.Contains(principal, ":") {
		return fmt.Errorf("%.200q is not a principal: it needs a type and a name, as in User:alice", principal)
	}
	return nil
}

// Binding is one ACL.
type Binding struct {
	Pattern
	Entry
}

// Check returns what keeps the ACL from being created.
func (b Binding) Check() error {
	if b.Type == kmsg.ACLResourceTypeCluster && b.Name != ClusterName {
		return errors.New("the only name for the CLUSTER resource is " + ClusterName)
	}
	return cmp.Or(b.Pattern.Check(), b.Entry.Check())
}

// PascalCase spells one of kmsg's names as znodes and flags do: IdempotentWrite.
func PascalCase(name fmt.Stringer) string {
	var spelled strings.Builder
	for word := range strings.SplitSeq(name.String(), "_") {
		spelled.WriteString(word[:1] + strings.ToLower(word[1:]))
	}
	return spelled.String()
}

// Operations are those that make sense on each type of resource, besides All.
var Operations = map[kmsg.ACLResourceType][]kmsg.ACLOperation{
	kmsg.ACLResourceTypeTopic: {
		kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete,
		kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs,
	},
	kmsg.ACLResourceTypeGroup: {kmsg.ACLOperationRead, kmsg.ACLOperationDelete, kmsg.ACLOperationDescribe},
	kmsg.ACLResourceTypeCluster: {
		kmsg.ACLOperationCreate, kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationClusterAction,
		kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationIdempotentWrite,
	},
	kmsg.ACLResourceTypeTransactionalId: {kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe},
	kmsg.ACLResourceTypeDelegationToken: {kmsg.ACLOperationDescribe},
	kmsg.ACLResourceTypeUser:            {kmsg.ACLOperationCreateTokens, kmsg.ACLOperationDescribeTokens},
}
