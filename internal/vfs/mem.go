package vfs

import (
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Mem is a file system in memory that knows what was synced. Paths are absolute.
type Mem struct {
	// Now dates files, if it is set before the first use.
	Now func() time.Time

	mu       sync.Mutex
	root     *node
	locks    map[*node]bool
	capacity map[string]int64
	hook     func(Op) error
	open     int
	boots    int
}

// Op is a call that is about to be made.
type Op struct {
	Name    string // Such as "write", "sync" or "rename".
	Path    string
	Changes bool // It may change what a crash leaves.
}

// node is a file or a directory: its state at the last sync, the changes since,
// and the state that they add up to.
type node struct {
	data, syncedData []byte
	writes           []write

	names, syncedNames map[string]*node // Nil for a file.
	edits              []edit

	modTime time.Time
}

// write puts bytes at a position, or, with none, sets the size to it.
type write struct {
	position int64
	bytes    []byte
}

// edit removes a name, adds one, or does both at once.
type edit struct {
	removed, added string
	node           *node
}

// NewMem returns an empty file system.
func NewMem() *Mem {
	return &Mem{root: newDir(), locks: map[*node]bool{}, capacity: map[string]int64{}}
}

func newDir() *node { return &node{names: map[string]*node{}, syncedNames: map[string]*node{}} }

// Intercept has hook called before every operation, with no lock held. An error
// from it fails the operation. Nil ends that.
func (m *Mem) Intercept(hook func(Op) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hook = hook
}

// SetCapacity makes a directory a disk of so many bytes.
func (m *Mem) SetCapacity(dir string, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity[dir] = bytes
}

// OpenFiles returns how many files are open.
func (m *Mem) OpenFiles() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.open
}

func (w write) apply(data []byte) []byte {
	end := int(w.position) + len(w.bytes)
	if end > len(data) {
		data = append(data, make([]byte, end-len(data))...)
	}
	if w.bytes == nil {
		return data[:end]
	}
	copy(data[w.position:], w.bytes)
	return data
}

func (e edit) apply(names map[string]*node) {
	if delete(names, e.removed); e.node != nil {
		names[e.added] = e.node
	}
}

func (n *node) edit(e edit) {
	e.apply(n.names)
	n.edits = append(n.edits, e)
}

func (n *node) sync() {
	for _, w := range n.writes {
		n.syncedData = w.apply(n.syncedData)
	}
	for _, e := range n.edits {
		e.apply(n.syncedNames)
	}
	n.writes, n.edits = nil, nil
}

func (n *node) syncTree() {
	n.sync()
	for _, child := range n.names {
		child.syncTree()
	}
}

func (n *node) size() int64 {
	size := int64(len(n.data))
	for _, child := range n.names {
		size += child.size()
	}
	return size
}

// do runs one operation under the lock, unless the hook fails it.
func (m *Mem) do(op Op, run func() error) error {
	m.mu.Lock()
	hook := m.hook
	m.mu.Unlock()
	var err error
	if hook != nil {
		err = hook(op)
	}
	if err == nil {
		m.mu.Lock()
		err = run()
		m.mu.Unlock()
	}
	if err != nil {
		return &fs.PathError{Op: op.Name, Path: op.Path, Err: err}
	}
	return nil
}

// at runs an operation on a path that must exist.
func (m *Mem) at(op Op, run func(*node) error) error {
	return m.do(op, func() error {
		if n := m.find(op.Path); n != nil {
			return run(n)
		}
		return syscall.ENOENT
	})
}

func elements(path string) []string {
	return strings.FieldsFunc(filepath.Clean(path), func(r rune) bool { return r == filepath.Separator })
}

func (m *Mem) find(path string) *node {
	n := m.root
	for _, name := range elements(path) {
		if n = n.names[name]; n == nil {
			return nil
		}
	}
	return n
}

func (m *Mem) create(path string) (*node, error) {
	if n := m.find(path); n != nil {
		return n, nil
	}
	parent := m.find(filepath.Dir(path))
	if parent == nil || parent.names == nil {
		return nil, syscall.ENOENT
	}
	n := &node{modTime: m.now()}
	parent.edit(edit{added: filepath.Base(path), node: n})
	return n, nil
}

