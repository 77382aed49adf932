package member

import (
	"sync/atomic"

	"klamm/zkstore"
)

// Mirror is a part that keeps some znodes in memory.
type Mirror interface {
	// Load reads them all. It comes at the start of each session, before the
	// broker registers, since changes may have gone unheard while there was none.
	Load(store *zkstore.Store) error
	// Watch has changed called, for as long as the session lasts, when Follow has work.
	Watch(store *zkstore.Store, changed func()) error
	// Follow reads what has changed.
	Follow(store *zkstore.Store) error
}

type keptMirror struct {
	Mirror
	watching bool
	changed  atomic.Bool
}

// Keep loads a mirror, and keeps it up to date from then on. It comes before any Step.
func (m *Member) Keep(mirror Mirror) error {
	m.mirrors = append(m.mirrors, &keptMirror{Mirror: mirror})
	return mirror.Load(m.Store())
}

func (m *Member) reload() error {
	for _, mirror := range m.mirrors {
		if err := mirror.Load(m.Store()); err != nil {
			return err
		}
	}
	return nil
}

func (m *Member) follow(store *zkstore.Store, mirror *keptMirror) error {
	if !mirror.watching {
		if err := mirror.Watch(store, func() { m.mark(&mirror.changed) }); err != nil {
			return err
		}
		mirror.watching = true
		mirror.changed.Store(true)
	}
	return ifMarked(&mirror.changed, func() error { return mirror.Follow(store) })
}
