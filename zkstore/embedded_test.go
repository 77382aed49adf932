package zkstore

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
	"go.uber.org/goleak"

	"klamm/zkstore/internal/tree"
)

func TestEmbeddedKeepsWhatItAcknowledged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "tree.db")
	running := must(OpenEmbedded(path))
	defer running.Close()
	store := connect(t, running)
	require.NoError(t, store.CreateBasePaths())
	require.NoError(t, store.CreateTopic(newTopic("orders", 1), nil))
	must(store.GenerateBrokerID(0))
	require.NoError(t, store.ReportLogDirFailure(1))
	require.NoError(t, store.Raw().DeleteAll(logDirEventsPath+"/log_dir_event_0000000000"))
	epoch := must(store.Register(broker1, someTime))
	require.ErrorContains(t, errOf(OpenEmbedded(path)), "another process has it open")

	// A copy of the open file is what a crash leaves.
	crashed := filepath.Join(t.TempDir(), "tree.db")
	require.NoError(t, os.WriteFile(crashed, must(os.ReadFile(path)), 0o600))
	restarted := must(OpenEmbedded(crashed))
	defer restarted.Close()
	after := connect(t, restarted)

	kept := []string{"/", topicPath("orders"), brokerSequencePath, producerIDBlockPath, logDirEventsPath}
	require.Equal(t, store.session.Get(kept...), after.session.Get(kept...))
	require.Greater(t, must(after.Register(broker1, someTime)), epoch)
	require.NoError(t, after.ReportLogDirFailure(1))
	require.EqualValues(t, 1, must(after.LogDirFailures()).Last)
}

func TestEmbeddedRefusesOtherFiles(t *testing.T) {
	text := filepath.Join(t.TempDir(), "notes.txt")
	require.NoError(t, os.WriteFile(text, []byte("not a tree"), 0o600))
	require.ErrorContains(t, errOf(OpenEmbedded(text)), text)
	require.Equal(t, "not a tree", string(must(os.ReadFile(text))))

	newer := filepath.Join(t.TempDir(), "tree.db")
	db := must(bbolt.Open(newer, 0o600, nil))
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error {
		return must(tx.CreateBucket([]byte("znodes"))).Put([]byte("header"), []byte(`{"Format":2}`))
	}))
	require.NoError(t, db.Close())
	require.ErrorContains(t, errOf(OpenEmbedded(newer)), "it has format 2")
}

func TestEmbeddedEndsSessionsWhenItCannotSave(t *testing.T) {
	embedded := must(OpenEmbedded(filepath.Join(t.TempDir(), "tree.db")))
	defer embedded.Close()
	store := connect(t, embedded)
	require.ErrorIs(t, store.ensure("/"+strings.Repeat("x", bbolt.MaxKeySize), nil), ErrSessionExpired)
	await(t, store.Expired())
	require.ErrorContains(t, errOf(embedded.Connect(t.Context())), "could not be saved")
}

func TestMemoryRunsOnTheCallersGoroutine(t *testing.T) {
	others := goleak.IgnoreCurrent()
	memory := NewMemory(func() time.Time { return someTime })
	var calls []string
	var stores []*Store
	for _, name := range []string{"first", "second", "third"} {
		store := connect(t, memory)
		must(store.watch("/e", tree.WatchData, func() { calls = append(calls, name) }))
		stores = append(stores, store)
	}
	must(stores[1].Raw().Create("/e", nil, Ephemeral))
	require.Equal(t, someTime.UnixMilli(), must(stores[0].get("/e")).Stat.Ctime)
	memory.Expire(stores[1])
	require.Equal(t, []string{"first", "second", "third", "first", "third"}, calls)
	goleak.VerifyNone(t, others)
}
