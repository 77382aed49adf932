package logstore

import (
	"sort"

	"klamm/kafka"
	"klamm/logstore/internal/segment"
)

// How many batches a tail remembers. It starts with the fewest, and takes more
// only when a reader turns out to be further behind.
const (
	shortestTail = 16
	longestTail  = 1024
)

// tail remembers where the latest batches of the active segment lie, so that a
// reader that keeps up needs no lookup on disk.
type tail struct {
	from     kafka.Offset // The offset after the last forgotten batch.
	position int64        // Where that batch ends.
	batches  []tailBatch
	missed   bool
}

type tailBatch struct {
	last kafka.Offset
	end  int64
}

func (t *tail) reset(from kafka.Offset, position int64) {
	t.from, t.position, t.batches = from, position, t.batches[:0]
}

func (t *tail) add(last kafka.Offset, end int64) {
	if n := len(t.batches); n == cap(t.batches) {
		if n == 0 || t.missed && n < longestTail {
			t.batches = append(make([]tailBatch, 0, max(shortestTail, 2*n)), t.batches...)
		} else {
			forgotten := t.batches[n/2-1]
			t.from, t.position = forgotten.last+1, forgotten.end
			t.batches = append(t.batches[:0], t.batches[n/2:]...)
		}
		t.missed = false
	}
	t.batches = append(t.batches, tailBatch{last, end})
}

// locate does what segment.View.Locate does, if the tail reaches back far enough.
func (t *tail) locate(b segment.Bounds) (span segment.Span, ok bool) {
	if b.From < t.from {
		t.missed = true
		return span, false
	}
	span = segment.Span{Position: t.position, Next: b.From}
	first := sort.Search(len(t.batches), func(i int) bool { return t.batches[i].last >= b.From })
	if first > 0 {
		span.Position = t.batches[first-1].end
	}
	batches := t.batches[first:]
	if len(batches) == 0 {
		return span, true
	}
	room := int64(b.Room(int(batches[0].end - span.Position)))
	n := sort.Search(len(batches), func(i int) bool {
		return batches[i].last >= b.Limit || batches[i].end-span.Position > room
	})
	if n > 0 {
		span.Size, span.Next = int(batches[n-1].end-span.Position), batches[n-1].last+1
	}
	span.Full = n < len(batches) && batches[n].last < b.Limit
	return span, true
}
