package logstore

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"klamm/config"
	"klamm/internal/logcheck"
	"klamm/internal/record"
	"klamm/internal/record/recordtest"
	"klamm/internal/vfs"
	"klamm/kafka"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	orders   = kafka.TopicPartition{Topic: "orders"}
	ordersID = kafka.TopicID{1, 2, 3}
	identity = Identity{ClusterID: "cluster", BrokerID: 1}
	defaults = func() *config.Broker {
		broker, _, err := config.FromMap(nil)
		if err != nil {
			panic(err)
		}
		return broker
	}()
)

// settingsOf returns a topic's settings from overrides such as "segment.bytes=100".
func settingsOf(t testing.TB, overrides ...string) *config.Topic {
	byName := map[string]string{}
	for _, override := range overrides {
		name, value, _ := strings.Cut(override, "=")
		byName[name] = value
	}
	settings, err := defaults.Topic(byName)
	require.NoError(t, err)
	return settings
}

// rig is a store with one log, and a clock that moves only when told to.
type rig struct {
	t        testing.TB
	fs       vfs.FS
	dirs     []string
	now      time.Time
	settings *config.Topic
	options  Options
	epoch    kafka.LeaderEpoch

	store *Store
	log   *Log
}

func newRig(t testing.TB, overrides ...string) *rig {
	r := &rig{t: t, dirs: []string{"/a", "/b"}, now: time.UnixMilli(1_000_000), settings: settingsOf(t, overrides...)}
	r.options.Config = new(*defaults) // A copy, which a test may change before it opens the store.
	mem := vfs.NewMem()
	r.fs, mem.Now, r.options.Parallelism = mem, r.clock, 1
	return r
}

func newRealRig(t testing.TB, overrides ...string) *rig {
	r := newRig(t, overrides...)
	r.fs, r.dirs, r.options.Parallelism = vfs.OS{}, []string{t.TempDir(), t.TempDir()}, 0
	t.Cleanup(func() { require.NoError(t, r.store.Close()) })
	return r
}

func (r *rig) clock() time.Time { return r.now }
func (r *rig) mem() *vfs.Mem    { return r.fs.(*vfs.Mem) }

func (r *rig) tryOpen() error {
	dirs, err := LockOn(r.fs, r.dirs)
	if err != nil {
		return err
	}
	options := r.options
	options.Identity, options.Settings = identity, func(string) *config.Topic { return r.settings }
	if options.Now == nil {
		options.Now = r.clock
	}
	r.store, err = dirs.Open(r.t.Context(), options)
	return err
}

func (r *rig) open() *rig {
	require.NoError(r.t, r.tryOpen())
	var err error
	r.log, err = r.store.Create(orders, ordersID, true)
	require.NoError(r.t, err)
	return r
}

func (r *rig) reopen() {
	require.NoError(r.t, r.store.Close())
	r.open()
}

// restartOn drops the store, as a crash does, and starts on what that left.
func (r *rig) restartOn(left *vfs.Mem) {
	r.fs = left
	r.open()
}

// pass moves the clock, and does all the background work that is then due.
func (r *rig) pass(d time.Duration) {
	r.store.Maintain(r.now)
	r.now = r.now.Add(d)
	for !r.store.Maintain(r.now).After(r.now) {
		continue
	}
}

func (r *rig) tryAppend(batch recordtest.Batch) (Appended, error) {
	checked, err := r.log.Check(batch.Bytes(), 11, r.now)
	if err != nil {
		return Appended{}, err
	}
	return r.log.Append(checked, r.epoch, r.now)
}

// fill appends and commits so many batches, each of one record with a 100-byte value.
func (r *rig) fill(batches int) {
	for range batches {
		appended, err := r.tryAppend(r.filler())
		require.NoError(r.t, err)
		r.log.SetHighWatermark(appended.Last + 1)
	}
}

func (r *rig) filler() recordtest.Batch {
	return recordtest.Batch{Records: []recordtest.Record{{Time: r.now.UnixMilli(), Key: "k", Value: strings.Repeat("v", 100)}}}
}

func bytesOf(t testing.TB, found Range) []byte {
	defer found.Release()
	content := make([]byte, found.Len())
	require.NoError(t, found.ReadInto(content))
	return content
}

// consume reads from an offset to a limit as a client would, in fetches of a size.
func (r *rig) consume(from kafka.Offset, upTo Limit, fetchSize int) (records []recordtest.Record, headers []record.Header) {
	for {
		found, err := r.log.Read(from, upTo, fetchSize, true)
		require.NoError(r.t, err)
		if found.Len() == 0 {
			return records, headers
		}
		var aborted []recordtest.Aborted
		for _, a := range found.Aborted() {
			aborted = append(aborted, recordtest.Aborted{ProducerID: int64(a.ProducerID), FirstOffset: int64(a.FirstOffset)})
		}
		content := bytesOf(r.t, found)
		decoded, _, err := recordtest.Decode(content, int64(from), aborted...)
		require.NoError(r.t, err)
		records = append(records, decoded...)
		for first := true; len(content) > 0; first = false {
			var h record.Header
			_, err := record.Next(content, &h)
			require.NoError(r.t, err, "a read ends on a batch's end")
			require.True(r.t, h.Last >= from && (first || found.Len() <= fetchSize), "a read keeps its bounds")
			headers, content, from = append(headers, h), content[h.Size:], h.Last+1
		}
	}
}

func (r *rig) all() []recordtest.Record {
	records, _ := r.consume(r.log.Offsets().Start, ToEnd, 1<<20)
	return records
}

func (r *rig) faults() (faults []logcheck.Problem) {
	for _, problem := range logcheck.Inspect(r.t.Context(), r.fs, r.dirs).Problems {
		if !problem.Harmless {
			faults = append(faults, problem)
		}
	}
	return faults
}
