package compact

import (
	"sort"

	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/kafka"
)

// abortOf returns the aborted transaction that a batch or marker belongs to.
func (p *Pass) abortOf(h *record.Header) (logfile.Abort, bool) {
	if !h.Has(record.Transactional) {
		return logfile.Abort{}, false
	}
	aborts := p.aborts[h.ProducerID]
	i := sort.Search(len(aborts), func(i int) bool { return aborts[i].Marker >= h.Last })
	if i == len(aborts) || aborts[i].First > h.Last {
		return logfile.Abort{}, false
	}
	return aborts[i], true
}

// filter returns what is left of a batch: itself, a new one, or nil.
//
// The first batch of a leader epoch leaves at least a header. A replica that copies
// the log learns from it where the epoch before ended. If it took that for later,
// it would as leader let a follower keep records that were never committed.
func (p *Pass) filter(h *record.Header, b record.Batch) (record.Batch, error) {
	beginsEpoch := h.Epoch > p.epoch
	p.epoch = max(p.epoch, h.Epoch)
	left, err := p.filterBatch(h, b)
	if left != nil || err != nil || !beginsEpoch {
		return left, err
	}
	p.builder.Start(record.Header{
		First: h.First, Last: h.Last, Epoch: h.Epoch, Magic: h.Magic, BaseTimestamp: h.MaxTimestamp, MaxTimestamp: h.MaxTimestamp,
		ProducerID: kafka.NoProducerID, ProducerEpoch: -1, BaseSequence: record.NoSequence,
	})
	return p.builder.Finish(record.Levels{}), nil
}

func (p *Pass) filterBatch(h *record.Header, b record.Batch) (record.Batch, error) {
	abort, aborted := p.abortOf(h)
	if h.Has(record.Control) {
		hadBatches := p.inTransaction[h.ProducerID]
		delete(p.inTransaction, h.ProducerID)
		if aborted && (hadBatches || h.First >= p.mapped) {
			p.output.TrackAbort(abort)
		}
		if hadBatches {
			return b, nil
		}
	} else if h.Has(record.Transactional) {
		p.inTransaction[h.ProducerID] = true
	}
	if p.KeepDeletions && h.Has(record.DeleteHorizon) && h.Count > 0 && p.pastHorizon(h) {
		p.HeldBytes += int64(h.Size)
	}
	switch {
	case h.First >= p.mapped && h.Magic == record.CurrentMagic:
		return b, nil
	case h.Count == 0 || h.Has(record.Control) && p.expired(h) || !h.Has(record.Control) && aborted:
		return p.emptied(h), nil
	}
	return p.filterRecords(h, b, false)
}

// expired reports whether a batch's tombstones or marker may go.
func (p *Pass) expired(h *record.Header) bool { return !p.KeepDeletions && p.pastHorizon(h) }

// pastHorizon reports whether consumers have had their time to see a batch's
// tombstones or marker.
func (p *Pass) pastHorizon(h *record.Header) bool {
	if h.Magic < record.CurrentMagic {
		return p.legacyExpired
	}
	return h.Has(record.DeleteHorizon) && h.BaseTimestamp <= p.Now
}

// filterRecords drops a batch's dead records. The first pass that keeps a
// tombstone, or a marker whose transaction is gone, gives the batch a horizon.
func (p *Pass) filterRecords(h *record.Header, b record.Batch, setHorizon bool) (record.Batch, error) {
	header := *h
	if setHorizon {
		header.Attributes |= record.DeleteHorizon
		header.BaseTimestamp = p.Now + kafka.Timestamp(p.Settings.DeleteRetention.Milliseconds())
	}
	p.builder.Start(header)
	control, expired := h.Has(record.Control), p.expired(h)
	changed, needsHorizon := setHorizon, false

	err := p.keys.each(b, func(r *keyed) bool {
		if !control && r.Offset < p.mapped && (r.Key == nil || r.Value == nil && expired || p.keys.supersedes(r)) {
			changed = true
			return true
		}
		if r.Offset < header.First { // An old compressed message does not state its first offset.
			header.First = r.Offset
			p.builder.Start(header)
		}
		needsHorizon = needsHorizon || control || r.Value == nil
		p.builder.Add(&r.Record)
		return true
	})
	switch {
	case err != nil:
		return nil, err
	case p.builder.Count() == 0:
		return p.emptied(h), nil
	case needsHorizon && h.Magic == record.CurrentMagic && !header.Has(record.DeleteHorizon):
		return p.filterRecords(h, b, true)
	case !changed:
		return b, nil
	}
	return p.builder.Finish(record.LevelsOf(p.Settings)), nil
}

// emptied returns what stays of a batch with no records left: as a rule nothing.
// A live producer's last batch stays as a header, so that a replica that reads
// the log learns its sequence and epoch. So does the last batch of the pass, so
// that a consumer's position reaches the offsets after it.
func (p *Pass) emptied(h *record.Header) record.Batch {
	keep := h.Last+1 == p.mapped
	if last, live := p.producers[h.ProducerID]; live {
		keep = keep || last.LastOffset == h.Last ||
			last.LastOffset == kafka.NoOffset && h.Has(record.Control) && last.Epoch == h.ProducerEpoch
	}
	if !keep || h.Magic < record.CurrentMagic {
		return nil
	}
	p.builder.Start(*h)
	return p.builder.Finish(record.Levels{})
}
