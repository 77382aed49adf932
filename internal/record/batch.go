// Package record reads, checks and writes Kafka's record batches, which are the
// same bytes on the wire and on disk.
//
// A batch is a header and its records, compressed as one. Records are walked
// where they lie and never outlive the walk. The message sets of Kafka before
// 0.11 (magic 0 and 1) read through the same types: each top-level message
// counts as a batch.
package record

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"

	"klamm/kafka"
)

// Where the fields of a batch lie. The CRC starts at the attributes, so that a
// leader can stamp offset and epoch without reading the records again.
const (
	lengthAt        = 8
	epochAt         = 12
	magicAt         = 16
	crcAt           = 17
	attributesAt    = 21
	lastDeltaAt     = 23
	baseTimestampAt = 27
	maxTimestampAt  = 35
	producerIDAt    = 43
	producerEpochAt = 51
	baseSequenceAt  = 53
	countAt         = 57

	// HeaderSize is the size of a batch with no records.
	HeaderSize = 61
	// prefixSize covers the offset and length, which every format starts with.
	prefixSize = 12
)

// CurrentMagic numbers the batch format of Kafka 0.11 and later.
const CurrentMagic = 2

// NoSequence is the sequence of a batch that has none.
const NoSequence = -1

var (
	be         = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// ErrIncomplete says that the bytes end within a batch.
var ErrIncomplete = errors.New("the batch is cut short")

// Attributes are a batch's codec and flags.
type Attributes int16

// The flags of a batch.
const (
	LogAppendTime Attributes = 0x08 // Every record's time is the batch's MaxTimestamp.
	Transactional Attributes = 0x10
	Control       Attributes = 0x20 // The record is for brokers and client libraries.
	DeleteHorizon Attributes = 0x40 // BaseTimestamp says when compaction may drop tombstones.

	codecBits Attributes = 0x07
)

// Has reports whether a flag is set.
func (a Attributes) Has(flag Attributes) bool { return a&flag != 0 }

// Codec returns how the records are compressed.
func (a Attributes) Codec() Codec { return Codec(a & codecBits) }

// WithCodec returns the same flags with another codec.
func (a Attributes) WithCodec(codec Codec) Attributes { return a&^codecBits | Attributes(codec) }

// Header is what a batch says about itself. Compaction removes records but
// keeps First and Last, so the next offset is Last+1 whatever the Count.
type Header struct {
	First, Last   kafka.Offset // An old compressed message states only Last; First repeats it.
	BaseTimestamp kafka.Timestamp
	MaxTimestamp  kafka.Timestamp
	ProducerID    kafka.ProducerID
	Size          int // Of the whole batch, in bytes.
	Epoch         kafka.LeaderEpoch
	BaseSequence  int32
	Count         int32
	ProducerEpoch kafka.ProducerEpoch
	Attributes
	Magic int8
}

// LastSequence returns the sequence that goes with the offset Last.
func (h *Header) LastSequence() int32 { return AddSequence(h.BaseSequence, int32(h.Last-h.First)) }

// AddSequence counts on from a sequence, wrapping from 2^31-1 to 0.
func AddSequence(sequence, n int32) int32 {
	if sequence == NoSequence {
		return NoSequence
	}
	return (sequence + n) & math.MaxInt32
}

// Parse reads the header of the batch that b starts with. It gives
// ErrIncomplete if b ends within the header; b need not hold the records.
func (h *Header) Parse(b []byte) error {
	if len(b) <= magicAt {
		return ErrIncomplete
	}
	length, magic := int32(be.Uint32(b[lengthAt:])), int8(b[magicAt])
	if magic < 0 || magic > CurrentMagic {
		return corrupt("the batch has the unknown magic %d", magic)
	}
	least := leastSize[magic]
	if int(length) < least-prefixSize || length > math.MaxInt32-prefixSize {
		return corrupt("the batch states the impossible length %d", length)
	}
	if len(b) < least {
		return ErrIncomplete
	}
	h.read(b)
	if h.Last < h.First {
		return corrupt("the batch states the impossible offsets %d to %d", h.First, h.Last)
	}
	return nil
}

// leastSize is the size of the smallest batch of each magic.
var leastSize = [...]int{26, 34, HeaderSize}

func (h *Header) read(b []byte) {
	h.First = kafka.Offset(be.Uint64(b))
	h.Size = prefixSize + int(be.Uint32(b[lengthAt:]))
	h.Magic = int8(b[magicAt])
	if h.Magic < CurrentMagic {
		h.readLegacy(b)
		return
	}
	_ = b[HeaderSize-1]
	h.Last = h.First + kafka.Offset(int32(be.Uint32(b[lastDeltaAt:])))
	h.Epoch = kafka.LeaderEpoch(be.Uint32(b[epochAt:]))
	h.Attributes = Attributes(be.Uint16(b[attributesAt:]))
	h.BaseTimestamp = kafka.Timestamp(be.Uint64(b[baseTimestampAt:]))
	h.MaxTimestamp = kafka.Timestamp(be.Uint64(b[maxTimestampAt:]))
	h.ProducerID = kafka.ProducerID(be.Uint64(b[producerIDAt:]))
	h.ProducerEpoch = kafka.ProducerEpoch(be.Uint16(b[producerEpochAt:]))
	h.BaseSequence = int32(be.Uint32(b[baseSequenceAt:]))
	h.Count = int32(be.Uint32(b[countAt:]))
}

// Batch is the bytes of one whole batch whose header parses.
type Batch []byte

// Next returns the batch that b starts with and reads its header into h, or
// gives ErrIncomplete.
func Next(b []byte, h *Header) (Batch, error) {
	if err := h.Parse(b); err != nil {
		return nil, err
	}
	if len(b) < h.Size {
		return nil, ErrIncomplete
	}
	return Batch(b[:h.Size]), nil
}

// Header returns the batch's header.
func (b Batch) Header() (h Header) {
	h.read(b)
	return h
}

// CRC returns the checksum that the batch states.
func (b Batch) CRC() uint32 {
	if b[magicAt] < CurrentMagic {
		return be.Uint32(b[legacyCRCAt:])
	}
	return be.Uint32(b[crcAt:])
}

func (b Batch) computeCRC() uint32 {
	if b[magicAt] < CurrentMagic {
		return crc32.ChecksumIEEE(b[magicAt:])
	}
	return crc32.Checksum(b[attributesAt:], castagnoli)
}

// Verify gives CorruptMessage unless the batch matches its checksum.
func (b Batch) Verify() error {
	if stated, computed := b.CRC(), b.computeCRC(); stated != computed {
		return corrupt("the batch states the CRC %d, but its bytes give %d", stated, computed)
	}
	return nil
}

// Stamp gives a batch of the current format its place in a log.
func (b Batch) Stamp(first kafka.Offset, epoch kafka.LeaderEpoch) {
	be.PutUint64(b, uint64(first))
	be.PutUint32(b[epochAt:], uint32(epoch))
}

func (b Batch) setMaxTimestamp(t kafka.Timestamp, attributes Attributes) {
	be.PutUint16(b[attributesAt:], uint16(attributes))
	be.PutUint64(b[maxTimestampAt:], uint64(t))
	be.PutUint32(b[crcAt:], b.computeCRC())
}

func corrupt(format string, args ...any) error {
	return kafka.Errorf(kafka.CorruptMessage, format, args...)
}

func invalid(format string, args ...any) error {
	return kafka.Errorf(kafka.InvalidRecord, format, args...)
}