func (m *Mem) now() time.Time {
	if m.Now == nil {
		return time.Now()
	}
	return m.Now()
}

func (m *Mem) space(path string) Space {
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if total, ok := m.capacity[dir]; ok && m.find(dir) != nil {
			return Space{Total: total, Usable: max(0, total-m.find(dir).size())}
		}
	}
	return Space{Total: 1 << 40, Usable: 1 << 40}
}

// Open implements FS.
func (m *Mem) Open(path string, mode Mode) (File, error) {
	f := &memFile{fs: m, path: path, readOnly: mode == ReadOnly}
	err := m.do(Op{"open", path, mode == Create}, func() (err error) {
		if f.node = m.find(path); mode == Create {
			f.node, err = m.create(path)
		}
		if f.node == nil {
			return syscall.ENOENT
		}
		if mode == Create && len(f.node.data) > 0 {
			f.change(write{})
		}
		m.open++
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Stat implements FS.
func (m *Mem) Stat(path string) (info Info, err error) {
	err = m.at(Op{"stat", path, false}, func(n *node) error {
		info = Info{Size: int64(len(n.data)), ModTime: n.modTime}
		return nil
	})
	return info, err
}

// List implements FS.
func (m *Mem) List(dir string) (entries []Entry, err error) {
	err = m.at(Op{"list", dir, false}, func(n *node) error {
		for _, name := range slices.Sorted(maps.Keys(n.names)) {
			entries = append(entries, Entry{Name: name, IsDir: n.names[name].names != nil})
		}
		return nil
	})
	return entries, err
}

// MkdirAll implements FS. The directories above the last count as synced.
func (m *Mem) MkdirAll(dir string) error {
	return m.do(Op{"mkdir", dir, true}, func() error {
		n, names := m.root, elements(dir)
		for i, name := range names {
			if n.names[name] == nil {
				if n.edit(edit{added: name, node: newDir()}); i < len(names)-1 {
					n.sync()
				}
			}
			if n = n.names[name]; n.names == nil {
				return syscall.ENOTDIR
			}
		}
		return nil
	})
}

// Rename implements FS.
func (m *Mem) Rename(from, to string) error {
	return m.at(Op{"rename", from, true}, func(n *node) error {
		source, target := m.find(filepath.Dir(from)), m.find(filepath.Dir(to))
		switch existing := m.find(to); {
		case target == nil:
			return syscall.ENOENT
		case existing != nil && existing.names != nil:
			return syscall.EEXIST
		case source == target:
			source.edit(edit{filepath.Base(from), filepath.Base(to), n})
		default:
			target.edit(edit{added: filepath.Base(to), node: n})
			source.edit(edit{removed: filepath.Base(from)})
		}
		return nil
	})
}

// Remove implements FS.
func (m *Mem) Remove(path string) error {
	return m.do(Op{"remove", path, true}, func() error {
		if m.find(path) != nil {
			m.find(filepath.Dir(path)).edit(edit{removed: filepath.Base(path)})
		}
		return nil
	})
}

// SyncDir implements FS.
func (m *Mem) SyncDir(dir string) error {
	return m.at(Op{"sync", dir, true}, func(n *node) error {
		n.sync()
		return nil
	})
}

// SyncAll implements FS.
func (m *Mem) SyncAll(dir string) error {
	return m.at(Op{"sync", dir, true}, func(n *node) error {
		n.syncTree()
		return nil
	})
}

// SetModTime implements FS.
func (m *Mem) SetModTime(path string, t time.Time) error {
	return m.at(Op{"chtimes", path, false}, func(n *node) error {
		n.modTime = t
		return nil
	})
}

// Space implements FS.
func (m *Mem) Space(dir string) (space Space, err error) {
	err = m.at(Op{"statfs", dir, false}, func(*node) error {
		space = m.space(dir)
		return nil
	})
	return space, err
}

// Lock implements FS.
func (m *Mem) Lock(path string) (io.Closer, error) {
	lock := &memLock{fs: m}
	err := m.do(Op{"lock", path, false}, func() (err error) {
		if lock.node, err = m.create(path); err != nil {
			return err
		}
		if m.locks[lock.node] {
			return ErrLocked
		}
		m.locks[lock.node] = true
		return nil
	})
	if err != nil {
		return nil, err
	}
	return lock, nil
}
