package network

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"klamm/internal/wire"
)

// idleBufferSize is all that a connection holds while it waits for a frame. It
// takes a burst of small requests in one read.
const idleBufferSize = 4096

// errBadLength reports a frame that is refused for its length alone.
var errBadLength = errors.New("impossible frame length")

// FrameReader splits a stream into frames, which it leaves where they landed.
// It borrows a larger buffer only while a frame needs one, and believes a
// frame's length only as far as the sender has backed it with bytes.
type FrameReader struct {
	source   io.Reader
	lowWater lowWater
	maxFrame int

	buffer     []byte // idle[:] or *borrowed.
	start, end int    // The bytes of buffer that were read and not yet handed out.
	borrowed   *[]byte
	largest    int // The largest frame that has arrived whole.
	idle       [idleBufferSize]byte
}

// NewFrameReader reads frames of at most maxFrame bytes from source.
func NewFrameReader(source io.Reader, maxFrame int) *FrameReader {
	r := &FrameReader{source: source, lowWater: lowWaterOf(source), maxFrame: maxFrame}
	r.buffer = r.idle[:]
	return r
}

// Buffered reports whether Next can return without reading.
func (r *FrameReader) Buffered() bool {
	have := r.end - r.start
	return have >= wire.LengthSize && have >= wire.LengthSize+r.claimedLength()
}

func (r *FrameReader) claimedLength() int {
	return int(int32(binary.BigEndian.Uint32(r.buffer[r.start:])))
}

// Length waits for the next frame to begin and returns its length. Like Next,
// it ends the life of the frame before.
func (r *FrameReader) Length() (int, error) {
	if r.start == r.end {
		r.Release()
	}
	if err := r.fill(wire.LengthSize); err != nil {
		return 0, err
	}
	length := r.claimedLength()
	if length < 0 || length > r.maxFrame {
		return 0, fmt.Errorf("%w: %d bytes, where the limit is %d", errBadLength, length, r.maxFrame)
	}
	return length, nil
}

// Next returns the next frame, without its length. The frame is the caller's,
// to read and to change, until the next call.
func (r *FrameReader) Next() ([]byte, error) {
	length, err := r.Length()
	if err != nil {
		return nil, err
	}
	size := wire.LengthSize + length
	if err := r.fill(size); err != nil {
		return nil, err
	}
	r.largest = max(r.largest, size)
	r.start += size
	return r.buffer[r.start-length : r.start : r.start], nil
}

// fill reads until size bytes are buffered.
func (r *FrameReader) fill(size int) error {
	for r.end-r.start < size {
		r.makeRoom(size)
		// Reading far past a large frame would leave much of the next to move.
		limit := min(len(r.buffer), max(r.start+size, smallestPooled))
		if err := r.lowWater.expect(size - (r.end - r.start)); err != nil {
			return err
		}
		n, err := r.source.Read(r.buffer[r.end:limit])
		r.end += n
		if err != nil && r.end-r.start < size {
			return err
		}
	}
	return nil
}

// makeRoom leaves space to read more of something that will have size bytes.
func (r *FrameReader) makeRoom(size int) {
	if r.start+size <= len(r.buffer) {
		return
	}
	unread := r.buffer[r.start:r.end]
	earned := min(size, max(idleBufferSize, 2*len(unread), 2*r.largest))
	if earned <= len(r.buffer) {
		if r.start > 0 {
			r.start, r.end = 0, copy(r.buffer, unread)
		}
		return
	}
	larger := borrow(earned)
	kept := copy(*larger, unread)
	r.Release()
	r.borrowed, r.buffer, r.end = larger, *larger, kept
}

// Release drops whatever is buffered and returns any borrowed memory.
func (r *FrameReader) Release() {
	if r.borrowed != nil {
		giveBack(r.borrowed)
		r.borrowed = nil
	}
	r.buffer, r.start, r.end = r.idle[:], 0, 0
}
