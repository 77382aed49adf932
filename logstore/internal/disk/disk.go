// Package disk bounds what logs ask of the system: how many files are open, and
// how many calls wait on one disk.
//
// A File is opened on first use and may be closed whenever nobody uses it. A
// pinned File stays open, so its bytes stay readable after it is deleted.
package disk

import (
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"

	"klamm/internal/vfs"
)

// A call on a hung disk pins a thread, and Go aborts at 10,000. So calls pass a
// gate. A disk has several, so that its partitions do not all share one.
const (
	gateCount    = 16
	callsPerGate = 16
)

// gate holds the passes that are free.
type gate chan *pass

func newGate(passes []pass) gate {
	g := make(gate, callsPerGate)
	for i := range callsPerGate {
		g <- &passes[i]
	}
	return g
}

// ErrFailed is the answer to a call on a disk that has failed.
var ErrFailed = errors.New("the disk has failed")

// Disk is the storage behind one log directory.
type Disk struct {
	vfs.FS

	pool     *Pool
	gates    [gateCount]gate
	sideGate gate
	passes   [(gateCount + 1) * callsPerGate]pass
	folders  atomic.Uint32
	failed   chan struct{}
	fail     sync.Once
}

// New returns a disk whose open files count against pool.
func New(fsys vfs.FS, pool *Pool) *Disk {
	d := &Disk{FS: fsys, pool: pool, failed: make(chan struct{})}
	for i := range d.gates {
		d.gates[i] = newGate(d.passes[i*callsPerGate:])
	}
	d.sideGate = newGate(d.passes[gateCount*callsPerGate:])
	return d
}

// Fail turns away the calls that wait at the gates.
func (d *Disk) Fail() { d.fail.Do(func() { close(d.failed) }) }

// Folder is a partition's directory.
type Folder struct {
	*Disk

	gate gate
	mu   sync.RWMutex // Keeps a file from being opened during a rename.
	path string
}

// Folder returns the folder at path, without touching the disk.
func (d *Disk) Folder(path string) *Folder {
	return &Folder{Disk: d, path: path, gate: d.gates[d.folders.Add(1)%gateCount]}
}

// Path returns the path of a file in the folder, or of the folder for "".
func (f *Folder) Path(name string) string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return filepath.Join(f.path, name)
}

// MoveTo renames the folder.
func (f *Folder) MoveTo(path string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.Rename(f.path, path); err != nil {
		return err
	}
	f.path = path
	return nil
}

// Sync makes the names in the folder durable.
func (f *Folder) Sync() error { return f.SyncDir(f.Path("")) }

func (f *Folder) open(name string, mode vfs.Mode) (vfs.File, error) {
	held, err := f.enter(access)
	if err != nil {
		return nil, err
	}
	defer f.leave(held, access)
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.FS.Open(filepath.Join(f.path, name), mode)
}

func (f *Folder) enter(kind callKind) (held *pass, err error) {
	select {
	case held = <-f.gate:
	default:
		select {
		case held = <-f.gate:
		case <-f.failed:
			return nil, ErrFailed
		}
	}
	held.begin(kind)
	return held, nil
}

func (f *Folder) leave(held *pass, kind callKind) {
	held.end(kind)
	f.gate <- held
}
