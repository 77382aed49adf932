package member

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"klamm/kafka"
	"klamm/zkstore"
)

// loadCounter is a mirror of nothing.
type loadCounter int

func (c *loadCounter) Load(*zkstore.Store) error        { *c++; return nil }
func (*loadCounter) Watch(*zkstore.Store, func()) error { return nil }
func (*loadCounter) Follow(*zkstore.Store) error        { return nil }

func TestAStartThatOutlastsNoticesLoadsAgain(t *testing.T) {
	for took, want := range map[time.Duration]loadCounter{time.Minute: 1, noticeLifetime: 2} {
		store, err := zkstore.NewMemory(time.Now).Connect(t.Context())
		require.NoError(t, err)
		require.NoError(t, store.CreateBasePaths())
		began, loads := time.Now(), loadCounter(0)
		m := New(began, store, "cluster", nil, nil, zap.NewNop())
		require.NoError(t, m.Keep(&loads))
		require.NoError(t, m.Register(began.Add(took), kafka.Broker{ID: 1}))
		m.Step(began.Add(took))
		m.Step(began.Add(time.Hour))
		require.Equal(t, want, loads)
	}
}

func TestOnlyGuardsAreKeptWhileAway(t *testing.T) {
	tree := zkstore.NewMemory(time.Now)
	connect := func() *zkstore.Store {
		store, err := tree.Connect(t.Context())
		require.NoError(t, err)
		return store
	}
	var guard, other loadCounter
	m := New(time.Now(), connect(), "cluster", nil, nil, zap.NewNop())
	require.NoError(t, m.KeepGuard(&guard))
	require.NoError(t, m.Keep(&other))
	m.away.Store(true)
	m.Attach(connect())
	m.Step(time.Now())
	m.Step(time.Now())
	require.Equal(t, []loadCounter{2, 1}, []loadCounter{guard, other})
	require.False(t, m.Registered())
}
