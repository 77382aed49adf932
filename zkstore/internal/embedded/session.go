package embedded

import (
	"bytes"
	"fmt"

	"klamm/zkstore/internal/tree"
)

// Session implements tree.Session. It lasts until it is closed.
type Session struct {
	tree     *Tree
	id       tree.SessionID
	expired  chan struct{} // Closed under the tree's lock.
	watchers tree.Watchers
	losses   []loss // What befalls the next transactions. Under the tree's lock.
}

type loss int

const (
	lostRequest loss = iota
	lostReply
)

// ID implements tree.Session.
func (s *Session) ID() tree.SessionID { return s.id }

// Connected implements tree.Session.
func (s *Session) Connected() bool {
	select {
	case <-s.expired:
		return false
	default:
		return true
	}
}

// Expired implements tree.Session.
func (s *Session) Expired() <-chan struct{} { return s.expired }

func (s *Session) over() bool {
	select {
	case <-s.expired:
		return true
	default:
		return false
	}
}

func (s *Session) find(path string) (record, error) {
	if s.over() {
		return record{}, tree.ErrSessionExpired
	}
	return s.tree.nodes.find(path)
}

// Get implements tree.Session.
func (s *Session) Get(paths ...string) []tree.Read {
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	reads := make([]tree.Read, len(paths))
	for i, path := range paths {
		found, err := s.find(path)
		reads[i] = tree.Read{Node: tree.Node{Data: bytes.Clone(found.Data), Stat: found.Stat}, Err: err}
	}
	return reads
}

// Children implements tree.Session.
func (s *Session) Children(paths ...string) []tree.Listing {
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	listings := make([]tree.Listing, len(paths))
	for i, path := range paths {
		if _, listings[i].Err = s.find(path); listings[i].Err == nil {
			listings[i].Names = s.tree.nodes.childNames(path)
		}
	}
	return listings
}

// CatchUp implements tree.Session. There is one copy, so no read lags.
func (s *Session) CatchUp() error {
	if s.over() {
		return tree.ErrSessionExpired
	}
	return nil
}

// Commit implements tree.Session. The transactions run in order and share one sync.
func (s *Session) Commit(txns ...tree.Txn) []tree.Outcome {
	outcomes := make([]tree.Outcome, len(txns))
	err := s.tree.write(func() {
		for i, txn := range txns {
			outcomes[i] = s.commit(txn)
		}
	})
	if err != nil {
		for i := range outcomes {
			outcomes[i] = tree.Outcome{Err: fmt.Errorf("%w: %w", tree.ErrSessionExpired, err), Failed: tree.NoOp}
		}
	}
	return outcomes
}

func (s *Session) commit(txn tree.Txn) tree.Outcome {
	if s.over() {
		return tree.Outcome{Err: tree.ErrSessionExpired, Failed: tree.NoOp}
	}
	if len(s.losses) == 0 {
		return s.tree.apply(s.id, txn)
	}
	if s.losses[0] == lostReply {
		s.tree.apply(s.id, txn)
	}
	s.losses = s.losses[1:]
	return tree.Outcome{Err: tree.ErrOutcomeUnknown, Failed: tree.NoOp}
}

// Watch implements tree.Session.
func (s *Session) Watch(path string, kind tree.WatchKind, changed func()) (func(), error) {
	if s.over() {
		return nil, tree.ErrSessionExpired
	}
	if err := tree.CheckPath(path); err != nil {
		return nil, err
	}
	return s.watchers.Add(tree.WatchKey{Path: path, Kind: kind}, changed), nil
}

// Close ends the session and deletes its ephemeral nodes.
func (s *Session) Close() {
	// A failure to save stops the tree, and the next Connect reports it.
	_ = s.tree.write(func() { s.tree.end(s) })
}

// LoseReply lets one more transaction happen without the caller learning so.
func (s *Session) LoseReply() { s.lose(lostReply) }

// LoseRequest drops one more transaction without the caller learning so.
func (s *Session) LoseRequest() { s.lose(lostRequest) }

func (s *Session) lose(what loss) {
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	s.losses = append(s.losses, what)
}
