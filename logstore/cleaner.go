package logstore

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"klamm/internal/logfile"
	"klamm/kafka"
	"klamm/logstore/internal/compact"
	"klamm/logstore/internal/segment"
)

// longestCleanerRetry caps the wait before a log whose compaction failed is
// tried again.
const longestCleanerRetry = 10 * time.Minute

// cleaner compacts one log at a time, the dirtiest first. It holds no lock between
// its steps, and gives a pass up if the log was truncated, moved or deleted.
type cleaner struct {
	wake     chan struct{}
	counters cleanerCounters

	// Only clean touches the rest.
	throttle throttle
	lastLook time.Time // When it last found nothing to do.
	log      *Log
	dir      *directory // Where the pass writes.
	pass     *compact.Pass
	revision int // Of the log, as the pass knows it.
	began    time.Time
	oldSize  int64
}

// cleanerState is what a log keeps for the cleaner.
type cleanerState struct {
	cleanedTo kafka.Offset // Compaction has seen the keys below it.
	cleaning  bool         // Retention waits, so that a long pass is not given up again and again.

	// Only the cleaner touches these.
	cleanerRetry   time.Duration
	cleanerRetryAt time.Time
	heldBytes      int64 // What the last pass kept for a replica that was away.
}

// clean is the cleaner's step.
func (s *Store) clean(now time.Time) time.Time {
	c, tuning := &s.cleaner, s.tuning()
	switch {
	case !tuning.CleanerEnable:
		c.abandon()
		return now.Add(idleWait)
	case now.Before(c.throttle.resume):
		return c.throttle.resume
	case c.pass == nil && now.Sub(c.lastLook) < tuning.cleanerBackoff():
		return c.lastLook.Add(tuning.cleanerBackoff())
	case c.pass == nil && !c.begin(s, now):
		c.lastLook = now
		return now.Add(tuning.cleanerBackoff())
	}
	bytes, err := c.step(stepBytes(tuning.cleanerRate()), now)
	c.counters.bytes.Add(uint64(bytes))
	if err != nil {
		c.log.cleaningFailed(err, c.revision, now)
		c.abandon()
	}
	return c.throttle.spend(now, bytes, tuning.cleanerRate())
}

// dirtiest returns the log that is due and would gain the most, if there is one.
func (c *cleaner) dirtiest(s *Store, now time.Time) (best dirt) {
	var held int64
	for _, dir := range s.online() {
		for _, l := range dir.allLogs() {
			if !l.Settings().Compact || now.Before(l.cleanerRetryAt) {
				continue
			}
			held += l.reviewHold()
			if found, err := l.measureDirt(now); err != nil {
				l.cleaningFailed(err, found.revision, now)
			} else if found.due && (best.log == nil || found.ratio > best.ratio) {
				best = found
			}
		}
	}
	c.counters.dirtyPermille.Store(uint32(best.ratio * 1000))
	c.counters.heldBytes.Store(held)
	return best
}

// begin starts a pass, and reports whether it has.
func (c *cleaner) begin(s *Store, now time.Time) bool {
	best := c.dirtiest(s, now)
	l := best.log
	if l == nil {
		return false
	}
	// Above the saved recovery point, the gaps that compaction leaves would read as
	// lost writes.
	dir := l.directory()
	if err := dir.failed(dir.save(recoveryPoints)); err != nil {
		return false
	}
	// A committed transaction supersedes older records, so no power cut may take its
	// marker back, though that can lie far beyond the pass's end.
	if err := l.Sync(); err != nil {
		return false
	}
	// Asked after the pass's end was fixed, so every replica has what lies below it.
	job := best.job
	job.KeepDeletions = l.replicaIsAway()
	l.mu.Lock()
	defer l.mu.Unlock()
	job.Producers, job.MemoryBytes = l.producers.Snapshot(), s.tuning().CleanerDedupeBufferBytes
	for _, seg := range l.segments {
		job.Aborts = append(job.Aborts, seg.AbortsFrom(0))
	}
	l.cleaning = true
	c.log, c.dir, c.pass = l, dir, compact.Start(job)
	c.revision, c.began, c.oldSize = best.revision, now, l.size()
	return true
}

func (l *Log) replicaIsAway() bool {
	away := l.store.options.ReplicaIsAway
	return away != nil && away(l.partition)
}

