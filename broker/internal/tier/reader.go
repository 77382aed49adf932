package tier

import (
	"context"
	"sync"

	"klamm/broker/internal/replica"
	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/kafka"
	"klamm/logstore"
)

// blocksAhead is how many blocks are downloaded before a reader asks for them.
const blocksAhead = 3

var errNoCatalog = kafka.Errorf(kafka.StorageError, "the manifest has yet to be read from the object store")

// shelf is what can be read of one partition.
type shelf struct {
	folder  folder
	catalog *catalog
	err     error // Why nothing can.
}

// Reader serves the records that have left the local disks.
type Reader struct {
	cache   Cache
	shelves sync.Map // From kafka.TopicPartition to *shelf.
}

func newReader(options *Options) *Reader {
	wake := make(chan struct{}, 1)
	return &Reader{cache: Cache{
		options: options, wake: wake, downloads: pool{spawn: options.Spawn, wake: wake}, entries: map[cacheKey]*entry{},
	}}
}

// Downloads returns the step function behind the reads. It needs a loop of its
// own, since the Manager's waits for ZooKeeper.
func (r *Reader) Downloads() *Cache { return &r.cache }

func (r *Reader) shelve(tp kafka.TopicPartition, s *shelf) {
	if s == nil {
		r.shelves.Delete(tp)
	} else {
		r.shelves.Store(tp, s)
	}
}

// segmentsFrom returns the segments that reach an offset, of which the first holds it.
func (r *Reader) segmentsFrom(tp kafka.TopicPartition, from kafka.Offset) (folder, []segment, error) {
	stored, _ := r.shelves.Load(tp)
	s, known := stored.(*shelf)
	switch {
	case !known:
		return folder{}, nil, errNoCatalog
	case s.err != nil:
		return folder{}, nil, s.err
	}
	if segments := s.catalog.from(from); len(segments) > 0 && segments[0].Base <= from {
		return s.folder, segments, nil
	}
	return folder{}, nil, errNoCatalog // The log's start is moving, and the client will ask again.
}

func (r *Reader) index(f folder, s *segment, waiter replica.Waker) (*download, error) {
	return r.cache.get(cacheKey{f.path, s.Index.Name, 0}, 2*s.Index.Size, waiter, func(ctx context.Context) (*download, error) {
		x, err := f.getIndex(ctx, s)
		return &download{index: &x, aborts: logfile.DecodeAborts(x.Aborts)}, err
	})
}

func blockKey(f folder, s *segment, b block) cacheKey {
	return cacheKey{f.path, s.Log.Name, b.Position}
}

// bufferSize rounds a block that is over half full up to a whole buffer.
func bufferSize(b block) int64 {
	if b.Size > blockSize/2 {
		return max(b.Size, blockSize)
	}
	return b.Size
}

// block returns a download that the caller must release, unless it gives no waiter.
func (r *Reader) block(f folder, s *segment, b block, waiter replica.Waker) (*download, error) {
	return r.cache.get(blockKey(f, s, b), bufferSize(b), waiter, func(ctx context.Context) (*download, error) {
		d := new(download)
		if bufferSize(b) == blockSize {
			d.buffer = buffers.Get().(*[blockSize]byte)
			d.batches = d.buffer[:]
		}
		batches, err := f.getBlock(ctx, s, b, d.batches)
		d.batches = batches
		for h, at := (record.Header{}), 0; err == nil && at < len(batches); at += h.Size {
			if _, bad := record.Next(batches[at:], &h); bad != nil {
				return d, f.blame(s.Log.Name, errCorrupt)
			}
			d.ends = append(d.ends, batchEnd{h.Last + 1, at + h.Size})
		}
		return d, err
	})
}

// Read implements replica.Archive.
func (r *Reader) Read(tp kafka.TopicPartition, read replica.ArchiveRead, waiter replica.Waker) (logstore.Range, error) {
	f, segments, err := r.segmentsFrom(tp, read.From)
	if err != nil {
		return logstore.Range{}, err
	}
	for i := range segments {
		s := &segments[i]
		listing, err := r.index(f, s, waiter)
		if err != nil {
			return logstore.Range{}, err
		}
		blocks := listing.index.from(read.From)
		if len(blocks) == 0 {
			continue
		}
		d, err := r.block(f, s, blocks[0], waiter)
		if r.readAhead(f, segments[i:], blocks[0].End); err != nil {
			return logstore.Range{}, err
		}
		position, size, end := d.slice(read)
		if end == blocks[0].End {
			r.cache.spend(blockKey(f, s, blocks[0]))
		}
		var aborted []logstore.AbortedTransaction
		if read.Committed {
			aborted = abortedWithin(listing.aborts, read.From, end)
		}
		if size == 0 {
			d.Release()
			return logstore.RangeOf(nil, 0, 0, nil), nil
		}
		return logstore.RangeOf(d, position, size, aborted), nil
	}
	return logstore.Range{}, replica.NoBatchBelow(segments[len(segments)-1].End)
}

// readAhead asks for the blocks from an offset on, and for the indexes that find
// them. Their errors are left for the read that needs them.
func (r *Reader) readAhead(f folder, segments []segment, from kafka.Offset) {
	left := blocksAhead
	for i := 0; i < len(segments) && left > 0; i++ {
		listing, err := r.index(f, &segments[i], nil)
		if err != nil {
			left--
			continue
		}
		blocks := listing.index.from(from)
		for _, b := range blocks[:min(left, len(blocks))] {
			_, _ = r.block(f, &segments[i], b, nil)
			left--
		}
		if left == 0 && i+1 < len(segments) && len(blocks) <= 2*blocksAhead {
			_, _ = r.index(f, &segments[i+1], nil)
		}
	}
}

// LatestTime implements replica.Archive.
func (r *Reader) LatestTime(tp kafka.TopicPartition, from, to kafka.Offset) (kafka.Timestamp, error) {
	_, segments, err := r.segmentsFrom(tp, from)
	latest := kafka.NoTimestamp
	for i := 0; i < len(segments) && segments[i].Base < to; i++ {
		latest = max(latest, segments[i].MaxTime)
	}
	return latest, err
}

// FindTime implements replica.Archive.
func (r *Reader) FindTime(tp kafka.TopicPartition, t kafka.Timestamp, from, to kafka.Offset, waiter replica.Waker) (logstore.Found, bool, error) {
	f, segments, err := r.segmentsFrom(tp, from)
	for i := 0; i < len(segments) && segments[i].Base < to; i++ {
		if segments[i].MaxTime < t {
			continue
		}
		if found, ok, err := r.findTimeIn(f, &segments[i], t, from, waiter); ok || err != nil {
			return found, ok, err
		}
	}
	return logstore.Found{}, false, err
}

func (r *Reader) findTimeIn(f folder, s *segment, t kafka.Timestamp, from kafka.Offset, waiter replica.Waker) (logstore.Found, bool, error) {
	listing, err := r.index(f, s, waiter)
	if err != nil {
		return logstore.Found{}, false, err
	}
	for _, b := range listing.index.from(from) {
		if b.MaxTime < t {
			continue
		}
		d, err := r.block(f, s, b, waiter)
		if err != nil {
			return logstore.Found{}, false, err
		}
		found, ok, err := d.findTime(t, from)
		if d.Release(); ok || err != nil {
			return found, ok, err
		}
	}
	return logstore.Found{}, false, nil
}
