package zkstore

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"klamm/test/harness/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 30 * time.Second

// client is a session, with the means to harm it.
type client struct {
	*Store
	loseReply, loseRequest func()
}

// connector opens sessions on one test's own empty tree.
type connector func() client

// contract is what both back ends must do alike.
var contract = map[string]func(*testing.T, connector){
	"nodes":                      testNodes,
	"refusals":                   testRefusals,
	"transactions":               testTransactions,
	"session end":                testSessionEnd,
	"watches":                    testWatches,
	"watches lose no change":     testWatchesLoseNoChange,
	"written shapes":             testWrittenShapes,
	"registration":               testRegistration,
	"election":                   testElection,
	"roster":                     testRoster,
	"one winner":                 testOneWinner,
	"topic life":                 testTopicLife,
	"bulk states":                testBulkStates,
	"configs":                    testConfigs,
	"concurrent config updates":  testConcurrentConfigUpdates,
	"notices":                    testNotices,
	"admin requests":             testAdminRequests,
	"tier pointers":              testTierPointers,
	"tiering announcements":      testTieringAnnouncements,
	"bad nodes are skipped":      testBadNodesAreSkipped,
	"lost replies":               func(t *testing.T, c connector) { testLostWrites(t, c, func(c client) { c.loseReply() }) },
	"lost requests":              func(t *testing.T, c connector) { testLostWrites(t, c, func(c client) { c.loseRequest() }) },
	"undecidable losses":         testUndecidableLosses,
	"losses without end give up": testEndlessLosses,
}

func runContract(t *testing.T, newTree func(*testing.T) connector) {
	for name, test := range contract {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newTree(t))
		})
	}
}

func TestEmbedded(t *testing.T) {
	runContract(t, func(t *testing.T) connector {
		embedded, err := OpenEmbedded(filepath.Join(t.TempDir(), "tree.db"))
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, embedded.Close()) })
		return func() client {
			store := connect(t, embedded)
			return client{store, func() { embedded.LoseReply(store) }, func() { embedded.LoseRequest(store) }}
		}
	})
}

func TestEnsemble(t *testing.T) {
	server := zktest.Start(t)
	// These come first because they mostly wait, which the others can use.
	for name, test := range ensembleOnly {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newChroot(t, server))
		})
	}
	runContract(t, func(t *testing.T) connector {
		root := newChroot(t, server)
		return func() client {
			store, via := root.connect(patience)
			return client{store, func() { via.inject(dropReply) }, func() { via.inject(dropRequest) }}
		}
	})
}

// chroot is one test's own part of a real ZooKeeper.
type chroot struct {
	t            *testing.T
	server, path string
}

func newChroot(t *testing.T, server *zktest.Server) chroot {
	return chroot{t, server.Addr, "/" + t.Name()}
}

func (c chroot) connect(sessionTimeout time.Duration) (*Store, *proxy) {
	via := startProxy(c.t, c.server)
	ensemble := must(NewEnsemble(via.addr()+c.path, EnsembleOptions{SessionTimeout: sessionTimeout, ConnectionTimeout: patience}))
	return connect(c.t, ensemble), via
}

func connect(t *testing.T, to Connector) *Store {
	store, err := to.Connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(store.Close)
	return store
}

// must unwraps a call that is not what the test is about.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

// mark is a watch callback that a test can wait for.
type mark chan struct{}

func newMark() mark { return make(mark, 1) }

func (m mark) set() {
	select {
	case m <- struct{}{}:
	default:
	}
}

func await[T any](t *testing.T, events <-chan T) (event T) {
	t.Helper()
	select {
	case event = <-events:
	case <-time.After(patience):
		require.FailNow(t, "nothing happened")
	}
	return event
}
