package ensemble

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/go-zookeeper/zk"
	"go.uber.org/zap"

	"klamm/internal/wakeup"
	"klamm/zkstore/internal/tree"
)

// watches makes ZooKeeper's one-time watches last. One that has fired is set
// again before its callbacks run, so whatever they go on to read is covered by
// the new watch, and no change falls between the two.
type watches struct {
	callbacks tree.Watchers
	wake      chan struct{}

	mu   sync.Mutex
	seen map[tree.WatchKey]revision // For each watch that is set on the server.
	due  map[tree.WatchKey]bool     // True if it fired, false if it is only in doubt.
}

// revision is the transaction that last changed what a watch is on, or 0 if
// the node is missing.
type revision int64

func (w *watches) init() {
	w.wake = make(chan struct{}, 1)
	w.seen = map[tree.WatchKey]revision{}
	w.due = map[tree.WatchKey]bool{}
}

func (w *watches) fired(path string, event zk.EventType) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if event != zk.EventNodeChildrenChanged {
		w.schedule(tree.WatchKey{Path: path, Kind: tree.WatchData}, true)
	}
	if event != zk.EventNodeDataChanged {
		w.schedule(tree.WatchKey{Path: path, Kind: tree.WatchChildren}, true)
	}
}

// doubtAll has every watch checked after a reconnect, and reports whether there
// are any. The library restores them, but can skip a change if the connection
// breaks again while it does.
func (w *watches) doubtAll() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for key := range w.seen {
		w.schedule(key, false)
	}
	return len(w.seen) > 0
}

func (w *watches) schedule(key tree.WatchKey, fired bool) {
	w.due[key] = w.due[key] || fired
	wakeup.Signal(w.wake)
}

// takeDue returns the watches to set again, and forgets those that nobody wants any more.
func (w *watches) takeDue() map[tree.WatchKey]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	due := w.due
	w.due = map[tree.WatchKey]bool{}
	for key := range due {
		if !w.callbacks.Has(key) {
			delete(due, key)
			delete(w.seen, key)
		}
	}
	return due
}

func (w *watches) lastSeen(key tree.WatchKey) (last revision, set bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	last, set = w.seen[key]
	return last, set
}

func (w *watches) record(key tree.WatchKey, now revision) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen[key] = now
}

// Watch implements tree.Session.
func (s *Session) Watch(path string, kind tree.WatchKind, changed func()) (func(), error) {
	if s.isOver() {
		return nil, tree.ErrSessionExpired
	}
	key := tree.WatchKey{Path: path, Kind: kind}
	cancel := s.watches.callbacks.Add(key, changed)
	// The library cannot drop a watch, so one that is still set is used again.
	if _, set := s.watches.lastSeen(key); !set {
		if err := s.setWatch(key); err != nil {
			cancel()
			return nil, err
		}
	}
	return cancel, nil
}

func (s *Session) keepWatching() {
	for {
		select {
		case <-s.over:
			return
		case <-s.watches.wake:
		}
		due := s.watches.takeDue()
		keys := slices.Collect(maps.Keys(due))
		renew := func(key tree.WatchKey) bool { return (due[key] || s.missedChange(key)) && s.renewWatch(key) }
		for i, renewed := range pipeline(keys, renew) {
			if renewed {
				s.watches.callbacks.Notify(keys[i])
			}
		}
	}
}

func (s *Session) missedChange(key tree.WatchKey) bool {
	var now revision
	err := s.read(key.Path, func(absolute string) error {
		exists, stat, err := s.conn.Exists(absolute)
		if err == nil && exists {
			now = revisionOf(stat, key.Kind)
		}
		return err
	})
	last, _ := s.watches.lastSeen(key)
	return err != nil || now != last
}

func revisionOf(stat *zk.Stat, kind tree.WatchKind) revision {
	if kind == tree.WatchChildren {
		return revision(stat.Pzxid)
	}
	return revision(stat.Mzxid)
}

// renewWatch ends the session if a server refuses: going on without the watch
// would leave its owner blind, while a new session starts from a fresh read.
func (s *Session) renewWatch(key tree.WatchKey) (ok bool) {
	err := s.setWatch(key)
	if err != nil && !s.isOver() {
		s.logger.Error("Ending the ZooKeeper session: a watch cannot be set again", zap.String("path", key.Path), zap.Error(err))
		s.end()
	}
	return err == nil
}

func (s *Session) setWatch(key tree.WatchKey) error {
	set := s.watchData
	if key.Kind == tree.WatchChildren {
		set = s.watchChildren
	}
	return s.read(key.Path, func(absolute string) error {
		now, err := set(absolute)
		if err == nil {
			s.watches.record(key, now)
		}
		return err
	})
}

func (s *Session) watchData(path string) (revision, error) {
	exists, stat, _, err := s.conn.ExistsW(path)
	if err != nil || !exists {
		return 0, err
	}
	return revisionOf(stat, tree.WatchData), nil
}

// watchChildren waits for the creation of a node that is missing, since
// ZooKeeper watches the children only of one that exists.
func (s *Session) watchChildren(path string) (revision, error) {
	for {
		_, stat, _, err := s.conn.ChildrenW(path)
		if err == nil {
			return revisionOf(stat, tree.WatchChildren), nil
		}
		if !errors.Is(err, zk.ErrNoNode) {
			return 0, err
		}
		if exists, _, _, err := s.conn.ExistsW(path); err != nil || !exists {
			return 0, err
		}
	}
}
