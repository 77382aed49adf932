package tier

import (
	"context"
	"errors"
	"sort"

	"klamm/internal/logfile"
	"klamm/kafka"
	"klamm/logstore"
)

// blockSize is how much is downloaded at a time, unless one batch is larger. It
// is enough to hide most of an object store's time to the first byte.
const blockSize = 4 << 20

// segment is the batches that one upload took from one local segment.
type segment struct {
	// The segment stands for the offsets in [Base, End). The next one's Base is its End.
	Base    kafka.Offset    `json:"base"`
	End     kafka.Offset    `json:"end"`
	MaxTime kafka.Timestamp `json:"max_time"`
	Date    kafka.Timestamp `json:"date"` // By which retention judges it.
	Log     object          `json:"log"`
	Index   object          `json:"index"`
	State   object          `json:"state"`
}

func (s *segment) names() []string { return []string{s.Log.Name, s.Index.Name, s.State.Name} }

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
