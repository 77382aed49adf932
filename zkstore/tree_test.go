package zkstore

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/zkstore/internal/tree"
)

func testNodes(t *testing.T, open connector) {
	raw := open().Raw()
	require.Equal(t, "/null", must(raw.Create("/null", nil, Persistent)))
	must(raw.Create("/empty", []byte{}, Persistent))
	require.Nil(t, must(raw.Get("/null")).Data)
	require.Equal(t, []byte{}, must(raw.Get("/empty")).Data)
	require.Equal(t, []string{"empty", "null"}, must(raw.Children("/")))

	created := must(raw.Get("/null")).Stat
	set := must(raw.Set("/null", []byte("x"), 0))
	require.Equal(t, Node{Data: []byte("x"), Stat: set}, must(raw.Get("/null")))
	require.EqualValues(t, 1, set.Version)
	require.Equal(t, created.Czxid, set.Czxid)
	require.Greater(t, set.Mzxid, created.Mzxid)

	require.Equal(t, "/null/n0000000000", must(raw.Create("/null/n", nil, Sequential)))
	require.NoError(t, raw.Delete("/null/n0000000000", 0))
	require.Equal(t, "/null/0000000001", must(raw.Create("/null/", nil, Sequential)))
	parent := must(raw.Get("/null")).Stat
	require.EqualValues(t, 1, parent.NumChildren)
	require.EqualValues(t, 3, parent.Cversion)

	require.NoError(t, raw.DeleteAll("/null"))
	require.Equal(t, []string{"empty"}, must(raw.Children("/")))
}

func testRefusals(t *testing.T, open connector) {
	raw := open().Raw()
	must(raw.Create("/a", nil, Persistent))
	must(raw.Create("/a/b", nil, Ephemeral))

	require.ErrorIs(t, errOf(raw.Get("/x")), ErrNoNode)
	require.ErrorIs(t, errOf(raw.Children("/x")), ErrNoNode)
	require.ErrorIs(t, raw.DeleteAll("/x"), ErrNoNode)
	require.ErrorIs(t, errOf(raw.Create("/x/y", nil, Persistent)), ErrNoNode)
	require.ErrorIs(t, errOf(raw.Create("/a", nil, Persistent)), ErrExists)
	require.ErrorIs(t, errOf(raw.Create("/a/b/c", nil, Persistent)), tree.ErrEphemeralParent)
	require.ErrorIs(t, errOf(raw.Set("/a", nil, 3)), ErrConflict)
	require.ErrorIs(t, raw.Delete("/a/b", 3), ErrConflict)
	require.ErrorIs(t, raw.Delete("/a", AnyVersion), ErrNotEmpty)
	for _, path := range []string{"", "a", "/a/", "/a//b", "/a/..", "/a\x00", "/\xff"} {
		require.ErrorIs(t, errOf(raw.Get(path)), tree.ErrBadPath, "%q", path)
		require.ErrorIs(t, errOf(raw.Create(path, nil, Persistent)), tree.ErrBadPath, "%q", path)
	}
	require.ErrorIs(t, errOf(raw.Set("/a", make([]byte, 1<<20), AnyVersion)), ErrTooLarge)
	require.NoError(t, errOf(raw.Set("/a", make([]byte, tree.MaxTxnBytes-200), AnyVersion)))
}

func testTransactions(t *testing.T, open connector) {
	store := open()
	must(store.commit(tree.Create("/a", []byte("1"), Persistent), tree.Create("/a/b", nil, Persistent)))
	before := store.session.Get("/", "/a", "/a/b", "/c")

	outcome := store.session.Commit(tree.Txn{
		tree.Set("/a", []byte("2"), 0),
		tree.Delete("/a/b", 0),
		tree.Create("/c", nil, Persistent),
		tree.Check("/a", 0),
		tree.Create("/d", nil, Persistent),
	})[0]
	require.ErrorIs(t, outcome.Err, ErrConflict)
	require.Equal(t, 3, outcome.Failed)
	require.Equal(t, before, store.session.Get("/", "/a", "/a/b", "/c"))
}

func testSessionEnd(t *testing.T, open connector) {
	owner, other := open(), open()
	must(owner.Raw().Create("/e", nil, Ephemeral))
	must(other.Raw().Create("/kept", nil, Ephemeral))
	require.Equal(t, owner.session.ID(), must(other.get("/e")).Stat.EphemeralOwner)
	gone := newMark()
	must(other.watch("/e", tree.WatchData, gone.set))

	owner.Close()
	await(t, owner.Expired())
	await(t, gone)
	require.Equal(t, []string{"kept"}, must(other.list("/")))
	require.ErrorIs(t, errOf(owner.get("/")), ErrSessionExpired)
	require.ErrorIs(t, errOf(owner.list("/")), ErrSessionExpired)
	require.ErrorIs(t, owner.ensure("/x", nil), ErrSessionExpired)
	require.ErrorIs(t, errOf(owner.WatchTopics(func() {})), ErrSessionExpired)
}

func testWatches(t *testing.T, open connector) {
	watcher, raw := open(), open().Raw()
	data, children, cancelled := newMark(), newMark(), newMark()
	cancel := must(watcher.watch("/a", tree.WatchData, cancelled.set))
	must(watcher.watch("/a", tree.WatchData, data.set))
	must(watcher.watch("/a", tree.WatchChildren, children.set))
	cancel()

	for range 2 { // The watches outlast the node.
		must(raw.Create("/a", nil, Persistent))
		await(t, data)
		await(t, children)
		must(raw.Set("/a", []byte("x"), AnyVersion))
		await(t, data)
		must(raw.Create("/a/b", nil, Persistent))
		await(t, children)
		require.NoError(t, raw.Delete("/a/b", AnyVersion))
		await(t, children)
		require.Empty(t, data)
		require.NoError(t, raw.Delete("/a", AnyVersion))
		await(t, data)
		await(t, children)
	}
	require.Empty(t, cancelled)
}

func testWatchesLoseNoChange(t *testing.T, open connector) {
	const writes = 100
	watcher, raw := open(), open().Raw()
	must(raw.Create("/n", nil, Persistent))
	changed := newMark()
	must(watcher.watch("/n", tree.WatchData, changed.set))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for i := 1; i <= writes; i++ {
			must(raw.Set("/n", []byte(strconv.Itoa(i)), AnyVersion))
		}
	}()
	for seen := Version(0); seen < writes; seen = must(watcher.get("/n")).Stat.Version {
		await(t, changed)
	}
	await(t, done)
}
