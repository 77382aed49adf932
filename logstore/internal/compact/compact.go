// Package compact rewrites a log's old segments so that each key keeps only its
// latest record.
//
// A Pass first maps the keys of the dirty part of the log, as many as its memory
// holds. It then copies the log from its start, a group of segments at a time,
// without the records that those keys supersede. Offsets never change. The pass
// only writes new files; its caller puts each in place before it goes on.
package compact

import (
	"math"
	"time"

	"klamm/config"
	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/kafka"
	"klamm/logstore/internal/disk"
	"klamm/logstore/internal/segment"
)

// Job is a log as a pass sees it.
type Job struct {
	Folder   *disk.Folder
	Settings *config.Topic
	Now      kafka.Timestamp
	// Segments runs from the log's first up to End, below which every transaction
	// is decided. The part from DirtyFrom on has not been compacted before.
	Segments       []segment.View
	DirtyFrom, End kafka.Offset
	Aborts         [][]logfile.Abort // Of the whole log, in order.
	Producers      []logfile.Producer
	MemoryBytes    int64
	// KeepDeletions keeps tombstones and markers past their time. A replica that
	// has the records but not their end would otherwise never learn of it.
	KeepDeletions bool
}

// Replacement is a finished segment, synced and in the stage Cleaned, and the
// segments that it replaces.
type Replacement struct {
	Segment *segment.Segment
	Sources []segment.View
}

// Pass is one compaction of a log, done in steps.
type Pass struct {
	Job
	// HeldBytes is the size of the batches that KeepDeletions has kept whole.
	HeldBytes int64

	aborts    map[kafka.ProducerID][]logfile.Abort
	producers map[kafka.ProducerID]logfile.Producer

	keys    *keyTable
	mapping bool
	mapped  kafka.Offset // The keys from DirtyFrom up to here are in the table.

	at    int // The segment being read.
	place segment.Place

	group         []segment.View // The sources of output.
	groupEnd      int
	output        *segment.Segment
	buffer        []byte
	builder       record.Builder
	epoch         kafka.LeaderEpoch         // The latest that has been filtered.
	inTransaction map[kafka.ProducerID]bool // A batch of the producer's awaits its marker.

	// The old formats have no place for a horizon. Their tombstones go when their
	// file is delete.retention.ms older than the last clean one.
	lastClean     time.Time
	legacyExpired bool // For the segment being read.
}

// Start begins a pass. It must be run until Done, or abandoned.
func Start(job Job) *Pass {
	p := &Pass{
		Job: job, keys: newKeyTable(job.MemoryBytes), mapping: true, mapped: job.End,
		aborts:    map[kafka.ProducerID][]logfile.Abort{},
		producers: map[kafka.ProducerID]logfile.Producer{}, inTransaction: map[kafka.ProducerID]bool{},
	}
	for _, aborts := range job.Aborts {
		for _, abort := range aborts {
			p.aborts[abort.ProducerID] = append(p.aborts[abort.ProducerID], abort)
		}
	}
	for _, producer := range job.Producers {
		p.producers[producer.ID] = producer
	}
	p.moveTo(p.firstDirty())
	return p
}

func (p *Pass) firstDirty() int {
	i := 0
	for p.next(i) <= p.DirtyFrom {
		i++
	}
	return i
}

// next returns the offset at which a segment ends.
func (p *Pass) next(i int) kafka.Offset {
	if i+1 < len(p.Segments) {
		return p.Segments[i+1].Base
	}
	return p.End
}

func (p *Pass) moveTo(i int) {
	if p.at = i; i < len(p.Segments) {
		p.place = p.Segments[i].Start()
	}
}

// Done reports whether the pass has ended, and the offset below which the log is
// then clean.
func (p *Pass) Done() (cleanedTo kafka.Offset, done bool) {
	return p.mapped, !p.mapping && p.output == nil && (p.at == len(p.Segments) || p.Segments[p.at].Base >= p.mapped)
}

// Step reads about budget bytes, and returns how many it read and wrote.
func (p *Pass) Step(budget int) (bytes int, finished *Replacement, err error) {
	if p.mapping {
		bytes, err = p.mapKeys(budget)
		return bytes, nil, err
	}
	if p.output == nil {
		if err := p.startGroup(); err != nil {
			return 0, nil, err
		}
	}
	for bytes < budget && p.at < p.groupEnd && err == nil {
		var n int
		n, err = p.copyBatches(budget - bytes)
		bytes += n
	}
	if err == nil && p.at == p.groupEnd {
		finished, err = p.finishGroup()
	}
	return bytes, finished, err
}

// Abandon removes the segment that was being written.
func (p *Pass) Abandon() error {
	if p.output == nil {
		return nil
	}
	return p.output.Remove()
}

