package embedded

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"klamm/zkstore/internal/tree"
)

// record is all that is kept of one node, in memory and in the file.
type record struct {
	tree.Node
	NextSequence int64 // Children ever created; it numbers sequential ones.
}

// nodes is the tree's content.
type nodes struct {
	records  map[string]record
	children map[string]map[string]struct{} // Derived from records.
}

func newNodes() nodes {
	return nodes{records: map[string]record{"/": {}}, children: map[string]map[string]struct{}{}}
}

func (n nodes) find(path string) (record, error) {
	if err := tree.CheckPath(path); err != nil {
		return record{}, err
	}
	found, ok := n.records[path]
	if !ok {
		return record{}, tree.ErrNoNode
	}
	found.Stat.NumChildren = int32(len(n.children[path]))
	return found, nil
}

func (n nodes) childNames(path string) []string { return slices.Sorted(maps.Keys(n.children[path])) }

func (n nodes) put(path string, r record) {
	n.records[path] = r
	if path == "/" {
		return
	}
	parent, name := tree.Split(path)
	if n.children[parent] == nil {
		n.children[parent] = map[string]struct{}{}
	}
	n.children[parent][name] = struct{}{}
}

func (n nodes) remove(path string) {
	parent, name := tree.Split(path)
	delete(n.records, path)
	delete(n.children, path)
	delete(n.children[parent], name)
}

// edit applies one transaction's operations and remembers how to undo them.
type edit struct {
	nodes   nodes
	session tree.SessionID
	zxid    tree.Zxid
	now     int64

	undo   []replaced
	events []tree.WatchKey
}

type replaced struct {
	path    string
	record  record
	existed bool
}

func (e *edit) run(txn tree.Txn) tree.Outcome {
	results := make([]tree.Result, len(txn))
	for i, op := range txn {
		var err error
		if results[i], err = e.apply(op); err != nil {
			e.rollBack()
			return tree.Outcome{Err: err, Failed: i}
		}
	}
	return tree.Outcome{Results: results}
}

func (e *edit) apply(op tree.Op) (tree.Result, error) {
	if op.Kind == tree.OpCreate {
		return e.create(op)
	}
	target, err := e.nodes.find(op.Path)
	switch {
	case err != nil:
		return tree.Result{}, err
	case op.Version != tree.AnyVersion && op.Version != target.Stat.Version:
		return tree.Result{}, tree.ErrConflict
	case op.Kind == tree.OpSet:
		return e.set(op, target), nil
	case op.Kind == tree.OpDelete:
		return tree.Result{}, e.delete(op.Path, target)
	default:
		return tree.Result{}, nil
	}
}

func (e *edit) create(op tree.Op) (tree.Result, error) {
	path := op.Path
	parentPath, _ := tree.Split(path)
	parent, err := e.nodes.find(parentPath)
	if err != nil {
		return tree.Result{}, err
	}
	if parent.Stat.EphemeralOwner != 0 {
		return tree.Result{}, tree.ErrEphemeralParent
	}
	if op.Mode&tree.Sequential != 0 {
		path += fmt.Sprintf("%010d", parent.NextSequence)
	}
	if _, taken := e.nodes.records[path]; taken {
		return tree.Result{}, tree.ErrExists
	}
	stat := tree.Stat{Czxid: e.zxid, Mzxid: e.zxid, Pzxid: e.zxid, Ctime: e.now, Mtime: e.now}
	if op.Mode&tree.Ephemeral != 0 {
		stat.EphemeralOwner = e.session
	}
	e.put(path, record{Node: tree.Node{Data: bytes.Clone(op.Data), Stat: stat}})
	parent.NextSequence++
	e.childChanged(parentPath, parent, path)
	return tree.Result{Path: path}, nil
}

func (e *edit) set(op tree.Op, target record) tree.Result {
	target.Data = bytes.Clone(op.Data)
	target.Stat.Version++
	target.Stat.Mzxid, target.Stat.Mtime = e.zxid, e.now
	e.put(op.Path, target)
	e.events = append(e.events, tree.WatchKey{Path: op.Path, Kind: tree.WatchData})
	return tree.Result{Stat: target.Stat}
}

func (e *edit) delete(path string, target record) error {
	if path == "/" {
		return fmt.Errorf("%w: the root cannot be deleted", tree.ErrBadPath)
	}
	if target.Stat.NumChildren > 0 {
		return tree.ErrNotEmpty
	}
	e.remember(path)
	e.nodes.remove(path)
	parentPath, _ := tree.Split(path)
	e.childChanged(parentPath, e.nodes.records[parentPath], path)
	return nil
}

func (e *edit) childChanged(parentPath string, parent record, child string) {
	parent.Stat.Cversion++
	parent.Stat.Pzxid = e.zxid
	e.put(parentPath, parent)
	e.events = append(e.events,
		tree.WatchKey{Path: child, Kind: tree.WatchData},
		tree.WatchKey{Path: child, Kind: tree.WatchChildren},
		tree.WatchKey{Path: parentPath, Kind: tree.WatchChildren})
}

func (e *edit) put(path string, r record) {
	e.remember(path)
	e.nodes.put(path, r)
}

func (e *edit) remember(path string) {
	before, existed := e.nodes.records[path]
	e.undo = append(e.undo, replaced{path, before, existed})
}

func (e *edit) rollBack() {
	for _, step := range slices.Backward(e.undo) {
		if step.existed {
			e.nodes.put(step.path, step.record)
		} else {
			e.nodes.remove(step.path)
		}
	}
}
