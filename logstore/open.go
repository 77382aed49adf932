package logstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"klamm/config"
	"klamm/internal/logfile"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/logstore/internal/disk"
)

// progressInterval is how long a recovery runs before it starts to save its
// progress, and how often it then does. A broker that is killed for starting
// slowly thus gets further each time.
const progressInterval = 10 * time.Second

// Open loads every log, and recovers what a crash left unflushed. Whether or not
// it succeeds, the Dirs are used up.
func (d *Dirs) Open(ctx context.Context, options Options) (*Store, error) {
	identity := logfile.Identity(options.Identity)
	if err := d.identity.AgreesWith(identity); err != nil {
		return nil, errors.Join(fmt.Errorf("the log directories are another broker's: %s %w", logfile.Meta, err), d.Unlock())
	}
	s := newStore(options)
	s.locks = d
	for _, locked := range d.dirs {
		dir := &directory{
			store: s, path: locked.path, disk: disk.New(d.fs, s.pool),
			logs: map[kafka.TopicPartition]*Log{}, chores: chores{wake: make(chan struct{}, 1)},
		}
		s.dirs = append(s.dirs, dir)
		err := locked.failure
		if err == nil {
			err = locked.writeMeta(d.fs, identity)
		}
		if err != nil {
			_ = dir.takeOffline(err)
		}
	}
	if err := s.load(ctx); err != nil {
		return nil, errors.Join(err, s.release())
	}
	return s, nil
}

func newStore(options Options) *Store {
	s := &Store{
		options: options, logger: cmp.Or(options.Logger, zap.NewNop()), now: options.Now,
		pool: disk.NewPool(cmp.Or(options.maxOpenFiles, vfs.OpenFileLimit()/2)),
		logs: map[kafka.TopicPartition]*Log{}, news: news{wake: make(chan struct{}, 1)},
		cleaner: cleaner{wake: make(chan struct{}, 1)}, mover: mover{wake: make(chan struct{}, 1)},
	}
	if s.now == nil {
		s.now = time.Now
	}
	if options.Config == nil {
		options.Config, _, _ = config.FromMap(nil) // The defaults are valid.
	}
	s.config.Store(options.Config)
	return s
}

func (s *Store) load(ctx context.Context) error {
	found := &folders{doomed: map[kafka.TopicPartition]bool{}}
	for _, dir := range s.online() {
		if err := dir.findFolders(found); err != nil {
			_ = dir.takeOffline(err)
		}
	}
	s.promote(found)
	logs := found.logs
	for _, l := range logs {
		if other := s.logs[l.partition]; other != nil {
			return fmt.Errorf("%v is in both %s and %s; remove the copy that is out of date", l.partition, other.dir.path, l.dir.path)
		}
		s.logs[l.partition] = l
	}
	for _, dir := range s.online() {
		if err := dir.examine(found); err != nil {
			_ = dir.takeOffline(err)
		}
	}
	if s.recoverAll(ctx, logs); ctx.Err() != nil {
		return ctx.Err()
	}
	var failures []error
	for _, dir := range s.dirs {
		if err := dir.finishLoading(); err != nil {
			failures = append(failures, dir.takeOffline(err))
		}
	}
	if len(failures) == len(s.dirs) {
		return noUsableDirectory(failures)
	}
	// What a directory held when it failed to load is unknown, as if it could not
	// be read at all.
	for _, l := range logs {
		if l.dir.err() != nil {
			delete(s.logs, l.partition)
			l.close()
			l.dir.remove(l)
		}
	}
	s.resume(found.futures)
	return nil
}

// folders is what the log directories hold.
type folders struct {
	logs    []*Log // Not yet loaded.
	futures []future
	doomed  map[kafka.TopicPartition]bool
}

func (d *directory) findFolders(found *folders) error {
	entries, err := d.disk.List(d.path)
	if err != nil {
		return err
	}
	if err := d.readCheckpoints(); err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(d.path, entry.Name)
		tp, role, ok := logfile.ParseFolder(entry.Name)
		switch {
		case !entry.IsDir:
			d.stoppedCleanly = d.stoppedCleanly || entry.Name == logfile.CleanShutdown
		case !ok || role == logfile.Stray:
			d.store.logger.Warn("Ignoring a folder that is no partition's log", zap.String("folder", path))
		case role == logfile.Doomed:
			found.doomed[tp] = true
			d.removeLater(path, 0)
		case role == logfile.Future:
			found.futures = append(found.futures, future{tp, d, path})
		default:
			found.logs = append(found.logs, d.newLog(tp, path))
		}
	}
	return nil
}

func (d *directory) newLog(tp kafka.TopicPartition, path string) *Log {
	l := &Log{store: d.store, partition: tp, dir: d, folder: d.disk.Folder(path)}
	l.settings.Store(d.store.options.Settings(tp.Topic))
	return l
}

func (s *Store) recoverAll(ctx context.Context, logs []*Log) {
	began := s.now()
	var replayed, reports atomic.Int64
	// An error shows in ctx, or in the state of the log's directory.
	_ = s.forEach(logs, 2*runtime.GOMAXPROCS(0)*len(s.dirs), func(l *Log) error {
		if err := cmp.Or(ctx.Err(), l.dir.err()); err != nil {
			return err
		}
		n, err := l.load(ctx, l.dir.marksOf(l.partition))
		if err != nil && ctx.Err() == nil {
			return l.dir.takeOffline(fmt.Errorf("loading %v: %w", l.partition, err))
		} else if err != nil {
			return err
		}
		l.dir.add(l)
		replayed.Add(n)
		intervals := int64(s.now().Sub(began) / progressInterval)
		if intervals > 0 && n > 0 && l.lockAndFlush(wholeLog) == nil && reports.Swap(intervals) != intervals {
			s.logger.Info("Recovering logs", zap.Int64("bytesRead", replayed.Load()))
			for _, dir := range s.online() {
				_ = dir.failed(dir.save(recoveryPoints))
			}
		}
		return nil
	})
	s.logger.Info("Loaded the logs", zap.Int("logs", len(logs)),
		zap.Int64("bytesRecovered", replayed.Load()), zap.Duration("took", s.now().Sub(began)))
}

// finishLoading readies the directory for appends: no checkpoint may then be
// ahead of its log, and nothing may claim a clean stop.
func (d *directory) finishLoading() error {
	if err := d.err(); err != nil {
		return err
	}
	if err := d.checkEnds(); err != nil {
		return err
	}
	d.checkpoints.loading = false
	if err := d.save(recoveryPoints); err != nil && !vfs.OutOfSpace(err) {
		return err
	}
	for _, l := range d.allLogs() {
		if l.blocked() {
			continue
		}
		if err := d.saveIfAbove(l.partition, l.end, allCheckpoints...); err != nil {
			return err
		}
	}
	d.measure()
	// The sync also covers what a killed broker renamed here and did not sync.
	if err := d.disk.Remove(filepath.Join(d.path, logfile.CleanShutdown)); err != nil {
		return err
	}
	return d.disk.SyncDir(d.path)
}

// forEach calls do for every log, so many at a time unless Options says otherwise,
// and returns the first error.
func (s *Store) forEach(logs []*Log, parallelism int, do func(*Log) error) (err error) {
	if parallelism = cmp.Or(s.options.Parallelism, parallelism); parallelism == 1 {
		for _, l := range logs {
			err = cmp.Or(err, do(l))
		}
		return err
	}
	var group errgroup.Group
	group.SetLimit(parallelism)
	for _, l := range logs {
		group.Go(func() error { return do(l) })
	}
	return group.Wait()
}
