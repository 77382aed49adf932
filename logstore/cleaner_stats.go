package logstore

import "sync/atomic"

// CleanerStats says what compaction has done since the store was opened.
type CleanerStats struct {
	Passes, Failures, Bytes uint64
	// DirtyRatio is the highest among the logs that were due at the last look.
	DirtyRatio float64
	// HeldBytes is in batches whose tombstones or markers wait for an absent replica.
	HeldBytes int64
}

type cleanerCounters struct {
	passes, failures, bytes atomic.Uint64
	dirtyPermille           atomic.Uint32
	heldBytes               atomic.Int64
}

// CleanerStats does not wait for the cleaner.
func (s *Store) CleanerStats() CleanerStats {
	c := &s.cleaner.counters
	return CleanerStats{
		Passes: c.passes.Load(), Failures: c.failures.Load(), Bytes: c.bytes.Load(),
		DirtyRatio: float64(c.dirtyPermille.Load()) / 1000, HeldBytes: c.heldBytes.Load(),
	}
}
