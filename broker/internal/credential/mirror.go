package credential

import (
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"klamm/zkstore"
)

// mirror is a copy of a folder of znodes, by name. Brokers do not watch each of
// those: whoever changes one also appends a numbered notice that names it, and
// the mirror reads again what the notices since its last one name.
type mirror[Value any] struct {
	logger  *zap.Logger
	list    func(*zkstore.Store) ([]string, error)
	notices func(*zkstore.Store, zkstore.Sequence) (zkstore.Notices[string], error)
	read    func(*zkstore.Store, []string) (map[string]Value, []*zkstore.BadNodeError, error)

	current atomic.Pointer[map[string]Value]
	// reading keeps an older value from landing on a newer one, and guards lastNotice.
	reading    sync.Mutex
	lastNotice zkstore.Sequence
}

func (m *mirror[Value]) all() map[string]Value {
	if current := m.current.Load(); current != nil {
		return *current
	}
	return nil
}

// Load implements member.Mirror.
func (m *mirror[Value]) Load(store *zkstore.Store) error { return m.refresh(store, true) }

// Follow implements member.Mirror.
func (m *mirror[Value]) Follow(store *zkstore.Store) error { return m.refresh(store, false) }

func (m *mirror[Value]) refresh(store *zkstore.Store, everything bool) error {
	m.reading.Lock()
	defer m.reading.Unlock()
	after, kept := m.lastNotice, m.all()
	if everything {
		after, kept = zkstore.NoSequence, nil
	}
	// The notices come first, so that a change during a load is read again.
	notices, err := m.notices(store, after)
	names := slices.Compact(slices.Sorted(slices.Values(notices.Items)))
	if everything && err == nil {
		names, err = m.list(store)
	}
	if err != nil {
		return err
	}
	if everything || len(names) > 0 {
		found, damaged, err := m.read(store, names)
		if err != nil {
			return err
		}
		for _, bad := range damaged {
			m.logger.Error("Skipped a znode", zap.Error(bad))
		}
		for name, value := range kept {
			if _, reread := slices.BinarySearch(names, name); !reread {
				found[name] = value
			}
		}
		m.current.Store(&found)
	}
	m.lastNotice = notices.Last
	return nil
}
