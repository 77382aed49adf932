package compact

import (
	"hash/maphash"
	"math"
	"math/bits"

	"klamm/kafka"
)

// slot holds 96 bits of a key's hash, and the key's latest offset. The hash is
// seeded at random, so nobody can make two keys collide, and chance will not.
type slot struct {
	hash     uint64
	check    uint32
	distance uint32 // From the table's base, plus 1. Zero marks a free slot.
}

const (
	slotSize    = 16
	fewestSlots = 16
	firstSlots  = 1 << 10
)

// keyTable maps keys to their latest offset, in bounded memory. It starts small,
// since most logs have few keys.
type keyTable struct {
	seeds     [2]maphash.Seed
	base      kafka.Offset // Of the first key that was put.
	slots     []slot
	used      int
	mostSlots int
}

func newKeyTable(bytes int64) *keyTable {
	// While the table grows for the last time, its half-sized forerunner exists too.
	most := max(fewestSlots, int(bytes/slotSize*2/3))
	return &keyTable{
		seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		slots: make([]slot, sizeFor(firstSlots, most)), mostSlots: most,
	}
}

func sizeFor(wanted, most int) int {
	if wanted > most/2 {
		return most
	}
	return wanted
}

// find returns the slot that holds a hash, or the free one where it belongs.
func (t *keyTable) find(hash uint64, check uint32) *slot {
	i, _ := bits.Mul64(hash, uint64(len(t.slots)))
	for {
		if s := &t.slots[i]; s.distance == 0 || s.hash == hash && s.check == check {
			return s
		}
		if i++; i == uint64(len(t.slots)) {
			i = 0
		}
	}
}

func (t *keyTable) hash(key []byte) (hash uint64, check uint32) {
	return maphash.Bytes(t.seeds[0], key), uint32(maphash.Bytes(t.seeds[1], key))
}

// put notes a key's offset, or reports that the table is full.
func (t *keyTable) put(key []byte, offset kafka.Offset) bool {
	if t.used == 0 {
		t.base = offset
	}
	if offset-t.base >= math.MaxUint32 {
		return false
	}
	if t.used >= len(t.slots)/2 && len(t.slots) < t.mostSlots {
		t.grow()
	}
	hash, check := t.hash(key)
	s := t.find(hash, check)
	if s.distance == 0 {
		if t.used >= len(t.slots)*7/8 {
			return false
		}
		t.used++
	}
	*s = slot{hash, check, uint32(offset-t.base) + 1}
	return true
}

func (t *keyTable) grow() {
	old := t.slots
	t.slots = make([]slot, sizeFor(2*len(old), t.mostSlots))
	for _, s := range old {
		if s.distance != 0 {
			*t.find(s.hash, s.check) = s
		}
	}
}

// supersedes reports whether the key has a record after an offset.
func (t *keyTable) supersedes(key []byte, offset kafka.Offset) bool {
	s := t.find(t.hash(key))
	return s.distance != 0 && t.base+kafka.Offset(s.distance-1) > offset
}
