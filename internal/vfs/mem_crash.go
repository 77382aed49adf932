package vfs

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
)

// AfterKill returns a copy as the next process finds it if this one is killed:
// with every write, synced or not, and no locks.
func (m *Mem) AfterKill() *Mem {
	return m.copyWith(func(n *node, copyOf func(*node) *node) *node {
		c := &node{data: slices.Clone(n.data), syncedData: slices.Clone(n.syncedData), writes: slices.Clone(n.writes)}
		c.names, c.syncedNames = copyNames(n.names, copyOf), copyNames(n.syncedNames, copyOf)
		for _, e := range n.edits {
			c.edits = append(c.edits, edit{e.removed, e.added, copyOf(e.node)})
		}
		return c
	})
}

// AfterPowerCut returns a copy as it is found after a power cut. With a nil
// source of chance, only what was synced is left. Otherwise each file and each
// directory also keeps the first few of its later changes, and a file's next
// write may be torn, or have left zeros.
func (m *Mem) AfterPowerCut(chance *rand.Rand) *Mem {
	some := func(n int) int {
		if chance == nil || n == 0 {
			return 0
		}
		return chance.IntN(n + 1)
	}
	after := m.copyWith(func(n *node, copyOf func(*node) *node) *node {
		if n.names != nil {
			names := maps.Clone(n.syncedNames)
			for _, e := range n.edits[:some(len(n.edits))] {
				e.apply(names)
			}
			names = copyNames(names, copyOf)
			return &node{names: names, syncedNames: maps.Clone(names)}
		}
		data, kept := slices.Clone(n.syncedData), some(len(n.writes))
		for _, w := range n.writes[:kept] {
			data = w.apply(data)
		}
		if kept < len(n.writes) && len(n.writes[kept].bytes) > 0 && some(1) == 1 {
			torn := n.writes[kept]
			if torn.bytes = torn.bytes[:1+some(len(torn.bytes)-1)]; some(1) == 1 {
				torn.bytes = make([]byte, len(torn.bytes))
			}
			data = torn.apply(data)
		}
		return &node{data: data, syncedData: slices.Clone(data)}
	})
	after.boots++
	return after
}

// Boot implements FS.
func (m *Mem) Boot() string { return strconv.Itoa(m.boots) }

func (m *Mem) copyWith(copyNode func(n *node, copyOf func(*node) *node) *node) *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	copies := map[*node]*node{nil: nil}
	var copyOf func(*node) *node
	copyOf = func(n *node) *node {
		if _, done := copies[n]; !done {
			copies[n] = copyNode(n, copyOf)
			copies[n].modTime = n.modTime
		}
		return copies[n]
	}
	return &Mem{Now: m.Now, root: copyOf(m.root), locks: map[*node]bool{}, capacity: maps.Clone(m.capacity), boots: m.boots}
}

func copyNames(names map[string]*node, copyOf func(*node) *node) map[string]*node {
	copied := maps.Clone(names)
	for _, name := range slices.Sorted(maps.Keys(names)) { // In order, since copyOf may draw lots.
		copied[name] = copyOf(names[name])
	}
	return copied
}
