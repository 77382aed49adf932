package logstore

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/internal/fuzztest"
	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/internal/record/recordtest"
	"klamm/internal/vfs"
)

// FuzzLogDirectory replaces one file of a log directory: a segment, an index, a
// snapshot, a checkpoint or a marker. The store may refuse to start, or to serve
// the log. What it does serve must be whole batches in order, and unless a
// segment was hit, the records that were written.
func FuzzLogDirectory(f *testing.F) {
	model := newRig(f, "segment.bytes=400", "index.interval.bytes=1", "cleanup.policy=compact").open()
	abortedAcrossSegments(model)
	model.fill(3)
	written := model.all()
	model.pass(time.Minute)
	killed := model.mem().AfterKill()
	require.NoError(f, model.store.Close())
	stopped := model.mem()
	files := filesBelow(f, stopped, model.log.Dir())
	for i, file := range files {
		f.Add(uint8(i), false, []byte(model.read(file)))
		f.Add(uint8(i), true, []byte(model.read(file)))
	}

	f.Fuzz(func(t *testing.T, which uint8, clean bool, content []byte) {
		fuzztest.LimitAllocation(t, 256<<20)
		r := &rig{t: t, fs: killed.AfterKill(), dirs: model.dirs, now: model.now, settings: model.settings, options: model.options}
		if clean {
			r.fs = stopped.AfterKill()
		}
		file := files[int(which)%len(files)]
		kind := logfile.Kind(path.Ext(file))
		r.write(file, string(resealed(kind, bytes.Clone(content))))
		r.faults()
		if r.tryOpen() != nil {
			return
		}
		defer func() { _ = r.store.Close() }()
		if r.log, _ = r.store.Log(orders); r.log == nil {
			require.Error(t, r.store.Describe()[0].Err, "the log is gone, and nothing says so")
			return
		}
		if served := r.readWhatIsServed(); kind != logfile.Log {
			require.True(t, isSubsequence(served, written), "%v", served)
		}
		_, _, _ = r.log.FindTime(1)
		_, _, _ = r.log.FindMaxTime()
		_, _ = r.tryAppend(r.filler())
		r.pass(time.Minute)
		offsets := r.log.Offsets()
		_ = r.log.TruncateTo(offsets.Start + (offsets.End-offsets.Start)/2)
		r.readWhatIsServed()
	})
}

func filesBelow(t testing.TB, fs vfs.FS, dir string) (files []string) {
	entries, err := fs.List(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		if inner := path.Join(dir, entry.Name); entry.IsDir {
			files = append(files, filesBelow(t, fs, inner)...)
		} else {
			files = append(files, inner)
		}
	}
	slices.Sort(files)
	return files
}

// resealed corrects the checksums, which would stop nearly every change.
func resealed(kind logfile.Kind, content []byte) []byte {
	const crcAt, summedFrom = 2, 6
	switch {
	case kind == logfile.Log:
		recordtest.Reseal(content)
	case kind == logfile.Snapshot && len(content) >= summedFrom:
		binary.BigEndian.PutUint32(content[crcAt:], crc32.Checksum(content[summedFrom:], crc32.MakeTable(crc32.Castagnoli)))
	}
	return content
}

// readWhatIsServed reads batch by batch, up to the end or the first refusal.
func (r *rig) readWhatIsServed() (records []recordtest.Record) {
	offsets := r.log.Offsets()
	require.LessOrEqual(r.t, offsets.Start, offsets.End)
	for from := offsets.Start; ; {
		found, err := r.log.Read(from, ToEnd, 1, true)
		if err != nil || found.Len() == 0 {
			return records
		}
		var h record.Header
		batch, err := record.Next(bytesOf(r.t, found), &h)
		require.NoError(r.t, err)
		require.GreaterOrEqual(r.t, h.Last, from)
		if h.Codec() == record.None { // The client's decoders would count towards the allocation.
			decoded, _, _ := recordtest.Decode(batch, int64(from))
			records = append(records, decoded...)
		}
		from = h.Last + 1
	}
}
