package acls

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/acl"
	"klamm/internal/tools/internal/cli"
)

var resourceFlags = []struct {
	name  string
	of    kmsg.ACLResourceType
	usage string
}{
	{"topic", kmsg.ACLResourceTypeTopic, "a topic's `name`, or * for all"},
	{"group", kmsg.ACLResourceTypeGroup, "a consumer group's `id`, or * for all"},
	{"transactional-id", kmsg.ACLResourceTypeTransactionalId, "a transactional `id`, or * for all"},
	{"delegation-token", kmsg.ACLResourceTypeDelegationToken, "a delegation token's `id`, or * for all"},
	{"user-principal", kmsg.ACLResourceTypeUser, "a `principal` whose delegation tokens others may create or describe"},
}

// roles are the operations that --producer and --consumer stand for.
var roles = map[string]map[kmsg.ACLResourceType][]kmsg.ACLOperation{
	"producer": {
		kmsg.ACLResourceTypeTopic:           {kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe, kmsg.ACLOperationCreate},
		kmsg.ACLResourceTypeTransactionalId: {kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe},
	},
	"idempotent": {kmsg.ACLResourceTypeCluster: {kmsg.ACLOperationIdempotentWrite}},
	"consumer": {
		kmsg.ACLResourceTypeTopic: {kmsg.ACLOperationRead, kmsg.ACLOperationDescribe},
		kmsg.ACLResourceTypeGroup: {kmsg.ACLOperationRead},
	},
}

// target is a resource that the command line names, and the entries for it. When
// listing or removing, its kind may be Any or Match, and no entries means all.
type target struct {
	acl.Pattern
	entries []acl.Entry
}

// values returns what a repeatable flag was given, trimmed and in order.
func (t *tool) values(flag string) []string {
	values, _ := t.cmd.Flags().GetStringArray(flag) // Fails only for a flag of another type.
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
	}
	return cli.Distinct(values)
}

func (t *tool) targets() ([]target, error) {
	patterns, err := t.patterns()
	for _, principal := range slices.Concat(t.values("allow-principal"), t.values("deny-principal"), t.values("principal")) {
		err = cmp.Or(err, acl.CheckPrincipal(principal))
	}
	if err != nil {
		return nil, err
	}
	var targets []target
	for _, pattern := range patterns {
		operations, err := t.operations(pattern.Type)
		if err != nil {
			return nil, err
		}
		if len(operations) > 0 {
			targets = append(targets, target{pattern, t.entries(operations)})
		}
	}
	return targets, nil
}

func (t *tool) patterns() ([]acl.Pattern, error) {
	kind, err := kmsg.ParseACLResourcePatternType(t.patternType)
	if err != nil || t.add && kind < kmsg.ACLResourcePatternTypeLiteral {
		return nil, fmt.Errorf("--resource-pattern-type is literal or prefixed, or to list and remove also any or match; not %q", t.patternType)
	}
	var patterns []acl.Pattern
	for _, flag := range resourceFlags {
		for _, name := range t.values(flag.name) {
			patterns = append(patterns, acl.Pattern{Type: flag.of, Kind: kind, Name: name})
		}
	}
	if t.onCluster || t.idempotent {
		patterns = append(patterns, acl.Pattern{Type: kmsg.ACLResourceTypeCluster, Kind: kmsg.ACLResourcePatternTypeLiteral, Name: acl.ClusterName})
	}
	if len(patterns) == 0 && !t.list {
		return nil, errors.New("Name a resource: --topic, --group, --cluster, --transactional-id, --delegation-token or --user-principal")
	}
	return patterns, nil
}

// operations is empty for a type of resource that the roles have no use for.
func (t *tool) operations(of kmsg.ACLResourceType) (operations []kmsg.ACLOperation, err error) {
	if t.producer || t.consumer {
		for role, needs := range roles {
			if t.given(role) {
				operations = append(operations, needs[of]...)
			}
		}
		return cli.Distinct(operations), nil
	}
	valid := append([]kmsg.ACLOperation{kmsg.ACLOperationAll}, acl.Operations[of]...)
	for _, name := range t.values("operation") {
		operation, _ := kmsg.ParseACLOperation(name) // Unknown is not valid either.
		if !slices.Contains(valid, operation) {
			var names []string
			for _, each := range valid {
				names = append(names, acl.PascalCase(each))
			}
			return nil, fmt.Errorf("--operation %s: a resource of type %s has only %s", name, of, strings.Join(names, ", "))
		}
		operations = append(operations, operation)
	}
	return cli.Distinct(operations), nil
}

func (t *tool) entries(operations []kmsg.ACLOperation) (entries []acl.Entry) {
	for _, permission := range []kmsg.ACLPermissionType{kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny} {
		flag := strings.ToLower(permission.String())
		for _, principal := range t.values(flag + "-principal") {
			for _, host := range t.values(flag + "-host") {
				for _, operation := range operations {
					entries = append(entries, acl.Entry{Principal: principal, Host: host, Operation: operation, Permission: permission})
				}
			}
		}
	}
	return entries
}
