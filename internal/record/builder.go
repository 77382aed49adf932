package record

import (
	"encoding/binary"
	"math/bits"

	"klamm/kafka"
)

// Builder writes batches of the current format, and keeps its buffers from one
// to the next.
type Builder struct {
	header  Header
	records []byte
	batch   []byte
}

// Start begins a batch with the offsets, epoch, attributes and producer of h.
// The base timestamp is the first record's, unless it is a delete horizon, and
// the largest is found from the records, unless it is the time of the append.
func (b *Builder) Start(h Header) {
	h.Count = 0
	b.header, b.records = h, b.records[:0]
}

// Count returns how many records were added.
func (b *Builder) Count() int32 { return b.header.Count }

// Add adds a record, and extends the batch's offsets to it if need be.
func (b *Builder) Add(r *Record) {
	h := &b.header
	if h.Count == 0 && !h.Has(DeleteHorizon) {
		h.BaseTimestamp = r.Timestamp
	}
	if !h.Has(LogAppendTime) && (h.Count == 0 || r.Timestamp > h.MaxTimestamp) {
		h.MaxTimestamp = r.Timestamp
	}
	h.Last = max(h.Last, r.Offset)
	h.Count++

	timestampDelta, offsetDelta := int64(r.Timestamp-h.BaseTimestamp), int64(r.Offset-h.First)
	size := 1 + varintSize(timestampDelta) + varintSize(offsetDelta) + fieldSize(r.Key) + fieldSize(r.Value) +
		varintSize(int64(r.headerCount)) + len(r.headers)
	out := append(binary.AppendVarint(b.records, int64(size)), 0)
	out = binary.AppendVarint(binary.AppendVarint(out, timestampDelta), offsetDelta)
	out = appendField(appendField(out, r.Key), r.Value)
	b.records = append(binary.AppendVarint(out, int64(r.headerCount)), r.headers...)
}

// Finish returns the batch, which is valid until the next Finish. A batch with
// no records is a bare header, with no codec and no base timestamp.
func (b *Builder) Finish(levels Levels) Batch {
	h := &b.header
	if h.Count == 0 {
		h.Attributes, h.BaseTimestamp = h.WithCodec(None)&^DeleteHorizon, kafka.NoTimestamp
	}
	out := append(b.batch[:0], make([]byte, HeaderSize)...)
	out = compress(out, b.records, h.Codec(), CurrentMagic, levels)
	b.batch = out

	batch := Batch(out)
	batch.Stamp(h.First, h.Epoch)
	be.PutUint32(out[lengthAt:], uint32(len(out)-prefixSize))
	out[magicAt] = CurrentMagic
	be.PutUint32(out[lastDeltaAt:], uint32(h.Last-h.First))
	be.PutUint64(out[baseTimestampAt:], uint64(h.BaseTimestamp))
	be.PutUint64(out[producerIDAt:], uint64(h.ProducerID))
	be.PutUint16(out[producerEpochAt:], uint16(h.ProducerEpoch))
	be.PutUint32(out[baseSequenceAt:], uint32(h.BaseSequence))
	be.PutUint32(out[countAt:], uint32(h.Count))
	batch.setMaxTimestamp(h.MaxTimestamp, h.Attributes)
	return batch
}

func appendField(out, value []byte) []byte {
	if value == nil {
		return binary.AppendVarint(out, -1)
	}
	return append(binary.AppendVarint(out, int64(len(value))), value...)
}

func fieldSize(value []byte) int { return varintSize(int64(len(value))) + len(value) }

func varintSize(n int64) int { return (bits.Len64(uint64(n<<1^n>>63)|1) + 6) / 7 }
