package record

import (
	"errors"
	"hash/crc32"

	"klamm/kafka"
)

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
