package producer

import (
	"iter"
	"math"
	"slices"

	"klamm/internal/record"
	"klamm/kafka"
)

// Recall looks in the log for the original of a batch that Check has refused,
// and reports whether Check should be asked again. before gives the headers of
// that producer's batches below an offset, latest first.
//
// A snapshot holds only each producer's last batch. To call the retry of an
// earlier one out of order would make the client start a new epoch, and store
// the batch twice. Each search adds a batch or is the last, so a producer can
// cause only a few.
func (s *State) Recall(h *record.Header, before func(kafka.Offset) iter.Seq[record.Header]) bool {
	p := s.producers[h.ProducerID]
	if p == nil || !p.restored || p.epoch != h.ProducerEpoch || len(p.batches) == keptBatches || !p.startsAfter(h) {
		return false
	}
	for earlier := range before(p.batches[0].First) {
		if earlier.ProducerEpoch != p.epoch {
			break
		}
		if earlier.Has(record.Control) {
			continue
		}
		p.batches = slices.Insert(p.batches, 0, writtenOf(&earlier))
		if len(p.batches) == keptBatches || !p.startsAfter(h) {
			return true
		}
	}
	p.restored = false
	return false
}

// startsAfter reports whether a batch comes before all that are kept. Sequences wrap.
func (p *producer) startsAfter(h *record.Header) bool {
	behind := (p.batches[0].lastSequence - h.LastSequence()) & math.MaxInt32
	return 0 < behind && behind < math.MaxInt32/2
}