// read visits batches of the current segment until the budget is spent or visit
// returns false. At the segment's end it moves on to the next.
func (p *Pass) read(budget int, visit func(*record.Header, record.Batch) (bool, error)) (bytes int, err error) {
	view := p.Segments[p.at]
	p.place, err = view.Walk(p.place, record.Bulk, func(s *record.Scanner) bool {
		if bytes >= budget {
			return false
		}
		bytes += s.Size
		batch := s.Batch()
		if batch == nil {
			return false
		}
		goOn, err := visit(&s.Header, batch)
		if err != nil {
			s.Reject(err)
		}
		return goOn && err == nil
	})
	if err == nil && p.place.Position == view.Size {
		p.moveTo(p.at + 1)
	}
	return bytes, err
}

func (p *Pass) mapKeys(budget int) (bytes int, err error) {
	for bytes < budget && p.mapping && err == nil {
		var n int
		n, err = p.read(budget-bytes, p.mapBatch)
		bytes += n
		if p.at == len(p.Segments) || p.mapped < p.End {
			p.mapping = false
			p.moveTo(0)
		}
	}
	if i := p.firstDirty(); i > 0 && err == nil && !p.mapping {
		p.lastClean, err = p.Segments[i-1].ModTime()
	}
	return bytes, err
}

func (p *Pass) mapBatch(h *record.Header, b record.Batch) (goOn bool, err error) {
	if _, aborted := p.abortOf(h); aborted || h.Has(record.Control) || h.Last < p.DirtyFrom {
		return true, nil
	}
	err = p.keys.each(b, func(r *keyed) bool {
		if r.Key != nil && r.Offset >= p.DirtyFrom && !p.keys.put(r) {
			p.mapped = r.Offset
		}
		return p.mapped == p.End
	})
	return p.mapped == p.End, err
}

// startGroup takes as many neighbours as would fit one segment if nothing were
// dropped. Segments that earlier passes shrank thus merge.
func (p *Pass) startGroup() (err error) {
	first := p.Segments[p.at]
	var size, indexSize int64
	for p.groupEnd = p.at; p.groupEnd < len(p.Segments); p.groupEnd++ {
		view := p.Segments[p.groupEnd]
		n, err := view.IndexSize()
		if err != nil {
			return err
		}
		size, indexSize = size+view.Size, indexSize+n
		if p.groupEnd > p.at && (view.Base >= p.mapped || size > int64(p.Settings.SegmentBytes) ||
			indexSize > int64(p.Settings.SegmentIndexBytes) || !first.Segment.Reaches(p.next(p.groupEnd)-1)) {
			break
		}
	}
	p.group = p.Segments[p.at:p.groupEnd]
	p.output, err = segment.Create(p.Folder, first.Base, logfile.Cleaned)
	return err
}

func (p *Pass) copyBatches(budget int) (bytes int, err error) {
	if p.place.Position == 0 {
		written, err := p.Segments[p.at].ModTime()
		if err != nil {
			return 0, err
		}
		p.legacyExpired = p.lastClean.Sub(written) >= p.Settings.DeleteRetention
	}
	bytes, err = p.read(min(budget, record.Bulk*4), func(h *record.Header, b record.Batch) (bool, error) {
		kept, err := p.filter(h, b)
		p.buffer = append(p.buffer, kept...)
		return true, err
	})
	if err != nil || len(p.buffer) == 0 {
		return bytes, err
	}
	if p.output.Size+int64(len(p.buffer)) > math.MaxInt32 {
		return bytes, kafka.Errorf(kafka.RecordListTooLarge, "the compacted segment would pass 2 GiB; lower segment.bytes")
	}
	if err := p.output.Write(p.buffer); err != nil {
		return bytes, err
	}
	bytes += len(p.buffer)
	for rest := p.buffer; len(rest) > 0; {
		h := record.Batch(rest).Header()
		p.output.Track(&h, p.Settings)
		rest = rest[h.Size:]
	}
	p.buffer = p.buffer[:0]
	return bytes, nil
}

func (p *Pass) finishGroup() (*Replacement, error) {
	modified, err := p.group[len(p.group)-1].ModTime()
	if err != nil {
		return nil, err
	}
	if err := p.output.WriteIndexes(); err != nil {
		return nil, err
	}
	if err := p.Folder.SetModTime(p.output.Data.Path(), modified); err != nil {
		return nil, err
	}
	if err := p.output.Sync(); err != nil {
		return nil, err
	}
	p.output.Rest()
	finished := &Replacement{Segment: p.output, Sources: p.group}
	p.output = nil
	return finished, nil
}
