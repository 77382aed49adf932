package logstore

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/config"
	"klamm/internal/logcheck"
	"klamm/internal/record"
	"klamm/internal/record/recordtest"
	"klamm/internal/vfs"
	"klamm/kafka"
)

var seeds = flag.Uint64("seeds", 6, "how many seeds the property tests run")

// written is a batch as the model keeps it.
type written struct {
	recordtest.Batch

	first, last kafka.Offset
	epoch       kafka.LeaderEpoch
	marker      *record.Marker
}

// model is every batch that a log was given and has not truncated. It forgets
// nothing to retention or compaction.
type model struct {
	batches   []written
	end       kafka.Offset
	synced    kafka.Offset // No crash may lose what lies below it.
	committed kafka.Offset // The highest that the high watermark has been.
	mayStart  kafka.Offset // The log may start here at the latest, unless retention runs.
}

func (m model) below(offset kafka.Offset) model {
	end := offset
	for n := len(m.batches); n > 0 && m.batches[n-1].last >= offset; n-- {
		m.batches, end = m.batches[:n-1], m.batches[n-1].first
	}
	m.batches, m.end = slices.Clip(m.batches), end
	m.synced, m.committed, m.mayStart = min(m.synced, end), min(m.committed, end), min(m.mayStart, end)
	return m
}

// after returns the model of what a crash left. If that was less than the log's
// start, the log begins there anew.
func (m model) after(l *Log) model {
	offsets := l.Offsets()
	if m = m.below(offsets.End); offsets.Start == offsets.End && !l.producers.DependsOn(0) {
		m.batches, m.end = nil, offsets.End
	}
	return m
}

// outcome returns the marker that ends the transaction of a batch, if there is one.
func (m model) outcome(i int) *record.Marker {
	for _, later := range m.batches[i:] {
		if later.marker != nil && later.Producer.ID == m.batches[i].Producer.ID {
			return later.marker
		}
	}
	return nil
}

// records returns all records from an offset on, and those that a reader of
// committed data sees.
func (m model) records(from kafka.Offset) (all, committed []recordtest.Record) {
	undecided := false
	for i, b := range m.batches {
		visible := true
		if b.Producer != nil && b.Producer.Transactional {
			marker := m.outcome(i)
			undecided, visible = undecided || marker == nil, marker != nil && marker.Commit
		}
		for j, r := range b.Records {
			if r.Offset = int64(b.first) + int64(j); r.Offset >= int64(from) {
				if all = append(all, r); visible && !undecided {
					committed = append(committed, r)
				}
			}
		}
	}
	return all, committed
}

func (m model) lastOf(producer int64) (last written, ok bool) {
	for _, b := range m.batches {
		if b.Producer != nil && b.Producer.ID == producer && b.marker == nil {
			last, ok = b, true
		}
	}
	return last, ok
}

func latestValues(records []recordtest.Record) map[string]string {
	values := map[string]string{}
	for _, r := range records {
		if values[r.Key] = r.Value; r.Value == "" {
			delete(values, r.Key)
		}
	}
	return values
}

func isSubsequence(part, whole []recordtest.Record) bool {
	for _, r := range whole {
		if len(part) > 0 && part[0] == r {
			part = part[1:]
		}
	}
	return len(part) == 0
}

// agree checks everything that a reader can learn from a log against the model.
func (r *rig) agree(m model, chance *rand.Rand) {
	t, offsets := r.t, r.log.Offsets()
	require.Equal(t, m.end, offsets.End)
	require.True(t, slices.IsSorted([]kafka.Offset{offsets.Start, offsets.LastStable, offsets.HighWatermark, offsets.End}), offsets)
	require.False(t, r.log.Damaged())

	all, committed := m.records(offsets.Start)
	got, headers := r.consume(offsets.Start, ToEnd, chance.IntN(600))
	if r.settings.Compact {
		require.True(t, isSubsequence(got, all), "%v\n%v", got, all)
	} else {
		require.Equal(t, all, got)
	}
	for _, h := range headers {
		require.Equal(t, h.Epoch, r.log.EpochAt(h.Last), "the epoch at %d", h.Last)
	}
	if offsets.HighWatermark == offsets.End {
		stable, _ := r.consume(offsets.Start, ToLastStable, chance.IntN(600))
		require.True(t, isSubsequence(stable, committed), "%v\n%v", stable, committed)
		require.Equal(t, latestValues(committed), latestValues(stable))
		require.True(t, r.settings.Compact || len(stable) == len(committed))
	}
	if len(got) > 0 && !slices.ContainsFunc(headers, func(h record.Header) bool { return h.Has(record.Control) }) {
		r.agreeOnTimes(got, got[chance.IntN(len(got))].Time)
	}
}

