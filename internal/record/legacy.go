package record

import (
	"klamm/kafka"
)

// An old message is offset, length, CRC, magic, attributes, a timestamp (magic
// 1 only), key and value. A compressed one has a set of messages as its value,
// and the offset of the last of them.
const (
	legacyCRCAt        = 12
	legacyAttributesAt = 17
	legacyTimestampAt  = 18
)

func (h *Header) readLegacy(b []byte) {
	h.Last, h.Count, h.Epoch = h.First, 1, kafka.NoLeaderEpoch
	h.ProducerID, h.ProducerEpoch, h.BaseSequence = kafka.NoProducerID, -1, NoSequence
	h.Attributes, h.MaxTimestamp = Attributes(b[legacyAttributesAt])&codecBits, kafka.NoTimestamp
	if h.Magic == 1 {
		h.Attributes |= Attributes(b[legacyAttributesAt]) & LogAppendTime
		h.MaxTimestamp = kafka.Timestamp(be.Uint64(b[legacyTimestampAt:]))
	}
	h.BaseTimestamp = h.MaxTimestamp
}

// legacyFields returns the key and value of an old message.
func legacyFields(message Batch) (key, value []byte, ok bool) {
	rest := message[legacyTimestampAt+8*int(message[magicAt]):]
	var fields [2][]byte
	for i := range fields {
		if len(rest) < 4 {
			return nil, nil, false
		}
		length := int(int32(be.Uint32(rest)))
		if rest = rest[4:]; length > len(rest) {
			return nil, nil, false
		}
		if length >= 0 {
			fields[i], rest = rest[:length], rest[length:]
		}
	}
	return fields[0], fields[1], len(rest) == 0
}

func (r *Reader) openLegacy(message Batch, limit int) {
	r.rest = message
	if r.header.Codec() == None {
		return
	}
	_, value, ok := legacyFields(message)
	if !ok || r.header.Codec() == Zstd {
		r.err = invalid("the compressed message is malformed")
		return
	}
	if r.expand(value, limit); r.err != nil {
		return
	}
	var inner Header
	for rest := r.rest; ; rest = rest[inner.Size:] {
		if _, err := Next(rest, &inner); err != nil {
			r.err = invalid("the compressed message holds no whole set of messages")
			return
		}
		if inner.Size == len(rest) {
			break
		}
	}
	// Producers may leave the outer offset at 0.
	if r.header.Magic == 1 && r.header.Last >= inner.Last {
		r.legacyShift = r.header.Last - inner.Last
	}
}

func (r *Reader) nextLegacy() bool {
	if len(r.rest) == 0 {
		return false
	}
	h := Batch(r.rest).Header()
	message := Batch(r.rest[:h.Size])
	r.rest = r.rest[h.Size:]
	if h.Magic != r.header.Magic || h.Codec() != None {
		r.err = invalid("a compressed message holds one that is compressed or of another magic")
		return false
	}
	if r.scratch != nil {
		if r.err = message.Verify(); r.err != nil {
			return false
		}
	}
	key, value, ok := legacyFields(message)
	if !ok {
		r.err = invalid("the message at offset %d is malformed", h.First)
		return false
	}
	r.LegacyCRC = message.CRC()
	r.Record = Record{Offset: h.First + r.legacyShift, Timestamp: h.MaxTimestamp, Key: key, Value: value}
	if r.header.Has(LogAppendTime) {
		r.Timestamp = r.header.MaxTimestamp
	}
	return true
}
