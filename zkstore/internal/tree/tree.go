// Package tree is the part of ZooKeeper's model that Klamm needs: a tree of
// small versioned nodes, atomic transactions, watches and sessions. Two back
// ends implement it, and one contract suite holds them to the same behaviour.
package tree

import "errors"

// Version counts the changes to a node's data, from 0.
type Version int32

// AnyVersion makes a write unconditional.
const AnyVersion Version = -1

// SessionID names a session. Zero stands for none.
type SessionID int64

// Zxid numbers the transactions of a whole tree.
type Zxid int64

// Stat is what the tree records about a node, under ZooKeeper's names.
type Stat struct {
	Czxid, Mzxid, Pzxid Zxid  // Created; data last set; children last changed.
	Ctime, Mtime        int64 // Milliseconds since the Unix epoch.
	Version             Version
	Cversion, Aversion  int32
	EphemeralOwner      SessionID
	NumChildren         int32
}

// Node is a node's content. Nil data and empty data differ, as they do to Java.
type Node struct {
	Data []byte
	Stat Stat
}

// Read is the result of reading one node.
type Read struct {
	Node
	Err error
}

// Listing is the result of listing one node's children.
type Listing struct {
	Names []string // Sorted.
	Err   error
}

// WatchKind says which changes to a node a watch reports.
type WatchKind int

// Both kinds also report the node's own creation and deletion.
const (
	WatchData WatchKind = iota
	WatchChildren
)

// Session is one client's session. Its methods are safe for concurrent use,
// wait through a lost connection, and give ErrSessionExpired once it is over.
// The bulk calls answer in the order asked, but may run in any order.
type Session interface {
	ID() SessionID
	Get(paths ...string) []Read
	Children(paths ...string) []Listing
	// CatchUp makes later reads show every write that any session had finished
	// before the call. Without it they may come from a server that lags.
	CatchUp() error

	// Commit applies each transaction whole or not at all. ErrOutcomeUnknown
	// means that the reply was lost. By then the transaction has either
	// happened or never will, and a read shows which.
	Commit(txns ...Txn) []Outcome

	// Watch calls changed after every later change to the path, which need not
	// exist, until cancel or the session's end. Several changes may share one
	// call, and a call under way may outlast cancel. changed must not block.
	Watch(path string, kind WatchKind, changed func()) (cancel func(), err error)

	// Connected reports whether calls are being answered, and not held.
	Connected() bool
	// Expired is closed when the session is over, by expiry or by Close.
	Expired() <-chan struct{}
	Close()
}

// The errors that both back ends give.
var (
	ErrNoNode          = errors.New("the znode does not exist")
	ErrExists          = errors.New("the znode already exists")
	ErrConflict        = errors.New("the znode has changed since it was read")
	ErrNotEmpty        = errors.New("the znode has children")
	ErrEphemeralParent = errors.New("an ephemeral znode cannot have children")
	ErrBadPath         = errors.New("not a valid znode path")
	ErrTooLarge        = errors.New("the write is over ZooKeeper's limit of 1 MB")
	ErrOutcomeUnknown  = errors.New("ZooKeeper's reply was lost, so the write may or may not have happened")
	ErrSessionExpired  = errors.New("the ZooKeeper session has ended")
)
