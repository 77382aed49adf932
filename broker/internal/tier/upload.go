package tier

import (
	"context"
	"hash/crc32"
	"io"

	"klamm/internal/record"
	"klamm/kafka"
	"klamm/logstore"
)

// uploadSegment copies a log from an offset to the end of that offset's segment.
// Every batch is checked first, so damage on this disk never replaces the good
// copies on others. The epoch is that of the batch at the last offset, if there is one.
func uploadSegment(ctx context.Context, f folder, stem string, log *logstore.Log, from kafka.Offset) (segment, kafka.LeaderEpoch, error) {
	sealed, err := log.Seal(from)
	if err != nil {
		return segment{}, kafka.NoLeaderEpoch, err
	}
	defer sealed.Batches.Release()
	s := segment{Base: from, End: sealed.After.Offset, MaxTime: kafka.NoTimestamp, Date: sealed.Date, Log: object{Name: stem + ".log"}}
	x := index{Blocks: []block{}, Aborts: sealed.Aborts}
	err = sealed.Each(func(batch []byte) {
		h := record.Batch(batch).Header()
		if n := len(x.Blocks); n == 0 || x.Blocks[n-1].Size+int64(h.Size) > blockSize {
			x.Blocks = append(x.Blocks, block{Position: s.Log.Size, MaxTime: kafka.NoTimestamp})
		}
		b := &x.Blocks[len(x.Blocks)-1]
		b.End, b.MaxTime, s.MaxTime = h.Last+1, max(b.MaxTime, h.MaxTimestamp), max(s.MaxTime, h.MaxTimestamp)
		b.Size, b.CRC = b.Size+int64(h.Size), crc32.Update(b.CRC, castagnoli, batch)
		s.Log.Size, s.Log.CRC = s.Log.Size+int64(h.Size), crc32.Update(s.Log.CRC, castagnoli, batch)
	})
	if err == nil {
		err = f.put(ctx, s.Log, meteredReader{&rangeReader{batches: sealed.Batches}, func(n int) error { return f.up.pass(ctx, n) }})
	}
	if err == nil {
		s.Index, err = putJSON(ctx, f, stem+".index", x)
	}
	if err == nil {
		s.State, err = putJSON(ctx, f, stem+".state", state{sealed.After.Epochs, sealed.After.Producers})
	}
	if n := len(x.Blocks); n == 0 || x.Blocks[n-1].End != s.End {
		// Compaction has removed the last offset. Replicas learn epochs from the
		// batches that they copy, so they may differ on that one's and yet be in sync.
		return s, kafka.NoLeaderEpoch, err
	}
	return s, sealed.LastEpoch, err
}

// rangeReader reads a Range from its start to its end.
type rangeReader struct {
	batches logstore.Range
	done    int
}

func (r *rangeReader) Read(dst []byte) (int, error) {
	if r.done == r.batches.Len() {
		return 0, io.EOF
	}
	dst = dst[:min(len(dst), r.batches.Len()-r.done)]
	if err := r.batches.ReadPart(dst, r.done); err != nil {
		return 0, err
	}
	r.done += len(dst)
	return len(dst), nil
}

type meteredReader struct {
	io.Reader
	pass func(size int) error
}

func (r meteredReader) Read(b []byte) (int, error) {
	n, err := r.Reader.Read(b)
	if stopped := r.pass(n); stopped != nil {
		return 0, stopped
	}
	return n, err
}
