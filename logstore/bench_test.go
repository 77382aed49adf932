package logstore

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/internal/record"
	"klamm/internal/record/recordtest"
	"klamm/kafka"
)

func batchOf(records, valueSize int, codec int16, key func() string) []byte {
	batch := recordtest.Batch{Codec: codec}
	for range records {
		value := fmt.Sprintf("%x%x", rand.Uint64(), rand.Uint64()) + strings.Repeat("v", valueSize)
		batch.Records = append(batch.Records, recordtest.Record{Time: 1_000_000, Key: key(), Value: value[:valueSize]})
	}
	return batch.Bytes()
}

func noKey() string { return "" }

func (r *rig) appendBytes(batch []byte) Appended {
	record.Batch(batch).Stamp(0, 0)
	return must(r.log.Append(must(r.log.Check(batch, 11, r.now)), 0, r.now))
}

func BenchmarkAppend(b *testing.B) {
	for _, shape := range [][2]int{{1, 100}, {145, 100}, {500, 1000}} {
		b.Run(fmt.Sprintf("%dx%dB", shape[0], shape[1]), func(b *testing.B) {
			r, batch := newRealRig(b).open(), batchOf(shape[0], shape[1], 0, noKey)
			b.SetBytes(int64(len(batch)))
			b.ReportAllocs()
			for b.Loop() {
				r.appendBytes(batch)
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	r, batch := newRealRig(b).open(), batchOf(145, 100, 0, noKey)
	for range 10_000 {
		r.appendBytes(batch)
	}
	end := r.log.Offsets().End
	for name, from := range map[string]kafka.Offset{"tail": end - 1, "old": end / 3} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(r.log.Read(from, ToEnd, 1<<20, true)).Release()
			}
		})
	}
}

func BenchmarkRecovery(b *testing.B) {
	r, batch := newRealRig(b).open(), batchOf(145, 100, 0, noKey)
	for range 16_000 {
		r.appendBytes(batch)
	}
	b.SetBytes(r.log.lockAndSize())
	for b.Loop() {
		require.NoError(b, r.store.release())
		r.open()
	}
}

func BenchmarkCompaction(b *testing.B) {
	for _, codec := range []record.Codec{record.None, record.LZ4} {
		b.Run(codec.String(), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				r := newRealRig(b, "cleanup.policy=compact", "segment.bytes=16000000").open()
				for range 5000 {
					batch := batchOf(140, 100, int16(codec), func() string { return fmt.Sprint(rand.IntN(200_000)) })
					r.log.SetHighWatermark(r.appendBytes(batch).Last + 1)
				}
				require.NoError(b, r.log.lockAndFlush(wholeLog))
				b.SetBytes(r.log.lockAndSize() - r.log.active().Size)
				b.StartTimer()
				r.pass(time.Minute)
			}
		})
	}
}

func BenchmarkThreeThousandLogs(b *testing.B) {
	for b.Loop() {
		r, batch := newRealRig(b).open(), batchOf(1, 100, 0, noKey)
		timed := func(unit string, do func()) {
			began := time.Now()
			do()
			b.ReportMetric(float64(time.Since(began).Milliseconds()), unit)
		}
		timed("ms/create", func() {
			for i := range 3000 {
				r.log = must(r.store.Create(partition(i), ordersID, true))
				r.appendBytes(batch)
			}
		})
		timed("ms/first-close", func() { require.NoError(b, r.store.Close()) })
		timed("ms/open", func() { r.open() })
		for _, l := range r.store.Logs() {
			require.NoError(b, l.BeginEpoch(1))
		}
		timed("ms/close", func() { require.NoError(b, r.store.Close()) })
	}
}
