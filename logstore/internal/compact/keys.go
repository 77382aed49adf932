package compact

import (
	"hash/maphash"
	"math"
	"math/bits"

	"klamm/internal/record"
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

	run     [runLength]keyed
	touched uint32 // Keeps the compiler from dropping the loads that warm the cache.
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
	for i := t.home(hash); ; {
		if s := &t.slots[i]; s.distance == 0 || s.hash == hash && s.check == check {
			return s
		}
		if i++; i == uint64(len(t.slots)) {
			i = 0
		}
	}
}

func (t *keyTable) home(hash uint64) uint64 {
	i, _ := bits.Mul64(hash, uint64(len(t.slots)))
	return i
}

// keyed is a record and the hash of its key.
type keyed struct {
	record.Record

	hash  uint64
	check uint32
}

const runLength = 32

// each visits the records of a batch until visit returns false. A large table
// misses the processor's cache on every key, so each loads the slots of a run of
// records together first, and the waits overlap.
func (t *keyTable) each(b record.Batch, visit func(*keyed) bool) error {
	var r record.Reader
	r.Open(b)
	for n := runLength; n == runLength; {
		for n = 0; n < runLength && r.Next(); n++ {
			t.run[n] = keyed{r.Record, maphash.Bytes(t.seeds[0], r.Key), uint32(maphash.Bytes(t.seeds[1], r.Key))}
		}
		for i := range n {
			t.touched += t.slots[t.home(t.run[i].hash)].distance
		}
		for i := range n {
			if !visit(&t.run[i]) {
				return r.Close()
			}
		}
	}
	return r.Close()
}

// put notes a key's offset, or reports that the table is full.
func (t *keyTable) put(r *keyed) bool {
	if t.used == 0 {
		t.base = r.Offset
	}
	if r.Offset-t.base >= math.MaxUint32 {
		return false
	}
	if t.used >= len(t.slots)/2 && len(t.slots) < t.mostSlots {
		t.grow()
	}
	s := t.find(r.hash, r.check)
	if s.distance == 0 {
		if t.used >= len(t.slots)*7/8 {
			return false
		}
		t.used++
	}
	*s = slot{r.hash, r.check, uint32(r.Offset-t.base) + 1}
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

// supersedes reports whether a record's key has a later one.
func (t *keyTable) supersedes(r *keyed) bool {
	s := t.find(r.hash, r.check)
	return s.distance != 0 && t.base+kafka.Offset(s.distance-1) > r.Offset
}
