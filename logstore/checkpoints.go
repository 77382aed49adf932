package logstore

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"sync"

	"go.uber.org/zap"

	"klamm/internal/logfile"
	"klamm/internal/vfs"
	"klamm/kafka"
)

// checkpoint is one of the files in which a log directory keeps an offset for
// each of its logs. It is an index into logfile.Checkpoints.
type checkpoint int

const (
	recoveryPoints checkpoint = iota
	startOffsets
	highWatermarks
	cleanerProgress
)

var allCheckpoints = []checkpoint{recoveryPoints, startOffsets, highWatermarks, cleanerProgress}

// entry returns what a checkpoint should say about a log, if anything.
func (c checkpoint) entry(l *Log) (kafka.Offset, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch c {
	case recoveryPoints:
		return l.recoveryPoint, true
	case startOffsets:
		return l.start, l.start > l.segments[0].Base || l.mayResurface
	case highWatermarks:
		return l.highWatermark, true
	default:
		return l.cleanedTo, l.cleanedTo > 0
	}
}

// checkpoints is what a directory's checkpoint files hold.
type checkpoints struct {
	// mu is held while they are written. It is taken after a log's work, and
	// before a log's mu.
	mu    sync.Mutex
	saved [len(logfile.Checkpoints)]logfile.Offsets // Nil for a missing file.
	// unsynced marks a file that was replaced, but whose directory could not then be
	// synced. A crash may leave the old or the new, so it must be written again.
	unsynced [len(logfile.Checkpoints)]bool
	// loading keeps the entries of logs that are not yet loaded.
	loading bool
}

// logMarks is what the checkpoints say about one log.
type logMarks struct {
	recoveryPoint, start, highWatermark, cleanedTo kafka.Offset
	checkpointed                                   bool // There is a file of recovery points.
}

func (d *directory) readCheckpoints() error {
	d.checkpoints.loading = true
	for _, c := range allCheckpoints {
		path := filepath.Join(d.path, logfile.Checkpoints[c])
		text, err := vfs.ReadFile(d.disk, path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		offsets, err := logfile.DecodeOffsets(text)
		switch {
		case err == nil:
			d.checkpoints.saved[c] = offsets
		case logfile.Dispensable(logfile.Checkpoints[c]):
			d.store.logger.Warn("Ignoring a malformed checkpoint", zap.String("file", path), zap.Error(err))
		default:
			return fmt.Errorf("%s is malformed: %w; repair it, or remove it to start without it", path, err)
		}
	}
	return nil
}

func (d *directory) marksOf(tp kafka.TopicPartition) logMarks {
	d.checkpoints.mu.Lock()
	defer d.checkpoints.mu.Unlock()
	saved := &d.checkpoints.saved
	return logMarks{
		recoveryPoint: saved[recoveryPoints].RecoveryPoint(tp, d.stoppedCleanly),
		start:         max(0, saved[startOffsets][tp]), highWatermark: saved[highWatermarks][tp],
		cleanedTo: saved[cleanerProgress][tp], checkpointed: saved[recoveryPoints] != nil,
	}
}

// save writes those of the checkpoints that have changed.
func (d *directory) save(which ...checkpoint) error {
	d.checkpoints.mu.Lock()
	defer d.checkpoints.mu.Unlock()
	return d.saveLocked(which)
}

// saveIf saves a checkpoint if what it says about a partition will not do.
func (d *directory) saveIf(c checkpoint, tp kafka.TopicPartition, wrong func(saved kafka.Offset) bool) error {
	d.checkpoints.mu.Lock()
	defer d.checkpoints.mu.Unlock()
	if !d.checkpoints.unsynced[c] && !wrong(d.checkpoints.saved[c][tp]) {
		return nil
	}
	return d.saveLocked([]checkpoint{c})
}

// saveIfAbove saves those of the checkpoints that have a partition above an offset.
func (d *directory) saveIfAbove(tp kafka.TopicPartition, offset kafka.Offset, which ...checkpoint) error {
	for _, c := range which {
		if err := d.saveIf(c, tp, func(saved kafka.Offset) bool { return saved > offset }); err != nil {
			return err
		}
	}
	return nil
}

func (d *directory) saveLocked(which []checkpoint) error {
	if err := d.err(); err != nil {
		return err
	}
	logs := d.allLogs()
	for _, c := range which {
		saved := d.checkpoints.saved[c]
		if saved != nil && !d.checkpoints.unsynced[c] && c.matches(saved, logs) {
			continue
		}
		offsets := make(logfile.Offsets, len(logs))
		if d.checkpoints.loading {
			maps.Copy(offsets, saved)
		}
		for _, l := range logs {
			delete(offsets, l.partition)
			if offset, listed := c.entry(l); listed {
				offsets[l.partition] = offset
			}
		}
		if err := vfs.Replace(d.disk, filepath.Join(d.path, logfile.Checkpoints[c]), offsets.Encode()); err != nil {
			return err
		}
		err := d.disk.SyncDir(d.path)
		if d.checkpoints.saved[c], d.checkpoints.unsynced[c] = offsets, err != nil; err != nil {
			return err
		}
	}
	return nil
}

func (c checkpoint) matches(saved logfile.Offsets, logs []*Log) bool {
	count := 0
	for _, l := range logs {
		if offset, listed := c.entry(l); listed {
			if was, known := saved[l.partition]; !known || was != offset {
				return false
			}
			count++
		}
	}
	return count == len(saved)
}
