package logstore

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"

	"klamm/internal/logfile"
	"klamm/internal/properties"
	"klamm/internal/vfs"
	"klamm/kafka"
)

// Identity says whose data a log directory holds.
type Identity struct {
	ClusterID string         // Empty if unknown.
	BrokerID  kafka.BrokerID // NoBroker if unknown.
}

// Dirs is a broker's log directories, locked but not yet loaded. The step exists
// because the broker must see whose disks it has before it registers.
type Dirs struct {
	fs       vfs.FS
	dirs     []*lockedDir
	identity logfile.Identity
}

type lockedDir struct {
	path     string
	lock     io.Closer
	identity logfile.Identity
	meta     map[string]string // The content of meta.properties, if there is one.
	failure  error             // Why the directory starts offline.
}

// Lock creates the directories if need be, and locks them against Kafka and
// Klamm. One that cannot be read starts offline, unless all are like that.
func Lock(paths []string) (*Dirs, error) { return LockOn(vfs.OS{}, paths) }

// LockOn is Lock on another file system. It is for Klamm's own tests and its
// simulation, whose disks can tear a write or lose power.
func LockOn(fsys vfs.FS, paths []string) (*Dirs, error) {
	d := &Dirs{fs: fsys, identity: logfile.Identity{BrokerID: kafka.NoBroker}}
	var failures []error
	for _, path := range paths {
		dir, err := d.lock(path)
		if err != nil {
			return nil, errors.Join(err, d.Unlock())
		}
		if dir.failure != nil {
			failures = append(failures, dir.failure)
		}
	}
	if len(failures) == len(paths) {
		return nil, errors.Join(noUsableDirectory(failures), d.Unlock())
	}
	return d, nil
}

func noUsableDirectory(failures []error) error {
	return errors.Join(append(failures, errors.New("no log directory can be used; check log.dirs, the disks and their permissions"))...)
}

func (d *Dirs) lock(path string) (*lockedDir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(d.dirs, func(other *lockedDir) bool { return other.path == path }) {
		return nil, fmt.Errorf("log.dirs names %s twice", path)
	}
	dir := &lockedDir{path: path}
	d.dirs = append(d.dirs, dir)
	if dir.failure = d.fs.MkdirAll(path); dir.failure == nil {
		dir.lock, dir.failure = d.fs.Lock(filepath.Join(path, logfile.Lock))
	}
	if errors.Is(dir.failure, vfs.ErrLocked) {
		return nil, fmt.Errorf("log directory %s is in use by another broker; stop that one, or give this one its own log.dirs", path)
	}
	if dir.failure != nil {
		return dir, nil
	}
	return dir, d.readMeta(dir)
}

// readMeta notes whose a directory is, which must agree with the others.
func (d *Dirs) readMeta(dir *lockedDir) error {
	dir.identity = logfile.Identity{BrokerID: kafka.NoBroker}
	path := filepath.Join(dir.path, logfile.Meta)
	text, err := vfs.ReadFile(d.fs, path)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			dir.failure = err
		}
		return nil
	}
	if dir.meta, dir.identity, err = logfile.DecodeMeta(text); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := d.identity.Merge(dir.identity); err != nil {
		return fmt.Errorf("the log directories belong to different brokers: %s %w; correct log.dirs", path, err)
	}
	return nil
}

// writeMeta marks the directory as the broker's, and keeps what else it says.
func (dir *lockedDir) writeMeta(fsys vfs.FS, identity logfile.Identity) error {
	if dir.meta != nil && dir.identity == identity {
		return nil
	}
	if dir.meta == nil {
		dir.meta = map[string]string{}
	}
	dir.meta["version"], dir.meta["broker.id"] = "0", strconv.Itoa(int(identity.BrokerID))
	dir.meta["cluster.id"] = identity.ClusterID
	if err := vfs.ReplaceDurably(fsys, filepath.Join(dir.path, logfile.Meta), properties.Format(dir.meta)); err != nil {
		return err
	}
	// The directory itself may be new. Its parent need not be ours to read.
	if err := fsys.SyncDir(filepath.Dir(dir.path)); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// Identity returns the ids that the directories hold. New ones hold none.
func (d *Dirs) Identity() Identity { return Identity(d.identity) }

// Unlock gives the directories up, for a broker that will not call Open.
func (d *Dirs) Unlock() error {
	var errs []error
	for _, dir := range d.dirs {
		if dir.lock != nil {
			errs = append(errs, dir.lock.Close())
			dir.lock = nil
		}
	}
	return errors.Join(errs...)
}
