package logstore

import (
	"errors"
	"math"
	"path/filepath"
	"slices"

	"go.uber.org/zap"

	"klamm/internal/logfile"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/logstore/internal/segment"
)

// switchOver makes the copy the log. Holding work keeps the source from being
// synced any further, so the copy first becomes as durable as the source. Appends
// then wait only while the last few of them are copied.
//
// The old folder durably gives up the partition's name before the new one takes
// it. If a crash leaves neither with it, the next start promotes the copy.
func (l *Log) switchOver(m *move) error {
	source, old := l.dir, l.folder
	m.dir.add(l)
	snapshots, err := l.prepareSwitch(m)
	if err == nil {
		err = l.locked(func() error { return l.adoptCopy(m, snapshots) })
	}
	if err != nil {
		m.dir.remove(l)
		return errors.Join(err, m.setStage(logfile.Cleaned))
	}
	l.setMove(nil)
	source.remove(l)

	// If this fails the old folder may get its name back. A start that finds the
	// partition twice stops and says so, which is better than taking the old one.
	_ = source.failed(source.disk.SyncDir(source.path))
	err = m.folder.MoveTo(filepath.Join(m.dir.path, l.partition.String()))
	if err == nil {
		err = m.dir.disk.SyncDir(m.dir.path)
	}
	if err != nil {
		return m.dir.takeOffline(err)
	}
	source.removeLater(old.Path(""), l.Settings().FileDeleteDelay)
	l.logger().Info("Moved the log", zap.String("from", source.path), zap.String("to", m.dir.path))
	return nil
}

// prepareSwitch makes the copy a whole, durable log, and returns its snapshots.
func (l *Log) prepareSwitch(m *move) ([]kafka.Offset, error) {
	l.mu.Lock()
	id, epochs, snapshots := l.id, l.epochs.Encode(), slices.Clone(l.snapshots)
	l.mu.Unlock()

	if err := m.setStage(logfile.Live); err != nil {
		return nil, err
	}
	// An earlier try may have left snapshots that are no longer true.
	files, err := listFolder(m.folder)
	if err == nil {
		err = files.remove(func(n logfile.Name) bool { return n.Kind == logfile.Snapshot })
	}
	if err == nil {
		err = vfs.Replace(m.folder, m.folder.Path(logfile.LeaderEpochs), epochs)
	}
	if err == nil && !id.IsZero() {
		err = vfs.Replace(m.folder, m.folder.Path(logfile.PartitionMetadata), logfile.EncodeTopicID(id))
	}
	if err != nil {
		return nil, m.dir.failed(err)
	}
	if err := l.copySnapshots(m, snapshots, vfs.Replace); err != nil {
		return nil, err
	}
	if err := m.folder.Sync(); err != nil {
		return nil, m.dir.failed(err)
	}
	if err := errors.Join(m.dir.save(allCheckpoints...), m.dir.disk.SyncDir(m.dir.path)); err != nil {
		return nil, m.dir.failed(err)
	}
	_, err = l.catchUp(m, math.MaxInt)
	return snapshots, err
}

func (l *Log) copySnapshots(m *move, offsets []kafka.Offset, write func(vfs.FS, string, []byte) error) error {
	for _, offset := range offsets {
		path := l.snapshotPath(offset)
		content, err := vfs.ReadFile(l.folder, path)
		if err != nil {
			return err
		}
		if err := write(m.folder, m.folder.Path(filepath.Base(path)), content); err != nil {
			return m.dir.failed(err)
		}
	}
	return nil
}

// adoptCopy copies the very last bytes, and has the log use the copy from now on.
func (l *Log) adoptCopy(m *move, copiedSnapshots []kafka.Offset) error {
	if _, err := m.follow(viewsOf(l.segments), math.MaxInt); err != nil {
		return err
	}
	if err := l.copySnapshots(m, l.snapshots[len(copiedSnapshots):], vfs.WriteFile); err != nil {
		return err
	}
	if err := l.folder.MoveTo(l.dir.folderPath(l.partition, logfile.Doomed)); err != nil {
		return err
	}
	l.segments = make([]*segment.Segment, len(m.copies))
	for i, c := range m.copies {
		l.segments[i] = c.Adopt()
		c.Source.Retire()
	}
	l.dir, l.folder = m.dir, m.folder
	l.revision++
	l.folderUnsynced, l.namesUnsynced = false, true
	return nil
}
