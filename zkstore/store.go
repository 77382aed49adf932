// Package zkstore is the cluster's metadata in ZooKeeper: every znode of Kafka
// 3.9 as a typed value, so that Java and Klamm brokers can share one tree.
//
// A [Store] is one ZooKeeper session and never outlives it. Within the session
// a call waits through a lost connection, and a write whose reply was lost is
// read back or sent again. After it, every call gives [ErrSessionExpired], and
// the owner gets a new Store from its [Connector].
//
// Other programs write znodes too. One that cannot be parsed gives a
// [BadNodeError]; a bulk read returns those apart, and goes on.
//
// A watch's callback means only "read this again". It lasts until it is
// cancelled or the session ends, so set the watch first and then read. The
// callback runs on someone else's goroutine and must not block or call the Store.
package zkstore

import (
	"context"
	"errors"
	"fmt"

	"klamm/zkstore/internal/tree"
)

// Connector opens sessions on one tree.
type Connector interface {
	Connect(ctx context.Context) (*Store, error)
}

// Store is one session. It is safe for concurrent use.
type Store struct {
	session tree.Session
}

// Expired is closed when the session is over, by expiry or by Close.
func (s *Store) Expired() <-chan struct{} { return s.session.Expired() }

// Connected reports whether the session has a connection to a server.
func (s *Store) Connected() bool { return s.session.Connected() }

// CatchUp makes later reads show every write that was finished before the call.
// One server of an ensemble can be seconds behind another, so it comes before a
// read that relies on what another broker or a client has said.
func (s *Store) CatchUp() error { return s.session.CatchUp() }

// Close ends the session, which deletes its ephemeral znodes, and fails the
// calls in flight. It may be called more than once.
func (s *Store) Close() { s.session.Close() }

// Version counts the changes to a znode's data. A conditional write names the
// version that it read.
type Version = tree.Version

// AnyVersion makes a write unconditional.
const AnyVersion = tree.AnyVersion

// Zxid numbers ZooKeeper's transactions, and so orders writes to different
// znodes. A kafka.BrokerEpoch is one too.
type Zxid = tree.Zxid

// Errors to test for with errors.Is. Each comes with the znode's path.
var (
	ErrNoNode   = tree.ErrNoNode
	ErrExists   = tree.ErrExists
	ErrNotEmpty = tree.ErrNotEmpty
	ErrTooLarge = tree.ErrTooLarge
	ErrBadPath  = tree.ErrBadPath
	// ErrConflict asks the caller to read again and decide again.
	ErrConflict = tree.ErrConflict
	// ErrOutcomeUnknown is a write whose reply was lost, and of which reading
	// back could not tell whether it happened.
	ErrOutcomeUnknown = tree.ErrOutcomeUnknown
	// ErrSessionExpired leaves open whether a write in flight happened.
	ErrSessionExpired = tree.ErrSessionExpired
	// ErrFenced refuses a controller's write: there has been an election since.
	ErrFenced = errors.New("another controller has been elected")
)

// BadNodeError reports a znode whose name or data cannot be parsed.
type BadNodeError struct {
	Path    string
	Version Version // Lets the reader replace or delete exactly what it saw.
	Err     error
}

func (e *BadNodeError) Error() string {
	return fmt.Sprintf("znode %q cannot be parsed: %v", e.Path, e.Err)
}

func (e *BadNodeError) Unwrap() error { return e.Err }

func atPath(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%q: %w", path, err)
}

// ignoring turns one expected error into success.
func ignoring(expected, err error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
