package logstore

import (
	"errors"
	"slices"

	"go.uber.org/zap"

	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/logstore/internal/producer"
	"klamm/logstore/internal/segment"
)

func (l *Log) snapshotPath(offset kafka.Offset) string {
	return l.folder.Path(logfile.Name{Offset: offset, Kind: logfile.Snapshot}.String())
}

// writeSnapshot saves the producers as they are at the end of the log.
func (l *Log) writeSnapshot(end kafka.Offset) error {
	if end == 0 || slices.Contains(l.snapshots, end) {
		return nil
	}
	path := l.snapshotPath(end)
	if err := vfs.WriteFile(l.folder, path, logfile.EncodeSnapshot(l.producers.Snapshot())); err != nil {
		return errors.Join(err, l.folder.Remove(path))
	}
	l.snapshots = append(l.snapshots, end)
	return nil
}

// dropSnapshots removes the snapshots that are not wanted, latest first.
func (l *Log) dropSnapshots(unwanted func(kafka.Offset) bool) error {
	for i, offset := range slices.Backward(l.snapshots) {
		if unwanted(offset) {
			if err := l.folder.Remove(l.snapshotPath(offset)); err != nil {
				return err
			}
			l.snapshots = slices.Delete(l.snapshots, i, i+1)
		}
	}
	return nil
}

// dropSnapshotsAbove prepares for other batches to follow an offset.
func (l *Log) dropSnapshotsAbove(end kafka.Offset) error {
	l.syncedSnapshot = min(l.syncedSnapshot, end-1)
	return l.dropSnapshots(func(offset kafka.Offset) bool { return offset > end })
}

// pruneSnapshots keeps the latest synced snapshot, for recovery, and the one at
// the start of each segment, for truncation.
func (l *Log) pruneSnapshots() error {
	return l.dropSnapshots(func(offset kafka.Offset) bool {
		return offset < l.syncedSnapshot && l.segments[l.segmentAt(offset)].Base != offset
	})
}

// producersAt rebuilds the producers as they were at an offset, from the latest
// snapshot before it and the batches between. It also returns the snapshots that
// could not be read.
func (l *Log) producersAt(end, highWatermark kafka.Offset, views []segment.View, snapshots []kafka.Offset) (
	state producer.State, unreadable []kafka.Offset, err error,
) {
	from := views[0].Base
	for _, offset := range slices.Backward(snapshots) {
		if offset > end || offset < from {
			continue
		}
		content, err := vfs.ReadFile(l.folder, l.snapshotPath(offset))
		if err != nil {
			return state, nil, err
		}
		producers, err := logfile.DecodeSnapshot(content)
		if err == nil {
			state, from = producer.Restore(producers, offset), offset
			break
		}
		l.logger().Warn("Passing over a producer snapshot", zap.String("file", l.snapshotPath(offset)), zap.Error(err))
		unreadable = append(unreadable, offset)
	}
	err = walkHeaders(views, from, end, func(s *record.Scanner) {
		var marker record.Batch
		if s.Has(record.Control) {
			if marker = s.Batch(); marker == nil {
				return
			}
		}
		state.Apply(&s.Header, marker)
		state.Settle(highWatermark)
	})
	return state, unreadable, err
}

// walkHeaders visits the batches that end in [from, to).
func walkHeaders(views []segment.View, from, to kafka.Offset, visit func(*record.Scanner)) error {
	for i, view := range views {
		if from >= to || view.Base >= to {
			break
		}
		if i+1 < len(views) && views[i+1].Base <= from {
			continue
		}
		start, _, err := view.Seek(from)
		if err == nil {
			_, err = view.Walk(start, record.Skim, func(s *record.Scanner) bool {
				if s.Last < to {
					visit(s)
				}
				return s.Last+1 < to
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