// reviewHold returns the bytes that are held for an absent replica. Once all are
// back it makes the log dirty again, so that the space is freed without new writes.
func (l *Log) reviewHold() int64 {
	if l.heldBytes > 0 && !l.replicaIsAway() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.cleanedTo, l.heldBytes = 0, 0
	}
	return l.heldBytes
}

var errOvertaken = kafka.Errorf(kafka.OperationNotAttempted, "the log changed while it was being compacted")

// unchanged runs do under mu, unless the log has changed under the pass.
func (c *cleaner) unchanged(do func()) error {
	return c.log.locked(func() error {
		if c.log.revision != c.revision || !c.log.Settings().Compact {
			return errOvertaken
		}
		do()
		return nil
	})
}

func (c *cleaner) checkUnchanged() error { return c.unchanged(func() {}) }

// step takes the pass about budget bytes further, and returns how many it read and wrote.
func (c *cleaner) step(budget int, now time.Time) (int, error) {
	if err := c.checkUnchanged(); err != nil {
		return 0, err
	}
	bytes, finished, err := c.pass.Step(budget)
	if finished != nil {
		err = c.swap(finished)
	}
	cleanedTo, done := c.pass.Done()
	if err != nil || !done {
		return bytes, err
	}
	l := c.log
	if err := c.unchanged(func() { l.cleanedTo = cleanedTo }); err != nil {
		return bytes, err
	}
	if l.heldBytes == 0 && c.pass.HeldBytes > 0 {
		l.logger().Warn("Compaction keeps tombstones and markers until every replica is in sync", zap.Int64("bytes", c.pass.HeldBytes))
	}
	l.cleanerRetry, l.heldBytes = 0, c.pass.HeldBytes
	c.counters.passes.Add(1)
	l.logger().Info("Compacted the log", zap.Int64("upTo", int64(cleanedTo)), zap.Int64("bytesBefore", c.oldSize),
		zap.Int64("bytesAfter", l.lockAndSize()), zap.Duration("took", now.Sub(c.began)))
	c.abandon()
	return bytes, nil
}

// swap puts a compacted segment in the place of its sources. Once its files are
// durably named .swap, the next start finishes whatever a crash leaves undone.
func (c *cleaner) swap(r *compact.Replacement) error {
	l := c.log
	l.work.Lock()
	defer l.work.Unlock()
	if err := c.checkUnchanged(); err != nil {
		_ = c.dir.failed(r.Segment.Remove())
		return err
	}
	steps := []func() error{
		func() error { return r.Segment.SetStage(logfile.Swap) },
		l.folder.Sync,
		func() error { return c.replace(r) },
		func() error { return r.Segment.SetStage(logfile.Live) },
		l.folder.Sync,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return l.dir.takeOffline(err)
		}
	}
	return nil
}

func (c *cleaner) replace(r *compact.Replacement) error {
	l := c.log
	l.mu.Lock()
	i := l.segmentAt(r.Segment.Base)
	l.segments = slices.Concat(l.segments[:i], []*segment.Segment{r.Segment}, l.segments[i+len(r.Sources):])
	l.revision++
	c.revision = l.revision
	l.mu.Unlock()
	for _, source := range r.Sources {
		if err := l.discard(source.Segment); err != nil {
			return err
		}
	}
	return nil
}

// abandon ends the current pass, finished or not, and frees its memory.
func (c *cleaner) abandon() {
	if c.pass == nil {
		return
	}
	_ = c.dir.failed(c.pass.Abandon())
	c.log.mu.Lock()
	c.log.cleaning = false
	c.log.mu.Unlock()
	c.log, c.pass = nil, nil
}

// cleaningFailed reports an error and has the log tried again later. An error
// from a log that has changed meanwhile means nothing.
func (l *Log) cleaningFailed(err error, revision int, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.revision != revision || kafka.CodeOf(err) == kafka.OperationNotAttempted {
		return
	}
	l.store.cleaner.counters.failures.Add(1)
	l.cleanerRetry = min(max(2*l.cleanerRetry, l.store.tuning().cleanerBackoff()), longestCleanerRetry)
	l.cleanerRetryAt = now.Add(l.cleanerRetry)
	l.logger().Error("Compaction failed, and will be tried again", zap.Duration("in", l.cleanerRetry), zap.Error(l.failed(err)))
}
