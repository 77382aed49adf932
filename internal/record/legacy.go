package record

import (
	"errors"
	"hash/crc32"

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

// DownConvert appends to dst the stored batches of src as messages of at most
// the given magic, for Fetch before version 4. It leaves out what the old
// formats cannot say (headers, markers and empty batches), records below from,
// and a last batch that is cut short. zstd gives UnsupportedCompressionType.
func DownConvert(dst, src []byte, magic int8, from kafka.Offset) ([]byte, error) {
	for {
		var h Header
		batch, err := Next(src, &h)
		switch {
		case errors.Is(err, ErrIncomplete):
			return dst, nil
		case err != nil:
			return nil, err
		case h.Magic <= magic:
			dst = append(dst, batch...)
		case h.Codec() == Zstd:
			return nil, kafka.Errorf(kafka.UnsupportedCompressionType, "the old record formats have no zstd")
		case !h.Has(Control):
			// The messages get new checksums, which must not vouch for damage.
			if err = batch.Verify(); err != nil {
				return nil, err
			}
			dst, err = rewrite(maxStoredExpansion, func(limit int) ([]byte, error) { return appendAsLegacy(dst, batch, limit, magic, from) })
			if err != nil {
				return nil, err
			}
		}
		src = src[h.Size:]
	}
}

func appendAsLegacy(dst []byte, batch Batch, limit int, magic int8, from kafka.Offset) ([]byte, error) {
	var r Reader
	r.open(batch, limit)
	codec, flags := r.header.Codec(), r.header.Attributes&LogAppendTime
	messages, outer := dst, Record{Timestamp: kafka.NoTimestamp}
	if codec != None {
		messages = nil // Or dst would keep the room that they take before compression.
	}
	var shift kafka.Offset
	for r.Next() {
		if r.Offset < from {
			continue
		}
		if len(messages) == 0 && codec != None && magic == 1 {
			shift = r.Offset
		}
		outer.Offset, outer.Timestamp = r.Offset, max(outer.Timestamp, r.Timestamp)
		r.Offset -= shift
		messages = appendMessage(messages, &r.Record, magic, flags)
	}
	if err := r.Close(); err != nil || codec == None {
		return messages, err
	}
	if len(messages) == 0 {
		return dst, nil
	}
	outer.Value = compress(nil, messages, codec, magic, defaultLevels)
	return appendMessage(dst, &outer, magic, flags.WithCodec(codec)), nil
}

func appendMessage(dst []byte, r *Record, magic int8, attributes Attributes) []byte {
	start := len(dst)
	dst = be.AppendUint64(be.AppendUint64(dst, uint64(r.Offset)), 0) // Length and CRC follow below.
	if magic == 0 {
		dst = append(dst, 0, byte(attributes&codecBits))
	} else {
		dst = be.AppendUint64(append(dst, 1, byte(attributes)), uint64(r.Timestamp))
	}
	for _, value := range [...][]byte{r.Key, r.Value} {
		length := int32(len(value))
		if value == nil {
			length = -1
		}
		dst = append(be.AppendUint32(dst, uint32(length)), value...)
	}
	message := dst[start:]
	be.PutUint32(message[lengthAt:], uint32(len(message)-prefixSize))
	be.PutUint32(message[legacyCRCAt:], crc32.ChecksumIEEE(message[magicAt:]))
	return dst
}
