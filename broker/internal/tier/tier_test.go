package tier

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"klamm/broker/internal/replica"
	"klamm/broker/internal/tier/objects"
	"klamm/config"
	"klamm/internal/record/recordtest"
	"klamm/kafka"
	"klamm/logstore"
	"klamm/zkstore"
)

// memory is a store that only puts and reads.
type memory struct {
	objects.Store
	content map[string][]byte
}

func (m memory) Put(_ context.Context, key string, content io.Reader, _ int64, _ uint32) (err error) {
	m.content[key], err = io.ReadAll(content)
	return err
}

func (m memory) Read(_ context.Context, key string, position int64, dst []byte) error {
	if m.content[key] == nil {
		return objects.ErrMissing
	}
	copy(dst, m.content[key][position:])
	return nil
}

func TestAManifestListsAtMostAPageAndLeavesNothingBehind(t *testing.T) {
	const uploads, retained = 2*pageSize + 10, pageSize + 50
	store := memory{content: map[string][]byte{}}
	f, c, start := folder{bucket: &bucket{store: store}}, new(catalog), kafka.Offset(0)
	for base := range kafka.Offset(uploads) {
		name := stem(base, 1, "x")
		added := segment{Base: base, End: base + 1, Log: object{Name: name + ".log"}, Index: object{Name: name + ".index"}, State: object{Name: name + ".state"}}
		for _, name := range added.names() {
			store.content[name] = []byte{}
		}
		next, err := c.extend(t.Context(), f, name, start, added)
		require.NoError(t, err)
		require.Less(t, len(next.segments)-len(next.pages)*pageSize, pageSize)
		nextStart := max(0, base-retained)
		for _, name := range c.leftBehind(start, next, nextStart) {
			delete(store.content, name)
		}
		c, start = next, nextStart
	}
	require.Len(t, c.pages, 2)
	require.Equal(t, slices.Sorted(maps.Keys(c.needs(start))), slices.Sorted(maps.Keys(store.content)))
	pointer := zkstore.TierPointer{Start: start, End: uploads, Manifest: c.root}
	loaded, err := loadCatalog(t.Context(), f, pointer, new(catalog))
	require.NoError(t, err)
	require.Equal(t, c, loaded)

	next, err := c.extend(t.Context(), f, "next", pageSize, segment{Base: uploads, End: uploads + 1})
	require.NoError(t, err)
	require.Equal(t, []string{c.root.Name, c.pages[0].Name}, c.leftBehind(pageSize, next, pageSize), "an expired page goes")

	pointer.End++
	_, err = loadCatalog(t.Context(), f, pointer, c)
	require.ErrorIs(t, err, kafka.CorruptMessage, "a manifest that ends early is a gap")
}

// history is a log that has one record of each of these epochs.
type history []kafka.LeaderEpoch

func (h history) Offsets() logstore.Offsets { return logstore.Offsets{End: kafka.Offset(len(h))} }

func (h history) LastEpoch() kafka.LeaderEpoch { return h.EpochAt(kafka.Offset(len(h))) }

func (h history) EpochAt(offset kafka.Offset) kafka.LeaderEpoch {
	if len(h) == 0 {
		return kafka.NoLeaderEpoch
	}
	return h[min(int(offset), len(h)-1)]
}

func TestKinship(t *testing.T) {
	pointer := zkstore.TierPointer{End: 3, LastEpoch: 2, Writer: 4}
	for name, c := range map[string]struct {
		log  history
		want kinship
	}{
		"has just as much":           {history{1, 2, 2}, agrees},
		"has gone on":                {history{1, 2, 2, 5}, agrees},
		"has forgotten that epoch":   {history{-1, -1, -1, 5}, agrees},
		"is empty":                   {nil, behind},
		"is short":                   {history{1, 2}, behind},
		"has an older leader's tail": {history{1, 1, 1, 1}, behind},
		"lost to the writer":         {history{1, 3, 3, 3}, behind},
		"went on regardless":         {history{1, 5, 5, 5}, foreign},
	} {
		require.Equal(t, c.want, kinshipOf(c.log, pointer), name)
	}
}

func TestAnUploadNamesNoEpochForAnOffsetThatCompactionRemoved(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "orders-0"), 0o750))
	for _, base := range []uint64{0, 1, 10} {
		batch := recordtest.Batch{Records: []recordtest.Record{{Key: "k", Value: "v"}}}.Bytes()
		binary.BigEndian.PutUint64(batch, base)
		binary.BigEndian.PutUint32(batch[12:], 5) // The leader epoch.
		require.NoError(t, os.WriteFile(filepath.Join(dir, "orders-0", fmt.Sprintf("%020d.log", base)), batch, 0o600))
	}
	dirs, err := logstore.Lock([]string{dir})
	require.NoError(t, err)
	broker, _, err := config.FromMap(nil)
	require.NoError(t, err)
	settings, err := broker.Topic(nil)
	require.NoError(t, err)
	logs, err := dirs.Open(t.Context(), logstore.Options{
		Identity: logstore.Identity{ClusterID: "cluster"}, Settings: func(string) *config.Topic { return settings },
	})
	require.NoError(t, err)
	defer func() { require.NoError(t, logs.Close()) }()
	log, err := logs.Log(kafka.TopicPartition{Topic: "orders"})
	require.NoError(t, err)
	log.SetHighWatermark(11)

	f := folder{bucket: &bucket{store: memory{content: map[string][]byte{}}}}
	f.up.rate = func() int64 { return math.MaxInt64 }
	for from, want := range []kafka.LeaderEpoch{5, kafka.NoLeaderEpoch} {
		_, epoch, err := uploadSegment(t.Context(), f, "x", log, kafka.Offset(from))
		require.NoError(t, err)
		require.Equal(t, want, epoch)
	}
	require.Equal(t, agrees, kinshipOf(history{4, 4, 4, 5}, zkstore.TierPointer{End: 3, LastEpoch: kafka.NoLeaderEpoch, Writer: 5}))
}

