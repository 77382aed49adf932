package record

import "klamm/kafka"

// skipUsual passes over the records at the front of a batch that are well formed,
// are numbered 0, 1, 2…, and have neither headers nor large numbers. It returns how
// many they are and their latest time, and leaves the first other record for Next to
// judge. It is here for speed alone: nearly every record that is produced is usual.
func (r *Reader) skipUsual(needsKey bool) (count kafka.Offset, latest kafka.Timestamp) {
	if r.err != nil || r.header.Magic < CurrentMagic {
		return 0, kafka.NoTimestamp
	}
	shortestKey := -1
	if needsKey {
		shortestKey = 0
	}
	b, start, latest := r.rest, 0, kafka.NoTimestamp
	for ; count < kafka.Offset(r.left); count++ {
		length, at := short(b, start)
		last := at + length - 1 // Where the number of headers must be.
		timestampDelta, at := short(b, at+1)
		offsetDelta, at := short(b, at)
		keyLength, at := short(b, at)
		valueLength, at := short(b, at+max(keyLength, 0))
		if at+max(valueLength, 0) != last || uint(last) >= uint(len(b)) || b[last] != 0 ||
			offsetDelta != int(count) || keyLength < shortestKey || valueLength < -1 {
			break
		}
		start, latest = last+1, max(latest, r.header.BaseTimestamp+kafka.Timestamp(timestampDelta))
	}
	r.rest, r.left = b[start:], r.left-int32(count)
	return count, latest
}

// short is varint for numbers of one or two bytes.
func short(b []byte, at int) (value, next int) {
	if uint(at+1) >= uint(len(b)) {
		return 0, malformed
	}
	raw := int(b[at])
	if raw >= 0x80 {
		at++
		if raw += int(b[at]-1) << 7; raw >= 1<<14 {
			return 0, malformed
		}
	}
	return raw>>1 ^ -(raw & 1), at + 1
}
