package logstore

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"klamm/internal/logfile"
	"klamm/internal/wakeup"
	"klamm/kafka"
)

// mover copies logs between directories, one at a time.
type mover struct {
	wake     chan struct{}
	throttle throttle

	mu        sync.Mutex // No other lock is taken under it.
	queue     []*Log
	preferred map[kafka.TopicPartition]*directory // For logs that do not exist yet.
}

// mostPreferences bounds the directories remembered for logs that may never come.
const mostPreferences = 100_000

// Move starts to copy a log to another of the broker's directories, and the Log
// switches over by itself once the copy has caught up. Naming its own directory
// cancels a move. If there is no such log, Move gives ReplicaNotAvailable and
// remembers the directory for Create.
func (s *Store) Move(tp kafka.TopicPartition, path string) error {
	if err := kafka.CheckTopicName(tp.Topic); err != nil {
		return err
	}
	if name := logfile.FolderName(tp, logfile.Future, [16]byte{}); !strings.HasPrefix(name, tp.String()+".") {
		return kafka.Errorf(kafka.InvalidTopic, "the name of %v is too long for the folder of a move", tp)
	}
	i := slices.IndexFunc(s.dirs, func(d *directory) bool { return d.path == filepath.Clean(path) })
	if i < 0 {
		return kafka.Errorf(kafka.LogDirNotFound, "%q is not the absolute path of one of log.dirs", path)
	}
	target := s.dirs[i]
	if err := target.err(); err != nil {
		return err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	l, err := s.Log(tp)
	if err != nil {
		return err
	}
	if l == nil {
		s.mover.prefer(tp, target)
		return kafka.Errorf(kafka.ReplicaNotAvailable, "this broker has no replica of %v yet", tp)
	}
	l.work.Lock()
	defer l.work.Unlock()
	if l.move != nil && l.move.dir == target {
		return nil
	}
	if err := l.cancelMove(); err != nil || target == l.dir {
		return err
	}
	return l.startMove(target, target.folderPath(tp, logfile.Future))
}

func (m *mover) prefer(tp kafka.TopicPartition, dir *directory) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.preferred == nil || len(m.preferred) >= mostPreferences {
		m.preferred = map[kafka.TopicPartition]*directory{}
	}
	m.preferred[tp] = dir
}

func (m *mover) takePreference(tp kafka.TopicPartition) *directory {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer delete(m.preferred, tp)
	return m.preferred[tp]
}

// startMove needs work.
func (l *Log) startMove(target *directory, path string) error {
	if err := l.locked(l.writable); err != nil {
		return err
	}
	if err := target.disk.MkdirAll(path); err != nil {
		return target.failed(err)
	}
	l.setMove(&move{dir: target, folder: target.disk.Folder(path), stage: logfile.Cleaned})
	l.logger().Info("Moving the log", zap.String("from", l.dir.path), zap.String("to", target.path))
	return nil
}

func (l *Log) setMove(m *move) {
	l.mu.Lock()
	l.move = m
	l.mu.Unlock()

	mover := &l.store.mover
	mover.mu.Lock()
	defer mover.mu.Unlock()
	if m == nil {
		mover.queue = slices.DeleteFunc(mover.queue, func(other *Log) bool { return other == l })
		return
	}
	mover.queue = append(mover.queue, l)
	wakeup.Signal(mover.wake)
}

// cancelMove drops the copy, if there is one. It needs work.
func (l *Log) cancelMove() error {
	m := l.move
	if m == nil {
		return nil
	}
	l.setMove(nil)
	for _, c := range m.copies {
		c.Target.Retire()
	}
	if m.dir.err() != nil {
		return nil
	}
	// A copy that outlived its log would be taken for a finished one.
	err := m.dir.doom(l.partition, m.folder, 0)
	if err == nil {
		err = m.dir.disk.SyncDir(m.dir.path)
	} else { // A disk with no room for a new name can still remove the old.
		m.dir.removeLater(m.folder.Path(""), 0)
	}
	return m.dir.failed(err)
}

// moveLogs is the mover's step.
func (s *Store) moveLogs(now time.Time) time.Time {
	m, rate := &s.mover, s.tuning().moveRate()
	if now.Before(m.throttle.resume) {
		return m.throttle.resume
	}
	m.mu.Lock()
	queue := slices.Clone(m.queue)
	m.mu.Unlock()
	if len(queue) == 0 {
		return now.Add(idleWait)
	}
	for _, l := range queue {
		if bytes, err := l.advanceMove(stepBytes(rate)); err == nil {
			return m.throttle.spend(now, bytes, rate)
		}
	}
	return now.Add(fullCheckInterval)
}

func (l *Log) advanceMove(budget int) (bytes int, err error) {
	l.work.Lock()
	defer l.work.Unlock()
	m := l.move
	if m == nil {
		return 0, nil
	}
	if err = m.dir.admitsWrites(); err == nil {
		bytes, err = l.copyStep(m, budget)
	}
	// Want of space passes. The copy of a log whose own disk failed is kept, since
	// it may be the best that is left.
	if err = l.report(err); err != nil && l.move != nil && (m.dir.err() != nil || l.dir.err() != nil) {
		l.logger().Error("Giving up the move", zap.String("to", m.dir.path), zap.Error(err))
		l.setMove(nil)
		for _, c := range m.copies {
			c.Target.Retire()
		}
	}
	return bytes, err
}

// future is the folder of a move, found at start.
type future struct {
	partition kafka.TopicPartition
	dir       *directory
	path      string
}

// promote finishes the moves that a crash caught between their two renames: the
// log's old folder is doomed, and the new one has not yet taken its name.
func (s *Store) promote(found *folders) {
	found.futures = slices.DeleteFunc(found.futures, func(f future) bool {
		exists := slices.ContainsFunc(found.logs, func(l *Log) bool { return l.partition == f.partition })
		if exists || !found.doomed[f.partition] || len(s.online()) < len(s.dirs) {
			return false
		}
		path := filepath.Join(f.dir.path, f.partition.String())
		err := f.dir.disk.Rename(f.path, path)
		if err == nil {
			err = f.dir.disk.SyncDir(f.dir.path)
		}
		if err != nil {
			_ = f.dir.takeOffline(err)
		} else {
			found.logs = append(found.logs, f.dir.newLog(f.partition, path))
		}
		return true
	})
}

// resume takes up the moves that were under way. Each starts its copy afresh,
// since nothing says how much of the old one was synced.
func (s *Store) resume(futures []future) {
	for _, f := range futures {
		l := s.logs[f.partition]
		switch {
		case f.dir.err() != nil:
		case l == nil || l.blocked():
			s.logger.Warn("Keeping the unfinished copy of a log that is missing or damaged", zap.String("folder", f.path))
		case l.dir == f.dir || l.move != nil:
			f.dir.removeLater(f.path, 0)
		case f.dir.failed(f.dir.disk.Remove(f.path)) == nil:
			_ = l.startMove(f.dir, f.path)
		}
	}
}