func TestAnUploadCountsOnlyBesideTheLastManifest(t *testing.T) {
	store := memory{content: map[string][]byte{}}
	f, uploads := folder{bucket: &bucket{store: store}}, 0
	upload := func() error { uploads++; return nil }
	last, err := putJSON(t.Context(), f, "last.manifest", manifest{})
	require.NoError(t, err)
	require.NoError(t, f.beside(t.Context(), last, upload))
	unmount := func() error { clear(store.content); return nil }
	require.ErrorIs(t, f.beside(t.Context(), last, unmount), objects.ErrMissing)
	require.ErrorIs(t, f.beside(t.Context(), last, upload), objects.ErrMissing)
	require.Equal(t, 1, uploads)
}

func TestATopicThatGotAnotherIDIsNotDeleted(t *testing.T) {
	store, err := zkstore.NewMemory(time.Now).Connect(t.Context())
	require.NoError(t, err)
	require.NoError(t, store.CreateBasePaths())
	old := kafka.TopicID{1}
	topic := zkstore.Topic{Name: "orders", ID: old, Partitions: map[kafka.PartitionID]zkstore.Assignment{0: {Replicas: []kafka.BrokerID{1}}}}
	require.NoError(t, store.CreateTopic(topic, nil))
	_, err = store.SwapTierPointer(topic.Name, zkstore.TierKey{TopicID: old}, zkstore.StoredTierPointer{}, emptyAt("f", 0))
	require.ErrorIs(t, err, zkstore.ErrDeposed, "the partition has no state, but the owner is written first")
	gone := func() []kafka.TopicID {
		ids, err := withoutTopics(store, []kafka.TopicID{old})
		require.NoError(t, err)
		return ids
	}
	topic.ID = kafka.TopicID{2}
	_, err = store.UpdateTopic(topic)
	require.NoError(t, err)
	require.Empty(t, gone())

	fence, err := store.Elect(1, time.Now())
	require.NoError(t, err)
	require.NoError(t, fence.DeleteTopics([]string{topic.Name}))
	require.NoError(t, store.CreateTopic(topic, nil))
	require.Equal(t, []kafka.TopicID{old}, gone(), "a new topic of the same name keeps nothing")
}

func TestRetentionCountsBothTiers(t *testing.T) {
	var live []segment
	for i, date := range []kafka.Timestamp{1000, 5000, 2000} {
		live = append(live, segment{Base: kafka.Offset(10 * i), End: kafka.Offset(10*i + 10), Date: date, Log: object{Size: 100}})
	}
	start := func(age time.Duration, bytes int64) kafka.Offset {
		return retainFrom(time.UnixMilli(6000), &config.Topic{Delete: true, Retention: age, RetentionBytes: bytes}, live, 50)
	}
	require.EqualValues(t, 0, start(config.Forever, -1))
	require.EqualValues(t, 20, start(config.Forever, 150))
	require.EqualValues(t, 10, start(config.Forever, 151))
	require.EqualValues(t, 10, start(3*time.Second, -1), "it stops at the first that stays")
	require.EqualValues(t, 30, start(0, -1))
}

type wakes int

func (w *wakes) Wake() { *w++ }

func TestReadersTakeTurnsInASmallCache(t *testing.T) {
	now, settings := time.Unix(1, 0), &config.Broker{Tiering: config.Tiering{Readers: 10, MaxPendingReads: 5, CacheBytes: 2 * blockSize}}
	c := &newReader(&Options{
		Spawn: func(work func(context.Context)) { work(t.Context()) }, Logger: zap.NewNop(),
		Config: func() *config.Broker { return settings }, Now: func() time.Time { return now },
	}).cache
	var woken wakes
	get := func(name int) error {
		_, err := c.get(cacheKey{name: fmt.Sprint(name)}, blockSize, &woken, func(context.Context) (*download, error) { return new(download), nil })
		return err
	}
	settle := func() {
		c.Step(now)
		c.Step(now)
		require.LessOrEqual(t, c.size(), settings.Tiering.CacheBytes)
	}
	for name := range 5 {
		require.ErrorIs(t, get(name), replica.ErrNotYet)
	}
	require.ErrorIs(t, get(5), errBusy)
	settle()
	require.EqualValues(t, 2, woken)
	require.NoError(t, get(1))

	c.spend(cacheKey{name: "0"})
	settle()
	require.NoError(t, get(2))
	require.ErrorIs(t, get(3), replica.ErrNotYet, "a block that is in use is not evicted")
	now = now.Add(holdTime)
	settle()
	require.NoError(t, get(4))
	now = now.Add(idleTime)
	settle()
	require.Zero(t, c.size())
}

func TestAMeterHoldsItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := int64(1000)
		m, began := meter{rate: func() int64 { return limit }}, time.Now()
		for range 20 {
			require.NoError(t, m.pass(t.Context(), 500))
		}
		require.InDelta(t, 10, time.Since(began).Seconds(), 0.5)
		limit, began = math.MaxInt64, time.Now()
		require.NoError(t, m.pass(t.Context(), 1<<30))
		require.Zero(t, time.Since(began))
	})
}
