package member

import (
	"errors"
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
	guards   bool
	watching bool
	changed  atomic.Bool
}

// Keep loads a mirror, and keeps it up to date from then on. It comes before any Step.
func (m *Member) Keep(mirror Mirror) error {
	m.mirrors = append(m.mirrors, &keptMirror{Mirror: mirror})
	return mirror.Load(m.Store())
}

// KeepGuard is Keep for a mirror that decides who may do what. It is kept up to
// date even while the broker stays away, since its listeners are still open.
func (m *Member) KeepGuard(mirror Mirror) error {
	err := m.Keep(mirror)
	m.mirrors[len(m.mirrors)-1].guards = true
	return err
}

// followGuards leaves out the other mirrors, which may wait for a hung disk.
func (m *Member) followGuards() (failures error) {
	for _, mirror := range m.mirrors {
		if !mirror.guards {
			continue
		}
		var err error
		if !mirror.watching {
			err = mirror.Load(m.Store())
		}
		if err == nil {
			err = m.follow(m.Store(), mirror)
		}
		failures = errors.Join(failures, err)
	}
	return failures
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
