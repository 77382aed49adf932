package logstore

import (
	"fmt"
	"path/filepath"
	"slices"

	"go.uber.org/zap"

	"klamm/kafka"
	"klamm/logstore/internal/disk"
	"klamm/logstore/internal/segment"
)

// damage is the earliest place in a log that held a synced batch and no longer does.
type damage struct {
	segment.Damage

	// blocks is set if the damage hides where the log ends, or what its producers
	// wrote. The log then serves what lies before it, and takes no writes.
	blocks bool
	beyond []*segment.Segment // The segments after the one that blocks.
}

// Damaged reports whether the log has found that a synced batch is no longer what
// it was. Unlike the torn tail that a crash leaves, damage is never cut away. The
// store's logger is told where it lies.
func (l *Log) Damaged() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.damage != nil
}

func (l *Log) blocked() bool { return l.damage != nil && l.damage.blocks }

func (l *Log) noteDamage(found *segment.Damage) {
	if l.damage == nil {
		l.damage = new(damage)
	} else if l.damage.Offset <= found.Offset {
		return
	}
	l.damage.Damage = *found
	l.logger().Error("The log is damaged. The bytes are kept, and another replica can replace them",
		zap.String("file", found.File), zap.Int64("position", found.Position),
		zap.Int64("offset", int64(found.Offset)), zap.String("reason", found.Reason))
	l.store.announce(func(options *Options) {
		if options.OnDamage != nil {
			options.OnDamage(l.partition)
		}
	})
}

// SetDamageAside moves the damaged segment and all later ones to a folder inside
// the partition's, so that the log ends before them and a follower can fetch the
// rest again. The replica must have left the ISR, since it gives up committed
// records. It syncs, and does nothing to a log with no known damage.
func (l *Log) SetDamageAside() error {
	l.work.Lock()
	defer l.work.Unlock()
	var base kafka.Offset
	var known *damage
	err := l.locked(func() error {
		if known = l.damage; known != nil {
			base = l.segments[l.segmentAt(known.Offset)].Base
		}
		return nil
	})
	if err != nil || known == nil {
		return err
	}
	if err := l.checkRoomToShorten(); err != nil {
		return err
	}
	plan, err := l.planTruncation(base)
	if err != nil {
		return l.report(err)
	}
	aside := l.folder.Path(fmt.Sprintf("damaged-%d", l.store.now().UnixMilli()))
	if err := l.folder.MkdirAll(aside); err != nil {
		return l.report(err)
	}
	moveAside := func(s *segment.Segment) error {
		s.Retire()
		return s.Each(func(f *disk.File) error {
			if !f.Exists() {
				return nil
			}
			return l.folder.Rename(f.Path(), filepath.Join(aside, filepath.Base(f.Path())))
		})
	}
	l.logger().Warn("Setting damaged segments aside", zap.String("folder", aside))
	return l.shorten(plan, func(s *segment.Segment) error {
		for _, later := range slices.Backward(known.beyond) {
			if err := moveAside(later); err != nil {
				return err
			}
		}
		known.beyond = nil
		return moveAside(s)
	})
}
