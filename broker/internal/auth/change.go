package auth

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"klamm/internal/acl"
	"klamm/kafka"
	"klamm/zkstore"
)

// List returns the ACLs in force that a filter picks, in the order of their patterns.
func (a *Authorizer) List(filter acl.Filter) []acl.Binding {
	var picked []acl.Binding
	nodes := a.current.Load().nodes
	for _, pattern := range patternsOf(nodes, filter) {
		for _, entry := range nodes[pattern].Entries {
			if filter.PicksEntry(entry) {
				picked = append(picked, acl.Binding{Pattern: pattern, Entry: entry})
			}
		}
	}
	return picked
}

// Count returns how many ACLs are in force, and how many znodes are damaged.
func (a *Authorizer) Count() (acls, damaged int) {
	if a == nil {
		return 0, 0
	}
	for _, node := range a.current.Load().nodes {
		if acls += len(node.Entries); node.Damage != nil {
			damaged++
		}
	}
	return acls, damaged
}

// patternsOf lists, in order, the patterns that any of the filters picks.
func patternsOf(nodes map[acl.Pattern]zkstore.ACLNode, filters ...acl.Filter) []acl.Pattern {
	var patterns []acl.Pattern
	for pattern := range nodes {
		if slices.ContainsFunc(filters, func(f acl.Filter) bool { return f.PicksPattern(pattern) }) {
			patterns = append(patterns, pattern)
		}
	}
	slices.SortFunc(patterns, acl.Pattern.Compare)
	return patterns
}

// Create stores ACLs, and returns an outcome for each once they are in force here.
func (a *Authorizer) Create(store *zkstore.Store, bindings []acl.Binding) ([]error, error) {
	outcomes := make([]error, len(bindings))
	added := map[acl.Pattern][]acl.Entry{}
	for i, binding := range bindings {
		if err := binding.Check(); err != nil {
			outcomes[i] = kafka.Errorf(kafka.InvalidRequest, "%w", err)
		} else {
			added[binding.Pattern] = append(added[binding.Pattern], binding.Entry)
		}
	}
	patterns := slices.SortedFunc(maps.Keys(added), acl.Pattern.Compare)
	failed := store.UpdateACLs(patterns, func(pattern acl.Pattern, stored zkstore.ACLNode) ([]acl.Entry, error) {
		if stored.Damage != nil {
			return nil, refuseDamaged(stored)
		}
		return distinct(append(stored.Entries, added[pattern]...)), nil
	})
	for i, binding := range bindings {
		outcomes[i] = cmp.Or(outcomes[i], explain(failed[binding.Pattern]))
	}
	return outcomes, a.Follow(store)
}

func distinct(entries []acl.Entry) []acl.Entry {
	seen := make(map[acl.Entry]bool, len(entries))
	return slices.DeleteFunc(entries, func(entry acl.Entry) bool {
		again := seen[entry]
		seen[entry] = true
		return again
	})
}

// refuseDamaged keeps a change from dropping, unseen, the ACLs that were there.
func refuseDamaged(stored zkstore.ACLNode) error {
	return kafka.Errorf(kafka.InvalidRequest, "%w; remove all ACLs of this resource first", stored.Damage)
}

func explain(err error) error {
	if errors.Is(err, zkstore.ErrBadPath) || errors.Is(err, zkstore.ErrTooLarge) {
		return kafka.Errorf(kafka.InvalidRequest, "%w", err)
	}
	return err
}

// Deletion is what one filter removed. After an error, some that it picks remain.
type Deletion struct {
	Removed []acl.Binding
	Err     error
}

// Delete removes the ACLs that filters pick, and returns once they are out of
// force here. An ACL counts for the first filter that picks it. A damaged znode
// goes only for a filter that would have taken whatever it held.
func (a *Authorizer) Delete(store *zkstore.Store, filters []acl.Filter) ([]Deletion, error) {
	if err := a.Follow(store); err != nil { // Another broker may just have made one.
		return nil, err
	}
	patterns := patternsOf(a.current.Load().nodes, filters...)
	firstToPick := func(pattern acl.Pattern, entry acl.Entry) int {
		return slices.IndexFunc(filters, func(f acl.Filter) bool { return f.PicksPattern(pattern) && f.PicksEntry(entry) })
	}
	before := map[acl.Pattern][]acl.Entry{}
	failed := store.UpdateACLs(patterns, func(pattern acl.Pattern, stored zkstore.ACLNode) ([]acl.Entry, error) {
		takesAll := func(f acl.Filter) bool { return f.PicksPattern(pattern) && f.PicksEveryEntry() }
		if stored.Damage != nil && !slices.ContainsFunc(filters, takesAll) {
			return nil, refuseDamaged(stored)
		}
		before[pattern] = slices.Clone(stored.Entries)
		return slices.DeleteFunc(stored.Entries, func(entry acl.Entry) bool { return firstToPick(pattern, entry) >= 0 }), nil
	})
	deletions := make([]Deletion, len(filters))
	for _, pattern := range patterns {
		if err := failed[pattern]; err != nil {
			for i, filter := range filters {
				if filter.PicksPattern(pattern) {
					deletions[i].Err = err
				}
			}
			continue
		}
		for _, entry := range before[pattern] {
			if i := firstToPick(pattern, entry); i >= 0 {
				deletions[i].Removed = append(deletions[i].Removed, acl.Binding{Pattern: pattern, Entry: entry})
			}
		}
	}
	return deletions, a.Follow(store)
}
