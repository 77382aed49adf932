// Package embedded is a ZooKeeper tree inside the process, for a cluster on
// one laptop and for the simulation. It starts no goroutine and reads no clock
// of its own, so the same calls always give the same history: watch callbacks
// run on the goroutine of the write that caused them, before it returns.
//
// With a file, no write is visible or acknowledged before it is synced.
package embedded

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"klamm/zkstore/internal/tree"
)

var errClosed = errors.New("the embedded tree is closed")

// Tree is the server side. All its sessions share one lock.
type Tree struct {
	now func() time.Time

	mu       sync.Mutex
	nodes    nodes
	zxid     tree.Zxid
	sessions []*Session // The live ones, oldest first.
	file     *file      // Nil if the tree lives only in memory.
	stopped  error      // Why no session can be opened any more.

	unsaved    map[string]struct{} // Paths written under the current hold of mu,
	unreported []tree.WatchKey     // and the watches that they trigger.
}

// New returns an empty tree that lives only in memory.
func New(now func() time.Time) *Tree {
	return &Tree{now: now, nodes: newNodes(), unsaved: map[string]struct{}{}}
}

// Open returns the tree saved at path, which is created if it is missing.
func Open(path string) (*Tree, error) {
	t := New(time.Now)
	var err error
	if t.file, t.zxid, err = openFile(path, t.nodes); err != nil {
		return nil, fmt.Errorf("embedded tree %s: %w", path, err)
	}
	return t, nil
}

// Connect opens a session.
func (t *Tree) Connect() (*Session, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped != nil {
		return nil, t.stopped
	}
	t.zxid++
	session := &Session{tree: t, id: tree.SessionID(t.zxid), expired: make(chan struct{})}
	t.sessions = append(t.sessions, session)
	return session, nil
}

// Close ends every session and releases the file.
func (t *Tree) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stop(errClosed)
	if t.file == nil {
		return nil
	}
	return t.file.close()
}

func (t *Tree) stop(reason error) {
	t.stopped = reason
	for _, session := range t.sessions {
		close(session.expired)
	}
	t.sessions = nil
}

// write runs change under the lock, saves what it did, then reports it.
func (t *Tree) write(change func()) error {
	t.mu.Lock()
	change()
	err := t.save()
	events, sessions := t.unreported, slices.Clone(t.sessions)
	t.unreported = nil
	t.mu.Unlock()

	for _, key := range events {
		for _, session := range sessions {
			session.watchers.Notify(key)
		}
	}
	return err
}

// save stops the tree if it fails: memory is then ahead of the file, and
// nobody may see what a restart would take back.
func (t *Tree) save() error {
	defer clear(t.unsaved)
	if t.file == nil || len(t.unsaved) == 0 {
		return nil
	}
	if err := t.file.save(t.nodes, t.unsaved, t.zxid); err != nil {
		t.stop(fmt.Errorf("the embedded tree could not be saved: %w", err))
		return t.stopped
	}
	return nil
}

func (t *Tree) apply(session tree.SessionID, txn tree.Txn) tree.Outcome {
	if refused := txn.Validate(); refused.Err != nil {
		return refused
	}
	t.zxid++
	e := edit{nodes: t.nodes, session: session, zxid: t.zxid, now: t.now().UnixMilli()}
	outcome := e.run(txn)
	if outcome.Err == nil {
		for _, step := range e.undo {
			t.unsaved[step.path] = struct{}{}
		}
		t.unreported = append(t.unreported, e.events...)
	}
	return outcome
}

func (t *Tree) end(session *Session) {
	if session.over() {
		return
	}
	close(session.expired)
	t.sessions = slices.DeleteFunc(t.sessions, func(each *Session) bool { return each == session })
	var owned []string
	for path, r := range t.nodes.records {
		if r.Stat.EphemeralOwner == session.id {
			owned = append(owned, path)
		}
	}
	slices.Sort(owned)
	for _, path := range owned {
		t.apply(session.id, tree.Txn{tree.Delete(path, tree.AnyVersion)})
	}
}
