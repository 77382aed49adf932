package tier

import (
	"sort"
	"sync"
	"sync/atomic"

	"klamm/broker/internal/replica"
	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/kafka"
	"klamm/logstore"
)

// download is a segment's index, or one of its blocks.
type download struct {
	index  *index
	aborts []logfile.Abort

	batches []byte
	ends    []batchEnd
	buffer  *[blockSize]byte // Behind batches, if it came from buffers.
	// readers counts those that use it besides the cache. Each of them and the
	// cache release it once, and the last of all frees the buffer.
	readers atomic.Int32
}

type batchEnd struct {
	offset   kafka.Offset
	position int
}

// buffers are reused, since fresh memory costs more than the download that fills it.
var buffers = sync.Pool{New: func() any { return new([blockSize]byte) }}

// Batches implements logstore.Memory.
func (d *download) Batches() []byte { return d.batches }

// Release implements logstore.Memory.
func (d *download) Release() {
	if d.readers.Add(-1) < 0 && d.buffer != nil {
		buffers.Put(d.buffer)
	}
}

// slice returns where the whole batches lie that a read takes, and the offset after them.
func (d *download) slice(read replica.ArchiveRead) (start, size int, end kafka.Offset) {
	first := sort.Search(len(d.ends), func(i int) bool { return d.ends[i].offset > read.From })
	if first > 0 {
		start = d.ends[first-1].position
	}
	ends := d.ends[first:]
	count := sort.Search(len(ends), func(i int) bool { return ends[i].position-start > read.MaxBytes })
	if read.WholeFirstBatch {
		count = max(count, min(1, len(ends)))
	}
	if count == 0 {
		return start, 0, read.From
	}
	return start, ends[count-1].position - start, ends[count-1].offset
}

func (d *download) findTime(t kafka.Timestamp, from kafka.Offset) (found logstore.Found, ok bool, err error) {
	start := 0
	for _, end := range d.ends {
		batch := record.Batch(d.batches[start:end.position])
		if h := batch.Header(); h.MaxTimestamp >= t && h.Last >= from {
			found.Epoch = h.Epoch
			if found.Offset, found.Timestamp, ok, err = batch.FindTime(t, from); ok || err != nil {
				break
			}
		}
		start = end.position
	}
	return found, ok, err
}
