package zkstore

import (
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/test/harness/zktest"
	"klamm/zkstore/internal/tree"
)

var ensembleOnly = map[string]func(*testing.T, chroot){
	"cut connection":   testCutConnection,
	"expiry":           testExpiry,
	"close while down": testCloseWhileDown,
	"big lists":        testBigLists,
	"chroots":          testChroots,
}

func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

func testCutConnection(t *testing.T, root chroot) {
	store, via := root.connect(patience)
	other, _ := root.connect(patience)
	must(store.Raw().Create("/mine", nil, Ephemeral))
	changed, untouched := newMark(), newMark()
	must(store.watch("/", tree.WatchChildren, changed.set))
	must(store.watch("/mine", tree.WatchData, untouched.set))

	via.block(true)
	require.NoError(t, other.ensure("/meanwhile", nil))
	read := inBackground(func() error { return errOf(store.get("/meanwhile")) })
	write := inBackground(func() error { return store.ensure("/meanwhile/written", nil) })
	via.block(false)

	require.NoError(t, await(t, read))
	require.NoError(t, await(t, write))
	await(t, changed)
	require.Empty(t, untouched)
	require.NoError(t, errOf(other.Raw().Set("/mine", nil, AnyVersion)))
	await(t, untouched)
}

func testExpiry(t *testing.T, root chroot) {
	store, via := root.connect(2 * time.Second)
	other, _ := root.connect(patience)
	must(store.Raw().Create("/mine", nil, Ephemeral))
	gone := newMark()
	must(other.watch("/mine", tree.WatchData, gone.set))

	via.block(true)
	queued := inBackground(func() error { return store.ensure("/late", nil) })
	await(t, gone)
	via.block(false)

	await(t, store.Expired())
	require.ErrorIs(t, await(t, queued), ErrSessionExpired)
	store.Close()
	require.Empty(t, must(other.list("/")), "a queued write must not run in another session")
}

func testCloseWhileDown(t *testing.T, root chroot) {
	for _, takeDown := range []func(*proxy){
		func(via *proxy) { via.block(true) },
		func(via *proxy) { via.silenced.Store(true) },
	} {
		store, via := root.connect(time.Minute)
		takeDown(via)
		read := inBackground(func() error { return errOf(store.get("/")) })
		write := inBackground(func() error { return store.ensure("/a", nil) })
		store.Close()
		require.ErrorIs(t, await(t, read), ErrSessionExpired)
		require.ErrorIs(t, await(t, write), ErrSessionExpired)
	}
}

// testBigLists writes far more than fits one multi, and lists it in one reply of over 4 MB.
func testBigLists(t *testing.T, root chroot) {
	const count, nameLength = 1100, 4000
	store, via := root.connect(patience)
	require.NoError(t, store.ensure("/big", nil))
	var creates []tree.Op
	for i := range count {
		creates = append(creates, tree.Create(fmt.Sprintf("/big/%0*d", nameLength, i), nil, Persistent))
	}
	for _, result := range must(writer{store: store}.commitEach(creates)) {
		require.NoError(t, result.err)
	}
	require.Less(t, via.multiCount(), count/50)
	require.Len(t, must(store.list("/big")), count)
	require.NoError(t, store.Raw().DeleteAll("/big"))
	require.Empty(t, must(store.list("/")))
}

func testChroots(t *testing.T, root chroot) {
	top := connect(t, must(NewEnsemble(root.server, EnsembleOptions{})))
	tool := connect(t, must(NewEnsemble(root.server+root.path+"/a/b", EnsembleOptions{SkipChrootCreate: true})))
	require.ErrorIs(t, errOf(tool.get("/")), ErrNoNode)

	broker := connect(t, must(NewEnsemble(refusingAddress(t)+", "+root.server+root.path+"/a/b", EnsembleOptions{})))
	require.NoError(t, broker.ensure("/x", nil))
	require.Equal(t, []string{"x"}, must(top.list(root.path+"/a/b")))
}

// refusingAddress accepts connections only to close them.
func refusingAddress(t *testing.T) string {
	refuser := startProxy(t, "")
	refuser.block(true)
	return refuser.addr()
}

func TestSessionSurvivesServerRestart(t *testing.T) {
	server := zktest.Start(t)
	store := connect(t, must(NewEnsemble(server.Addr, EnsembleOptions{SessionTimeout: patience})))
	must(store.Raw().Create("/mine", nil, Ephemeral))
	changed := newMark()
	must(store.watch("/mine", tree.WatchData, changed.set))

	server.Kill()
	write := inBackground(func() error { return errOf(store.commit(tree.Set("/mine", []byte("x"), 0))) })
	server.Restart(t)
	require.NoError(t, await(t, write))
	await(t, changed)
}

func TestUnreachableEnsemble(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	for _, address := range []string{refusingAddress(t), silent.Addr().String()} {
		ensemble := must(NewEnsemble(address+"/kafka", EnsembleOptions{ConnectionTimeout: 200 * time.Millisecond}))
		require.ErrorContains(t, errOf(ensemble.Connect(t.Context())), "cannot reach ZooKeeper at "+address+"/kafka within 200ms")
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	ensemble := must(NewEnsemble(silent.Addr().String(), EnsembleOptions{ConnectionTimeout: time.Hour}))
	require.ErrorIs(t, errOf(ensemble.Connect(ctx)), context.Canceled)
}

func TestConnectStrings(t *testing.T) {
	for text, want := range map[string]string{
		"a":                      "a:2181",
		" a:1, b:2 ,[::1],/k/l ": "a:1,b:2,[::1]:2181/k/l",
		"a:1/":                   "a:1",
	} {
		require.Equal(t, want, must(NewEnsemble(text, EnsembleOptions{})).config.Address.String())
	}
	for text, want := range map[string]string{
		"":            "names no server",
		"/kafka":      "names no server",
		"a:x":         `"a:x" is not host:port`,
		"a:1/k/":      "its chroot is not a valid znode path",
		"a:1/k,b:2/k": "one chroot at the end",
		"zk://a:1/k":  "one chroot at the end",
		"a:1 b:2/k":   "is not host:port",
	} {
		require.ErrorContains(t, errOf(NewEnsemble(text, EnsembleOptions{})), want, text)
	}
}
