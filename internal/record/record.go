package record

import (
	"encoding/binary"
	"iter"
	"math"

	"klamm/kafka"
)

// Record is one record. Its slices point into the batch or into scratch space,
// and a nil Key or Value is null.
type Record struct {
	Offset     kafka.Offset
	Timestamp  kafka.Timestamp
	Key, Value []byte

	headerCount int
	headers     []byte // As encoded, without the count.
}

// Headers yields the key and value of each header.
func (r *Record) Headers() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		var key, value []byte
		for at := 0; at < len(r.headers); {
			key, at = field(r.headers, at)
			value, at = field(r.headers, at)
			if !yield(key, value) {
				return
			}
		}
	}
}

// Reader walks the records of one batch:
//
//	var r record.Reader
//	for r.Open(batch); r.Next(); {
//		use(r.Record)
//	}
//	return r.Close()
//
// A goroutine may have one compressed batch open at a time.
type Reader struct {
	Record // The current record, valid until Close.
	// LegacyCRC is the record's own checksum, which only the old formats have.
	LegacyCRC uint32

	header  Header
	rest    []byte
	left    int32
	scratch *scratch
	err     error

	// What a compressed message of magic 1 adds to the offsets within it.
	legacyShift kafka.Offset
}

// Open starts on a stored batch.
func (r *Reader) Open(b Batch) { r.open(b, maxStoredExpansion) }

func (r *Reader) open(b Batch, limit int) {
	r.header.read(b)
	r.err, r.legacyShift = nil, 0
	if r.header.Magic < CurrentMagic {
		r.openLegacy(b, limit)
		return
	}
	r.rest, r.left = b[HeaderSize:], r.header.Count
	if r.header.Codec() != None && r.left != 0 {
		r.expand(r.rest, limit)
	}
}

func (r *Reader) expand(compressed []byte, limit int) {
	r.rest = nil
	if r.scratch, r.err = decompress(r.header.Codec(), r.header.Magic, compressed, limit); r.err == nil {
		r.rest = r.scratch.bytes
	}
}

// Close frees the scratch space and returns the fault that ended the walk.
func (r *Reader) Close() error {
	if r.scratch != nil {
		r.scratch.release()
		r.scratch = nil
	}
	return r.err
}

// Next moves to the next record, and reports whether there is one.
func (r *Reader) Next() bool {
	switch {
	case r.err != nil:
		return false
	case r.header.Magic < CurrentMagic:
		return r.nextLegacy()
	case r.left <= 0:
		if len(r.rest) > 0 && (r.scratch != nil || r.header.Codec() == None) {
			r.err = invalid("the batch holds more than the %d records that it states", r.header.Count)
		}
		return false
	}
	if !r.decode() {
		r.err = invalid("record %d of the %d in the batch is malformed", r.header.Count-r.left, r.header.Count)
		return false
	}
	r.left--
	return true
}

func (r *Reader) decode() bool {
	body, next := field(r.rest, 0)
	if len(body) == 0 {
		return false
	}
	r.rest = r.rest[next:]

	// The first byte holds attributes, of which none is defined.
	timestampDelta, at := varint(body, 1, binary.MaxVarintLen64)
	offsetDelta, at := varint(body, at, binary.MaxVarintLen32)
	r.Key, at = field(body, at)
	r.Value, at = field(body, at)
	count, at := varint(body, at, binary.MaxVarintLen32)
	if at > len(body) || count < 0 {
		return false
	}
	r.headerCount, r.headers = int(count), body[at:]
	for range count {
		var key []byte
		if key, at = field(body, at); key == nil {
			return false
		}
		_, at = field(body, at)
	}
	r.Offset = r.header.First + kafka.Offset(offsetDelta)
	r.Timestamp = r.header.BaseTimestamp + kafka.Timestamp(timestampDelta)
	if r.header.Has(LogAppendTime) {
		r.Timestamp = r.header.MaxTimestamp
	}
	return at == len(body)
}

// malformed is the position after a fault. Reading on from it gives it again,
// so a run of reads needs one check, at its end.
const malformed = math.MaxInt32

// varint reads a zigzag number of at most width bytes.
func varint(b []byte, at, width int) (value int64, next int) {
	var raw uint64
	for shift := 0; uint(at) < uint(len(b)) && shift < 7*width; shift += 7 {
		c := b[at]
		at++
		raw |= uint64(c&0x7f) << (shift & 63)
		if c < 0x80 {
			return int64(raw>>1) ^ -int64(raw&1), at
		}
	}
	return 0, malformed
}

// field reads a length and that many bytes. A negative length is null.
func field(b []byte, at int) (value []byte, next int) {
	length, at := varint(b, at, binary.MaxVarintLen32)
	switch {
	case length > int64(len(b)-at) || length < math.MinInt32:
		return nil, malformed
	case length < 0:
		return nil, at
	}
	next = at + int(length)
	return b[at:next], next
}

// FindTime returns the batch's first record, from an offset on, whose time is at least t.
func (b Batch) FindTime(t kafka.Timestamp, from kafka.Offset) (offset kafka.Offset, at kafka.Timestamp, ok bool, err error) {
	var r Reader
	for r.Open(b); !ok && r.Next(); {
		offset, at, ok = r.Offset, r.Timestamp, r.Timestamp >= t && r.Offset >= from
	}
	err = r.Close()
	return offset, at, ok && err == nil, err
}
