package acl

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Filter picks ACLs. A nil text, like the value Any, picks all.
type Filter struct {
	Type            kmsg.ACLResourceType
	Kind            kmsg.ACLResourcePatternType // Match picks every pattern that covers Name.
	Name            *string
	Principal, Host *string
	Operation       kmsg.ACLOperation
	Permission      kmsg.ACLPermissionType
}

// Check refuses a filter with a value that this version of the protocol lacks.
func (f Filter) Check() error {
	if f.Type < kmsg.ACLResourceTypeAny || f.Type > kmsg.ACLResourceTypeUser ||
		f.Kind < kmsg.ACLResourcePatternTypeAny || f.Kind > kmsg.ACLResourcePatternTypePrefixed ||
		f.Operation < kmsg.ACLOperationAny || f.Operation > kmsg.ACLOperationDescribeTokens ||
		f.Permission < kmsg.ACLPermissionTypeAny || f.Permission > kmsg.ACLPermissionTypeAllow {
		return errors.New("the filter has an unknown resource type, pattern type, operation or permission")
	}
	return nil
}

// PicksPattern reports whether the filter takes ACLs from a pattern.
func (f Filter) PicksPattern(p Pattern) bool {
	switch {
	case f.Type != kmsg.ACLResourceTypeAny && f.Type != p.Type:
		return false
	case f.Kind == kmsg.ACLResourcePatternTypeMatch:
		return f.Name == nil || p.Covers(*f.Name)
	}
	return (f.Kind == kmsg.ACLResourcePatternTypeAny || f.Kind == p.Kind) && anyOr(f.Name, p.Name)
}

// PicksEntry reports whether the filter takes an entry of a pattern that it picks.
func (f Filter) PicksEntry(e Entry) bool {
	return anyOr(f.Principal, e.Principal) && anyOr(f.Host, e.Host) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == e.Operation) &&
		(f.Permission == kmsg.ACLPermissionTypeAny || f.Permission == e.Permission)
}

// PicksEveryEntry reports whether the filter looks only at patterns.
func (f Filter) PicksEveryEntry() bool {
	return f.Principal == nil && f.Host == nil && f.Operation == kmsg.ACLOperationAny && f.Permission == kmsg.ACLPermissionTypeAny
}

func anyOr(wanted *string, text string) bool { return wanted == nil || *wanted == text }