func (r *rig) agreeOnTimes(records []recordtest.Record, time int64) {
	found, _, err := r.log.FindTime(kafka.Timestamp(time))
	require.NoError(r.t, err)
	first := records[slices.IndexFunc(records, func(r recordtest.Record) bool { return r.Time >= time })]
	require.EqualValues(r.t, first.Offset, found.Offset, "the first at time %d", time)

	found, _, err = r.log.FindMaxTime()
	require.NoError(r.t, err)
	latest := slices.MaxFunc(records, func(a, b recordtest.Record) int { return cmp.Compare(a.Time, b.Time) })
	require.EqualValues(r.t, latest.Offset, found.Offset, "the latest")
}

// trial drives a log and its model with random operations.
type trial struct {
	*rig

	chance  *rand.Rand
	model   model
	crashes []crash // What a crash would have left, at each change of the current operation.
	history []string
}

type crash struct {
	left   *vfs.Mem
	killed bool
	before vfs.Op
}

func newTrial(t *testing.T, seed uint64) *trial {
	policy := [][]string{
		{"retention.ms=-1"},
		{"retention.ms=900000", "retention.bytes=2500"},
		{"cleanup.policy=compact", "min.cleanable.dirty.ratio=0.1", "delete.retention.ms=60000"},
	}[seed%3]
	r := newRig(t, append(policy, "segment.bytes=700", "index.interval.bytes=120", "segment.index.bytes=60")...)
	r.options.maxOpenFiles = 4
	r.options.Config.CleanerDedupeBufferBytes, r.options.Config.ProducerIDExpiration = 1, config.Forever
	if seed%2 == 0 { // Small steps, so that other operations come between them.
		r.options.Config.CleanerMaxBytesPerSecond, r.options.Config.LogDirMoveRate = 1000, 1000
	}
	tr := &trial{rig: r.open(), chance: rand.New(rand.NewPCG(seed, 1))}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(tr.history[max(0, len(tr.history)-12):])
		}
	})
	return tr
}

func (tr *trial) note(format string, args ...any) {
	tr.history = append(tr.history, fmt.Sprintf(format+"\n", args...))
}

func (tr *trial) between(low, high kafka.Offset) kafka.Offset {
	return low + kafka.Offset(tr.chance.Int64N(int64(high-low)+1))
}

func (tr *trial) step() {
	t, m, offsets := tr.t, &tr.model, tr.log.Offsets()
	switch n := tr.chance.IntN(100); {
	case n < 48:
		tr.append()
	case n < 62:
		tr.log.SetHighWatermark(m.end)
		m.committed = m.end
	case n < 66:
		tr.epoch++
		require.NoError(t, tr.log.BeginEpoch(tr.epoch))
	case n < 72:
		tr.truncate(offsets)
	case n < 75:
		start := tr.between(offsets.Start, offsets.HighWatermark)
		tr.note("start at %d", start)
		require.NoError(t, tr.log.AdvanceStart(start))
		m.mayStart = max(m.mayStart, start)
	case n < 79:
		tr.note("sync")
		require.NoError(t, tr.log.Sync())
		m.synced = m.end
	case n < 92:
		wait := time.Duration(tr.chance.IntN(400)) * time.Second
		tr.note("wait %v", wait)
		tr.pass(wait)
	case n < 95:
		tr.note("move")
		require.NoError(t, tr.store.Move(orders, tr.dirs[tr.chance.IntN(2)]))
	case n < 97:
		tr.note("reopen")
		tr.reopen()
		m.synced = m.end
	default:
		tr.crashAndGoOn()
	}
}

func (tr *trial) append() {
	m := &tr.model
	b := written{first: m.end, last: m.end, epoch: tr.epoch}
	if id := int64(tr.chance.IntN(4)); id > 0 {
		b.Producer = &recordtest.Producer{ID: id, Transactional: id > 1}
		if last, ok := m.lastOf(id); ok {
			b.Producer.Sequence = last.Producer.Sequence + int32(len(last.Records))
		}
	}
	var batch record.Batch
	if b.Producer != nil && b.Producer.Transactional && tr.chance.IntN(2) == 0 {
		b.marker = &record.Marker{Commit: tr.chance.IntN(2) == 0}
		batch = b.marker.Batch(kafka.ProducerID(b.Producer.ID), 0, kafka.TimestampOf(tr.now))
	} else {
		for range 1 + tr.chance.IntN(4) {
			r := recordtest.Record{Time: tr.now.UnixMilli() - tr.chance.Int64N(5000), Key: fmt.Sprint("k", tr.chance.IntN(18))}
			if tr.chance.IntN(5) > 0 {
				r.Value = fmt.Sprint("v", tr.chance.Uint32())
			}
			b.Records = append(b.Records, r)
		}
		b.Codec, b.last = int16(2*(tr.chance.IntN(4)/3)), m.end+kafka.Offset(len(b.Records)-1)
		batch = b.Bytes()
	}
	tr.note("append %d-%d %+v %+v", b.first, b.last, b.Producer, b.marker)
	if tr.chance.IntN(2) == 0 {
		batch.Stamp(b.first, b.epoch)
		require.NoError(tr.t, tr.log.AppendReplicated(batch, b.epoch, tr.now))
	} else {
		appended, err := tr.log.Append(batch, b.epoch, tr.now)
		require.NoError(tr.t, err)
		require.Equal(tr.t, Appended{b.first, b.last, kafka.NoTimestamp, false}, appended)
	}
	m.batches, m.end = append(m.batches, b), b.last+1
}

