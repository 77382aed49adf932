package zkstore

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/acl"
	"klamm/zkstore/internal/tree"
)

// aclShelf is where the ACLs of one kind of pattern are kept. Prefixes came
// later than literal names, and were put where older brokers would not look.
type aclShelf struct {
	kind    kmsg.ACLResourcePatternType
	root    string
	changes noticeBoard
}

var aclShelves = [...]aclShelf{
	{kmsg.ACLResourcePatternTypeLiteral, "/kafka-acl", noticeBoard{"/kafka-acl-changes", "acl_changes_"}},
	{kmsg.ACLResourcePatternTypePrefixed, "/kafka-acl-extended/prefixed", noticeBoard{"/kafka-acl-extended-changes", "acl_changes_"}},
}

func shelfOf(pattern acl.Pattern) aclShelf {
	return aclShelves[pattern.Kind-kmsg.ACLResourcePatternTypeLiteral]
}

func (shelf aclShelf) folder(of kmsg.ACLResourceType) string {
	return tree.Join(shelf.root, acl.PascalCase(of))
}

func aclPath(pattern acl.Pattern) string {
	return tree.Join(shelfOf(pattern).folder(pattern.Type), pattern.Name)
}

// CreateACLPaths creates the folders of ACLs and of their notices.
func (s *Store) CreateACLPaths() error {
	var paths []string
	for _, shelf := range aclShelves {
		paths = append(append(paths, shelf.changes.folder), tree.Lineage(shelf.root)...)
		paths = append(paths, mapSlice(acl.ResourceTypes, shelf.folder)...)
	}
	return s.ensureEach(paths)
}

type aclsJSON struct {
	Version int       `json:"version"`
	ACLs    []aclJSON `json:"acls"`
}

type aclJSON struct {
	Principal  string  `json:"principal"`
	Permission string  `json:"permissionType"`
	Operation  string  `json:"operation"`
	Host       *string `json:"host"`
}

func encodeACLs(entries []acl.Entry) []byte {
	return encode(aclsJSON{Version: 1, ACLs: mapSlice(entries, func(e acl.Entry) aclJSON {
		return aclJSON{e.Principal, acl.PascalCase(e.Permission), acl.PascalCase(e.Operation), &e.Host}
	})})
}

