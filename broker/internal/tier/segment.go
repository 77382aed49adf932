package tier

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"sort"

	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/kafka"
	"klamm/logstore"
)

// blockSize is how much is downloaded at a time, unless one batch is larger. It
// is enough to hide most of an object store's time to the first byte.
const blockSize = 4 << 20

// index is the object that says where a segment's batches lie.
type index struct {
	Blocks []block `json:"blocks"`
	// Aborts has every aborted transaction that overlaps the segment, so a read
	// of committed records needs no other segment.
	Aborts []byte `json:"aborts,omitempty"`
}

// block is a run of whole batches.
type block struct {
	End      kafka.Offset    `json:"end"` // The offset after the last batch.
	MaxTime  kafka.Timestamp `json:"max_time"`
	Position int64           `json:"position"`
	Size     int64           `json:"size"`
	// CRC also covers the offsets and epochs, which a batch's own leaves out.
	CRC uint32 `json:"crc32c"`
}

// from returns the blocks that reach an offset.
func (x *index) from(offset kafka.Offset) []block {
	return x.Blocks[sort.Search(len(x.Blocks), func(i int) bool { return x.Blocks[i].End > offset }):]
}

// abortedWithin returns the aborted transactions that overlap [from, to).
func abortedWithin(aborts []logfile.Abort, from, to kafka.Offset) (aborted []logstore.AbortedTransaction) {
	for _, abort := range aborts[sort.Search(len(aborts), func(i int) bool { return aborts[i].Marker >= from }):] {
		if abort.First < to {
			aborted = append(aborted, logstore.AbortedTransaction{ProducerID: abort.ProducerID, FirstOffset: abort.First})
		}
	}
	return aborted
}

// state is the object from which a replica goes on after a segment.
type state struct {
	Epochs    []byte `json:"leader_epochs"`
	Producers []byte `json:"producer_snapshot"`
}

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
	err = sealed.Each(func(h *record.Header, batch record.Batch) {
		if n := len(x.Blocks); n == 0 || x.Blocks[n-1].Size+int64(h.Size) > blockSize {
			x.Blocks = append(x.Blocks, block{Position: s.Log.Size, MaxTime: kafka.NoTimestamp})
		}
		b := &x.Blocks[len(x.Blocks)-1]
		b.End, b.MaxTime, s.MaxTime = h.Last+1, max(b.MaxTime, h.MaxTimestamp), max(s.MaxTime, h.MaxTimestamp)
		b.Size, b.CRC = b.Size+int64(h.Size), crc32.Update(b.CRC, castagnoli, batch)
		s.Log.Size, s.Log.CRC = s.Log.Size+int64(h.Size), crc32.Update(s.Log.CRC, castagnoli, batch)
	})
	if err == nil {
		err = f.put(ctx, s.Log, meteredReader{io.NewSectionReader(sealed, 0, s.Log.Size), func(n int) error { return f.up.pass(ctx, n) }})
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

// getIndex makes sure that the blocks lie within the segment, since memory is
// set aside by their sizes.
func (f folder) getIndex(ctx context.Context, s *segment) (index, error) {
	x, err := getJSON[index](ctx, f, s.Index)
	for _, b := range x.Blocks {
		if err == nil && (b.Position < 0 || b.Size <= 0 || b.Size > s.Log.Size-b.Position) {
			err = f.blame(s.Index.Name, errCorrupt)
		}
	}
	return x, err
}

func (f folder) getBlock(ctx context.Context, s *segment, b block, buffer []byte) ([]byte, error) {
	if err := f.down.pass(ctx, int(b.Size)); err != nil {
		return nil, f.blame(s.Log.Name, err)
	}
	return f.get(ctx, object{Name: s.Log.Name, Size: b.Size, CRC: b.CRC}, b.Position, buffer)
}

func (f folder) getState(ctx context.Context, s *segment) (logstore.State, error) {
	stored, err := getJSON[state](ctx, f, s.State)
	return logstore.State{Offset: s.End, Epochs: stored.Epochs, Producers: stored.Producers}, err
}

// restoreSegment puts a segment before the first of a log.
func restoreSegment(ctx context.Context, f folder, s *segment, log *logstore.Log) error {
	x, indexErr := f.getIndex(ctx, s)
	after, stateErr := f.getState(ctx, s)
	if err := errors.Join(indexErr, stateErr); err != nil {
		return err
	}
	return log.Prepend(logstore.Earlier{Base: s.Base, Aborts: x.Aborts, After: after, Batches: func(yield func([]byte, error) bool) {
		buffer := make([]byte, min(s.Log.Size, blockSize))
		for _, b := range x.Blocks {
			if !yield(f.getBlock(ctx, s, b, buffer)) {
				return
			}
		}
	}})
}
