package network

import (
	"math/bits"
	"sync"
)

// Pooled buffers come in powers of two, from 128 KiB up to the largest frame
// that a 32-bit length allows. The garbage collector empties idle pools.
const (
	smallestPooledShift = 17
	smallestPooled      = 1 << smallestPooledShift
)

var pools [33 - smallestPooledShift]sync.Pool

func poolIndex(size int) int {
	return bits.Len(uint(max(size, smallestPooled)-1)) - smallestPooledShift
}

// borrow returns a buffer of at least size bytes, holding anything.
func borrow(size int) *[]byte {
	index := poolIndex(size)
	if buffer, ok := pools[index].Get().(*[]byte); ok {
		return buffer
	}
	return new(make([]byte, smallestPooled<<index))
}

func giveBack(buffer *[]byte) { pools[poolIndex(len(*buffer))].Put(buffer) }