// parseACLs takes all of a znode's entries or none: the one that it cannot read may be a deny.
func parseACLs(node tree.Node) ([]acl.Entry, error) {
	if len(node.Data) == 0 {
		return nil, nil
	}
	shape, err := decode[aclsJSON](node)
	if err != nil {
		return nil, err
	}
	if shape.Version != 1 || shape.ACLs == nil {
		return nil, errors.New(`it needs "version":1 and a list of "acls"`)
	}
	entries := make([]acl.Entry, len(shape.ACLs))
	for i, stored := range shape.ACLs {
		if stored.Host == nil {
			return nil, errors.New(`an ACL has no "host"`)
		}
		operation, badOperation := kmsg.ParseACLOperation(stored.Operation)
		permission, badPermission := kmsg.ParseACLPermissionType(stored.Permission)
		entries[i] = acl.Entry{Principal: stored.Principal, Host: *stored.Host, Operation: operation, Permission: permission}
		if err := cmp.Or(badOperation, badPermission, entries[i].Check()); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// ACLNode is what one pattern's znode holds.
type ACLNode struct {
	Entries []acl.Entry
	// Damage is set, and there are no entries, if the znode cannot be parsed.
	Damage *BadNodeError
}

func aclNodeOf(pattern acl.Pattern, node tree.Node) ACLNode {
	entries, err := parseACLs(node)
	if err != nil {
		return ACLNode{Damage: &BadNodeError{Path: aclPath(pattern), Version: node.Stat.Version, Err: err}}
	}
	return ACLNode{Entries: entries}
}

// ACLPatterns lists the patterns that have a znode.
func (s *Store) ACLPatterns() ([]acl.Pattern, error) {
	var patterns []acl.Pattern
	for _, shelf := range aclShelves {
		listings, err := s.listEach(mapSlice(acl.ResourceTypes, shelf.folder))
		if err != nil {
			return nil, err
		}
		for i, names := range listings {
			for _, name := range names {
				patterns = append(patterns, acl.Pattern{Type: acl.ResourceTypes[i], Kind: shelf.kind, Name: name})
			}
		}
	}
	return patterns, nil
}

// ACLs reads those of the patterns that have a znode.
func (s *Store) ACLs(patterns []acl.Pattern) (map[acl.Pattern]ACLNode, error) {
	found := make(map[acl.Pattern]ACLNode, len(patterns))
	_, err := readEach(s, patterns, aclPath, func(pattern acl.Pattern, node tree.Node) error {
		found[pattern] = aclNodeOf(pattern, node)
		return nil
	})
	return found, err
}

// UpdateACLs edits distinct patterns, each in one transaction with its notice.
// edit gives the entries that replace a pattern's, and none deletes the znode.
// If another writer gets in between, edit runs again on what that one wrote.
// The result holds the patterns that failed.
func (s *Store) UpdateACLs(patterns []acl.Pattern, edit func(acl.Pattern, ACLNode) ([]acl.Entry, error)) map[acl.Pattern]error {
	failed := map[acl.Pattern]error{}
	for attempt := 0; attempt < maxAttempts && len(patterns) > 0; attempt++ {
		var txns []tree.Txn
		var written []acl.Pattern
		for i, read := range s.session.Get(mapSlice(patterns, aclPath)...) {
			txn, err := aclChange(patterns[i], read, edit)
			if delete(failed, patterns[i]); err != nil {
				failed[patterns[i]] = err
			} else if txn != nil {
				txns, written = append(txns, txn), append(written, patterns[i])
			}
		}
		patterns = nil
		for i, outcome := range s.commitAll(txns) {
			if outcome.Err != nil {
				failed[written[i]] = errorOf(txns[i], outcome)
			}
			if lostRace(txns[i], outcome) {
				patterns = append(patterns, written[i])
			}
		}
	}
	return failed
}

// aclChange returns nil if there is nothing to write.
func aclChange(pattern acl.Pattern, read tree.Read, edit func(acl.Pattern, ACLNode) ([]acl.Entry, error)) (tree.Txn, error) {
	path := aclPath(pattern)
	if err := ignoring(ErrNoNode, read.Err); err != nil {
		return nil, atPath(path, err)
	}
	stored := aclNodeOf(pattern, read.Node)
	entries, err := edit(pattern, ACLNode{slices.Clone(stored.Entries), stored.Damage})
	var write tree.Op
	switch {
	case err != nil || stored.Damage == nil && slices.Equal(entries, stored.Entries):
		return nil, err
	case len(entries) == 0:
		write = tree.Delete(path, read.Stat.Version)
	case read.Err != nil:
		write = tree.Create(path, encodeACLs(entries), tree.Persistent)
	default:
		write = tree.Set(path, encodeACLs(entries), read.Stat.Version)
	}
	return tree.Txn{write, shelfOf(pattern).changes.post(encodeACLChange(pattern))}, nil
}

type aclChangeJSON struct {
	Version int    `json:"version"`
	Type    string `json:"resourceType"`
	Name    string `json:"name"`
	Kind    string `json:"patternType"`
}

func encodeACLChange(pattern acl.Pattern) []byte {
	if pattern.Kind == kmsg.ACLResourcePatternTypeLiteral {
		return fmt.Appendf(nil, "%s:%s", pattern.Type, pattern.Name)
	}
	return encode(aclChangeJSON{Version: 1, Type: pattern.Type.String(), Name: pattern.Name, Kind: pattern.Kind.String()})
}

func (shelf aclShelf) parseChange(node tree.Node) ([]acl.Pattern, error) {
	var shape aclChangeJSON
	var badJSON error
	if shelf.kind == kmsg.ACLResourcePatternTypeLiteral {
		shape.Type, shape.Name, _ = strings.Cut(string(node.Data), ":")
	} else {
		shape, badJSON = decode[aclChangeJSON](node)
	}
	resourceType, badType := kmsg.ParseACLResourceType(shape.Type)
	pattern := acl.Pattern{Type: resourceType, Kind: shelf.kind, Name: shape.Name}
	if err := cmp.Or(badJSON, badType, pattern.Check(), tree.CheckPath(aclPath(pattern))); err != nil {
		return nil, err
	}
	return []acl.Pattern{pattern}, nil
}

// ACLMark is a place in the notices of both kinds of pattern.
type ACLMark [len(aclShelves)]Sequence

// LatestACLMark is the place after every notice that has been posted.
func (s *Store) LatestACLMark() (mark ACLMark, err error) {
	for i, shelf := range aclShelves {
		posted, err := s.listNotices(shelf.changes, NoSequence)
		if err != nil {
			return mark, err
		}
		if mark[i] = NoSequence; len(posted) > 0 {
			mark[i] = posted[len(posted)-1].sequence
		}
	}
	return mark, nil
}

// ACLChanges returns the patterns that notices after a mark ask to be read
// again, and the mark to go on from.
func (s *Store) ACLChanges(after ACLMark) (changed []acl.Pattern, skipped []*BadNodeError, last ACLMark, err error) {
	for i, shelf := range aclShelves {
		notices, err := readNotices(s, shelf.changes, after[i], shelf.parseChange)
		if err != nil {
			return nil, nil, after, err
		}
		changed, skipped, last[i] = append(changed, notices.Items...), append(skipped, notices.Skipped...), notices.Last
	}
	return changed, skipped, last, nil
}

// WatchACLChanges reports ACL notices that come or go, until the session ends.
func (s *Store) WatchACLChanges(changed func()) error {
	for _, shelf := range aclShelves {
		if _, err := s.watch(shelf.changes.folder, tree.WatchChildren, changed); err != nil {
			return err
		}
	}
	return nil
}

// PurgeACLChanges deletes the ACL notices that were posted before a time.
func (s *Store) PurgeACLChanges(before time.Time) error {
	return errors.Join(s.purgeNotices(aclShelves[0].changes, before), s.purgeNotices(aclShelves[1].changes, before))
}
