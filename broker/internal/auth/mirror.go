package auth

import (
	"maps"
	"slices"

	"go.uber.org/zap"

	"klamm/internal/acl"
	"klamm/zkstore"
)

// Load reads every ACL. A new ZooKeeper session starts with it, since notices
// may have been purged while there was none.
func (a *Authorizer) Load(store *zkstore.Store) error {
	a.reading.Lock()
	defer a.reading.Unlock()
	return a.load(store)
}

func (a *Authorizer) load(store *zkstore.Store) error {
	if err := store.CreateACLPaths(); err != nil {
		return err
	}
	// The mark comes first: a change during the load is then read again, not missed.
	mark, err := store.LatestACLMark()
	if err != nil {
		return err
	}
	patterns, err := store.ACLPatterns()
	if err != nil {
		return err
	}
	return a.read(store, patterns, map[acl.Pattern]zkstore.ACLNode{}, mark)
}

// Watch has changed called when Follow has work.
func (a *Authorizer) Watch(store *zkstore.Store, changed func()) error {
	return store.WatchACLChanges(changed)
}

// Follow reads the patterns that new notices name, and with them those that
// were damaged, in case someone has mended one by hand.
func (a *Authorizer) Follow(store *zkstore.Store) error {
	a.reading.Lock()
	defer a.reading.Unlock()
	changed, skipped, mark, err := store.ACLChanges(a.mark)
	switch {
	case err != nil:
		return err
	case len(skipped) > 0:
		a.logger.Error("Reading all ACLs again, since a notice does not say which changed", zap.Error(skipped[0]))
		return a.load(store)
	case len(changed) == 0:
		return nil
	}
	nodes := maps.Clone(a.current.Load().nodes)
	for pattern, node := range nodes {
		if node.Damage != nil {
			changed = append(changed, pattern)
		}
	}
	slices.SortFunc(changed, acl.Pattern.Compare)
	return a.read(store, slices.Compact(changed), nodes, mark)
}

// read brings some patterns in nodes up to date, and puts nodes in force.
func (a *Authorizer) read(store *zkstore.Store, patterns []acl.Pattern, nodes map[acl.Pattern]zkstore.ACLNode, mark zkstore.ACLMark) error {
	found, err := store.ACLs(patterns)
	if err != nil {
		return err
	}
	for _, pattern := range patterns {
		node := found[pattern]
		if node.Damage != nil {
			a.logger.Error("Only super users may use the resources that a damaged ACL znode covers. "+
				"Remove all of its ACLs with kafka-acls.sh --remove, and add them again", zap.Error(node.Damage))
		}
		if nodes[pattern] = node; node.Damage == nil && len(node.Entries) == 0 {
			delete(nodes, pattern)
		}
	}
	a.current.Store(&snapshot{nodes: nodes, byType: buildIndexes(nodes)})
	a.edition.Add(1)
	a.mark = mark
	return nil
}
