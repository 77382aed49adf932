package zkstore

import (
	"context"
	"time"

	"klamm/zkstore/internal/embedded"
)

// Embedded is a tree inside this process, in place of a ZooKeeper ensemble.
// It starts no goroutine: watch callbacks run inside the write that caused them.
type Embedded struct {
	tree *embedded.Tree
}

// OpenEmbedded opens the tree saved in the file at path, or creates it. Only
// one process can have it open.
func OpenEmbedded(path string) (*Embedded, error) {
	opened, err := embedded.Open(path)
	if err != nil {
		return nil, err
	}
	return &Embedded{opened}, nil
}

// NewMemory returns an empty tree that is not saved, and that reads the time from now.
func NewMemory(now func() time.Time) *Embedded { return &Embedded{embedded.New(now)} }

// Connect opens a session.
func (e *Embedded) Connect(context.Context) (*Store, error) {
	session, err := e.tree.Connect()
	if err != nil {
		return nil, err
	}
	return &Store{session}, nil
}

// Close ends every session and releases the file.
func (e *Embedded) Close() error { return e.tree.Close() }

// Expire ends one of this tree's sessions, as ZooKeeper does to a silent client.
func (e *Embedded) Expire(store *Store) { embeddedSession(store).Close() }

// LoseReply makes the store's next transaction happen without a reply. Calls add up.
func (e *Embedded) LoseReply(store *Store) { embeddedSession(store).LoseReply() }

// LoseRequest makes the store's next transaction vanish without a reply. Calls add up.
func (e *Embedded) LoseRequest(store *Store) { embeddedSession(store).LoseRequest() }

func embeddedSession(store *Store) *embedded.Session {
	session, ok := store.session.(*embedded.Session)
	if !ok {
		panic("zkstore: the store is not a session of an embedded tree")
	}
	return session
}
