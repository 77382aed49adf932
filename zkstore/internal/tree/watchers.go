package tree

import (
	"slices"
	"sync"
)

// WatchKey names what a watch is on.
type WatchKey struct {
	Path string
	Kind WatchKind
}

// Watchers holds a session's watch callbacks. The zero value is ready to use.
type Watchers struct {
	mu    sync.Mutex
	byKey map[WatchKey][]*watcher // Slices are replaced, never edited, so Notify needs no copy.
}

type watcher struct{ changed func() }

// Add registers a callback until cancel is called.
func (w *Watchers) Add(key WatchKey, changed func()) (cancel func()) {
	added := &watcher{changed}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byKey == nil {
		w.byKey = map[WatchKey][]*watcher{}
	}
	w.byKey[key] = append(slices.Clone(w.byKey[key]), added)
	return func() { w.remove(key, added) }
}

func (w *Watchers) remove(key WatchKey, removed *watcher) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.byKey[key] = slices.DeleteFunc(slices.Clone(w.byKey[key]), func(each *watcher) bool { return each == removed })
	if len(w.byKey[key]) == 0 {
		delete(w.byKey, key)
	}
}

// Has reports whether anything watches the key.
func (w *Watchers) Has(key WatchKey) bool { return len(w.of(key)) > 0 }

// Notify runs the key's callbacks in the order they were added, with no lock held.
func (w *Watchers) Notify(key WatchKey) {
	for _, each := range w.of(key) {
		each.changed()
	}
}

func (w *Watchers) of(key WatchKey) []*watcher {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.byKey[key]
}
