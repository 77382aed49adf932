package node

import (
	"bytes"
	"errors"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/fuzztest"
	"klamm/kafka"
	"klamm/zkstore"
)

// FuzzZnodes replaces the data of one znode, under a running broker and
// controller, which then restart on it. They may refuse to start, but not crash.
func FuzzZnodes(f *testing.F) {
	settings, frames := loneSettings(f), lifelikeFrames(f)
	paths, contents := oneOfEachZnode(f, frames)
	for i, data := range contents {
		f.Add(uint8(i), data)
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		fuzztest.LimitAllocation(t, 256<<20)
		l := startLone(t, settings)
		l.populate()
		store, target := l.Member.Store(), paths[int(which)%len(paths)]
		if err := put(store.Raw(), target, data); err != nil {
			require.ErrorIs(t, err, zkstore.ErrTooLarge)
			t.Skip("larger than a znode")
		}
		l.pass(time.Second)
		readTheRest(t, store)

		l.tree.Expire(store)
		if l.disk = l.disk.AfterKill(); l.boot(settings) == nil {
			l.pass(time.Hour)
			l.send(bytes.Clone(frames[0]))
			require.NotNil(t, l.askItself(kmsg.NewPtrMetadataRequest()))
		}
	})
}

func put(tree zkstore.Raw, target string, data []byte) error {
	for parent := ""; parent != target; {
		next, _, _ := strings.Cut(target[len(parent)+1:], "/")
		parent += "/" + next
		_, _ = tree.Create(parent, nil, zkstore.Persistent) // Most exist.
	}
	_, err := tree.Set(target, data, zkstore.AnyVersion)
	return err
}

var tierKey = zkstore.TierKey{TopicID: kafka.TopicID{1}}

// readTheRest reads the kinds of znode that a lone broker has no use for.
func readTheRest(t *testing.T, store *zkstore.Store) {
	_, pointerErr := store.TierPointers([]zkstore.TierKey{tierKey})
	_, ownerErr := store.TierOwners([]kafka.TopicID{tierKey.TopicID})
	_, blockErr := store.AllocateProducerIDs(0)
	_, kraftErr := store.ClaimedByKRaft()
	_, offsetErr := store.ConsumerOffset(name, kafka.TopicPartition{Topic: name})
	for _, err := range []error{pointerErr, ownerErr, blockErr, kraftErr, offsetErr} {
		if err != nil && !errors.Is(err, zkstore.ErrNoNode) {
			require.Contains(t, err.Error(), "/", "an error names the znode")
		}
	}
}

// oneOfEachZnode has the broker write what it can, and adds what others write.
func oneOfEachZnode(t testing.TB, frames [][]byte) (paths []string, contents [][]byte) {
	l := startLone(t, loneSettings(t))
	l.populate()
	store := l.Member.Store()
	for _, frame := range frames {
		if kmsg.Key(frame[1]) != kmsg.DeleteTopics {
			l.send(bytes.Clone(frame))
		}
	}
	_, pointerErr := store.SwapTierPointer(name, tierKey, zkstore.StoredTierPointer{}, zkstore.TierPointer{Folder: "f", End: 5, Manifest: zkstore.TierObject{Name: "m", Size: 1}})
	_, blockErr := store.AllocateProducerIDs(0)
	_, otherErr := store.Register(kafka.Broker{ID: 1, Rack: "r", Endpoints: []kafka.Endpoint{{Listener: "PLAINTEXT", Host: "other", Port: 1}}}, l.now)
	require.NoError(t, errors.Join(pointerErr, blockErr, otherErr, store.DeclareLoss(0), store.ReportLogDirFailure(0),
		store.SetConsumerOffset(name, kafka.TopicPartition{Topic: name}, 1),
		store.CreateToken(zkstore.Token{ID: name, Owner: "User:a", Requester: "User:b", Renewers: []string{"User:c"}, Issued: l.now, Expires: l.now, Ends: l.now})))
	const partitions = `{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[1,0]}]}`
	for _, target := range []string{"/admin/reassign_partitions", "/admin/preferred_replica_election", "/isr_change_notification/isr_change_0000000000"} {
		require.NoError(t, put(store.Raw(), target, []byte(partitions)))
	}
	require.NoError(t, put(store.Raw(), "/migration", []byte(`{"version":0,"kraft_controller_id":-1,"kraft_controller_epoch":-1,"kraft_metadata_offset":-1}`)))

	var walk func(at string)
	walk = func(at string) {
		node, getErr := store.Raw().Get(at)
		children, listErr := store.Raw().Children(at)
		if require.NoError(t, errors.Join(getErr, listErr)); len(node.Data) > 0 {
			paths, contents = append(paths, at), append(contents, node.Data)
		}
		for _, child := range children {
			walk(path.Join(at, child))
		}
	}
	walk("/")
	l.pass(0) // The controller begins the move, and takes notes on it.
	walk("/klamm")
	return paths, contents
}