func (tr *trial) truncate(offsets Offsets) {
	lowest := offsets.Start
	if tr.settings.Compact { // Compaction rightly drops what committed records supersede.
		lowest = max(lowest, tr.model.committed)
	}
	to := tr.between(max(lowest, offsets.End-25), offsets.End)
	tr.note("truncate to %d", to)
	require.NoError(tr.t, tr.log.TruncateTo(to))
	tr.model = tr.model.below(to)
	tr.epoch++
}

func (tr *trial) crashAndGoOn() {
	left := tr.mem().AfterKill()
	if tr.chance.IntN(2) == 0 {
		left = tr.mem().AfterPowerCut(tr.chance)
	}
	if tr.crashes != nil {
		left.Intercept(tr.recordCrashes(left))
	}
	tr.restartOn(left)
	end := tr.log.Offsets().End
	tr.note("crash, leaving %d", end)
	require.GreaterOrEqual(tr.t, end, tr.model.synced)
	tr.model = tr.model.after(tr.log)
	tr.epoch++
}

func (tr *trial) recordCrashes(mem *vfs.Mem) func(vfs.Op) error {
	return func(op vfs.Op) error {
		if op.Changes {
			switch tr.chance.IntN(4) {
			case 0:
				tr.crashes = append(tr.crashes, crash{mem.AfterKill(), true, op})
			case 1:
				tr.crashes = append(tr.crashes, crash{mem.AfterPowerCut(nil), false, op})
			default:
				tr.crashes = append(tr.crashes, crash{mem.AfterPowerCut(tr.chance), false, op})
			}
		}
		return nil
	}
}

// survive starts on what a crash left during an operation that took the model
// from one state to another.
func (tr *trial) survive(c crash, before, after model) {
	tr.note("  crash (kill: %v) before %v", c.killed, c.before)
	r := *tr.rig
	r.restartOn(c.left)
	offsets, longer := r.log.Offsets(), before
	if after.end > before.end {
		longer = after
	}
	least := min(before.synced, after.synced)
	if c.killed {
		least = min(before.end, after.end)
	}
	if tr.log.lockAndSize() == 0 { // Truncation removed every segment, and may not have made the next.
		least = 0
	}
	require.True(tr.t, least <= offsets.End && offsets.End <= longer.end, "it ends at %d, not in %d-%d", offsets.End, least, longer.end)
	if r.settings.RetentionBytes < 0 {
		require.LessOrEqual(tr.t, offsets.Start, max(before.mayStart, after.mayStart))
	}
	left := longer.after(r.log)
	r.log.SetHighWatermark(offsets.End)
	r.agree(left, tr.chance)
	if last, ok := left.lastOf(1); ok {
		appended, err := r.tryAppend(last.Batch)
		require.NoError(tr.t, err)
		require.Equal(tr.t, Appended{last.first, last.last, kafka.NoTimestamp, true}, appended, "a retry is recognised")
	}
	require.NoError(tr.t, r.store.Close())
	require.Empty(tr.t, r.faults())
	require.Zero(tr.t, c.left.OpenFiles())
	tr.history = tr.history[:len(tr.history)-1]
}

func forSeeds(t *testing.T, run func(*trial)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { run(newTrial(t, seed)) })
	}
}

func TestLogAgreesWithModel(t *testing.T) {
	forSeeds(t, func(tr *trial) {
		for range 300 {
			tr.step()
			tr.agree(tr.model, tr.chance)
		}
		require.NoError(tr.t, tr.store.Close())
		for _, problem := range logcheck.Inspect(tr.t.Context(), tr.fs, tr.dirs).Problems {
			tr.t.Error(problem)
		}
	})
}

func TestLogSurvivesCrashAtEveryChange(t *testing.T) {
	forSeeds(t, func(tr *trial) {
		tr.mem().Intercept(tr.recordCrashes(tr.mem()))
		for range 90 {
			before := tr.model
			tr.crashes = []crash{}
			tr.step()
			for _, c := range tr.crashes {
				tr.survive(c, before, tr.model)
			}
		}
	})
}
