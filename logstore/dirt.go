package logstore

import (
	"time"

	"klamm/config"
	"klamm/kafka"
	"klamm/logstore/internal/compact"
	"klamm/logstore/internal/segment"
)

// dirt is how much a log would gain from compaction.
type dirt struct {
	log      *Log
	revision int
	job      compact.Job
	ratio    float64
	due      bool
}

func (l *Log) measureDirt(now time.Time) (dirt, error) {
	settings := l.Settings()
	l.mu.Lock()
	found := dirt{log: l, revision: l.revision, job: compact.Job{
		Folder: l.folder, Settings: settings, Now: kafka.TimestampOf(now), DirtyFrom: max(l.cleanedTo, l.segments[0].Base),
	}}
	// Only sealed segments qualify, which are flushed and hold no undecided transaction.
	first, limit := l.segmentAt(found.job.DirtyFrom), l.segmentAt(min(l.lastStable(), l.recoveryPoint))
	if first >= limit || l.writable() != nil || l.move != nil {
		l.mu.Unlock()
		return found, nil
	}
	views := viewsOf(l.segments[:limit+1])
	l.mu.Unlock()

	var size, dirty int64
	for i, view := range views[:limit] {
		if i >= first {
			young, overdue, err := compactionLag(view, settings, found.job.Now)
			if err != nil {
				return found, err
			}
			if young {
				break
			}
			dirty, found.due = dirty+view.Size, found.due || overdue
		}
		size += view.Size
		found.job.Segments, found.job.End = views[:i+1], views[i+1].Base
	}
	found.ratio = float64(dirty) / float64(max(size, 1))
	found.due = dirty > 0 && (found.due || found.ratio > settings.MinCleanableDirtyRatio)
	return found, nil
}

// compactionLag says whether a dirty segment is within min.compaction.lag.ms, and
// whether it is past max.compaction.lag.ms.
func compactionLag(view segment.View, settings *config.Topic, now kafka.Timestamp) (young, overdue bool, err error) {
	if settings.MinCompactionLag > 0 {
		date, err := view.Date()
		if err != nil || !olderThan(settings.MinCompactionLag, date-1, now) {
			return true, false, err
		}
	}
	if settings.MaxCompactionLag == config.Forever {
		return false, false, nil
	}
	first, err := view.FirstTimestamp()
	if err == nil && first < 0 {
		first, err = view.Date()
	}
	return false, olderThan(settings.MaxCompactionLag, first, now), err
}
