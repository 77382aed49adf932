package logstore

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"klamm/config"
	"klamm/kafka"
	"klamm/logstore/internal/segment"
)

// applyRetention deletes the oldest segments, as far as they have expired.
func (l *Log) applyRetention(now time.Time) error {
	l.work.Lock()
	defer l.work.Unlock()
	l.mu.Lock()
	err, views := l.writable(), viewsOf(l.segments)
	rules := retention{
		settings: l.Settings(), now: kafka.TimestampOf(now), size: l.size(), tiered: l.tiered(),
		start: l.start, highWatermark: l.highWatermark, end: l.end,
	}
	if l.remote != nil {
		rules.confirmed = l.remote.Confirmed
	}
	waits := l.cleaning && !l.dir.full.Load()
	l.mu.Unlock()
	if err != nil || waits {
		return err
	}
	if err := l.rollForUpload(views[len(views)-1], now); err != nil {
		return err
	}
	count, err := rules.expired(views)
	if count == 0 || err != nil {
		return l.report(err)
	}

	err = l.locked(func() error {
		if count == len(views) && l.end != rules.end {
			count-- // The active segment has had an append since it was judged.
		} else if count == len(views) {
			return l.roll(l.end, now) // An empty segment keeps the log's end.
		}
		return nil
	})
	if err != nil || count == 0 {
		return err
	}
	// Producers outlive their batches, so the snapshot after these must be safe.
	if err := l.flush(rolledSegments); err != nil && !l.dir.full.Load() {
		return err
	} else if err != nil && rules.tiered {
		// Its epochs outlive them too. With a stale checkpoint the log would seem, after
		// a restart, to differ from what is stored elsewhere, and would be replaced.
		l.mu.Lock()
		count = min(count, l.segmentAt(l.recoveryPoint))
		l.mu.Unlock()
		if count == 0 {
			return err
		}
	}
	return l.deleteOldest(count)
}

// deleteOldest removes segments from the front of the log. It needs work.
func (l *Log) deleteOldest(count int) error {
	l.mu.Lock()
	expired, base := l.segments[:count], l.segments[count].Base
	l.segments, l.mayResurface = slices.Clone(l.segments[count:]), true
	l.revision++
	l.advanceStart(base)
	if l.damage != nil && l.damage.Offset < base {
		l.damage = nil
	}
	l.mu.Unlock()

	l.logger().Info("Deleting expired segments", zap.Int("segments", count), zap.Int64("below", int64(base)))
	for _, s := range expired {
		if err := l.discard(s); err != nil {
			return l.dir.takeOffline(err)
		}
	}
	if err := l.folder.Sync(); err != nil {
		return l.report(err)
	}
	// Only now, since recovery of a segment starts from the snapshot before it.
	return l.locked(func() error {
		l.mayResurface = false
		return l.dropSnapshots(func(offset kafka.Offset) bool { return offset < base })
	})
}

// retention decides which segments of a log have expired.
type retention struct {
	settings                  *config.Topic
	now                       kafka.Timestamp
	start, highWatermark, end kafka.Offset
	size                      int64
	// While a log is tiered its owner applies the topic's retention, by moving
	// the start. Here go only segments that are confirmed to be elsewhere.
	tiered    bool
	confirmed kafka.Offset
}

// expired counts the segments at the front that may go. Only whole segments do,
// and none that a follower may still need.
func (r retention) expired(views []segment.View) (int, error) {
	for i, view := range views {
		next, active := r.end, i == len(views)-1
		if !active {
			next = views[i+1].Base
		}
		if next > r.highWatermark || active && view.Size == 0 {
			return i, nil
		}
		if gone, err := r.expires(view, next); !gone {
			return i, err
		}
		r.size -= view.Size
	}
	return len(views), nil
}

func (r retention) expires(view segment.View, next kafka.Offset) (bool, error) {
	age, bytes, tiering := r.settings.Retention, r.settings.RetentionBytes, &r.settings.Tiering
	if r.tiered {
		age, bytes = tiering.LocalRetention, tiering.LocalRetentionBytes
	}
	switch {
	case next <= r.start:
		return true, nil
	case !r.settings.Delete, r.tiered && (next > r.confirmed || !tiering.Enabled || tiering.Restore):
		return false, nil
	case bytes >= 0 && r.size-view.Size >= bytes:
		return true, nil
	case age == config.Forever:
		return false, nil
	}
	date, err := view.Date()
	return err == nil && olderThan(age, date, r.now), err
}

// rollForUpload closes an active segment that has outlived the local retention,
// since only a closed one is copied elsewhere. It needs work.
func (l *Log) rollForUpload(active segment.View, now time.Time) error {
	tiering := &l.Settings().Tiering
	if !tiering.Uploads() || active.Size == 0 {
		return nil
	}
	date, err := active.Date()
	if err != nil || !olderThan(tiering.LocalRetention, date, kafka.TimestampOf(now)) {
		return l.report(err)
	}
	return l.locked(func() error {
		if l.active() != active.Segment {
			return nil
		}
		return l.roll(l.end, now)
	})
}
