package disk

import (
	"slices"
	"sync"
)

// Pool keeps the number of open files near a limit. Only pinned files exceed it.
// It is consulted when a file is opened, not each time that one is used.
type Pool struct {
	limit int

	mu    sync.Mutex
	files []*File // Some may have been closed since.
}

// NewPool returns a pool that keeps up to limit files open.
func NewPool(limit int) *Pool { return &Pool{limit: limit} }

func (p *Pool) admit(f *File) {
	p.mu.Lock()
	p.files = append(p.files, f)
	crowded := len(p.files) > p.limit
	p.mu.Unlock()
	// If every file was in recent use, the first sweep only marks them.
	if crowded && p.Sweep() > p.limit*3/4 {
		p.Sweep()
	}
}

// Sweep closes the files that were not used since the last sweep, and returns
// how many stay open.
func (p *Pool) Sweep() int {
	p.mu.Lock()
	files := p.files
	p.files = nil
	p.mu.Unlock()

	files = slices.DeleteFunc(files, (*File).evict)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.files = append(files, p.files...)
	return len(p.files)
}
