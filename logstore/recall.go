package logstore

import (
	"iter"
	"slices"

	"klamm/internal/record"
	"klamm/kafka"
)

// recallBytes is about how far back a retry's original is looked for. Batches
// that were in flight together lie far closer.
const recallBytes = 64 << 20

// recall reports whether the log had more to tell of a refused batch's producer.
// It reads under the lock, but only just after a restart or a truncation. The
// header is a copy, which keeps that of every other append off the heap.
func (l *Log) recall(h record.Header) (learned bool, err error) {
	learned = l.producers.Recall(&h, func(to kafka.Offset) iter.Seq[record.Header] {
		return func(yield func(record.Header) bool) {
			views := viewsOf(l.segments)
			// Batches can only be walked forwards, so it takes ever longer steps back.
			for step, walked := kafka.Offset(16), 0; to > views[0].Base && walked < recallBytes; to, step = to-step, 2*step {
				var own []record.Header
				err = walkHeaders(views, max(to-step, views[0].Base), to, func(s *record.Scanner) {
					if walked += s.Size; s.ProducerID == h.ProducerID {
						own = append(own, s.Header)
					}
				})
				if err != nil {
					return
				}
				for _, earlier := range slices.Backward(own) {
					if !yield(earlier) {
						return
					}
				}
			}
		}
	})
	return learned, l.failed(err)
}
