package record

import (
	"bytes"
	"io"
	"slices"

	"github.com/klauspost/compress/snappy"
)

// Java clients frame snappy as the xerial library does: this header, then
// blocks, each after its length. Other clients send one bare block.
var xerialHeader = []byte{0x82, 'S', 'N', 'A', 'P', 'P', 'Y', 0, 0, 0, 0, 1, 0, 0, 0, 1}

const (
	xerialMagicSize = 8
	xerialBlockSize = 32 << 10
)

func expandSnappy(dst, src []byte) (int, error) {
	if len(src) < len(xerialHeader) || !bytes.HasPrefix(src, xerialHeader[:xerialMagicSize]) {
		return expandSnappyBlock(dst, src)
	}
	total := 0
	for src = src[len(xerialHeader):]; len(src) > 0; {
		if len(src) < 4 || int(be.Uint32(src)) > len(src)-4 {
			return 0, io.ErrUnexpectedEOF
		}
		end := 4 + int(be.Uint32(src))
		n, err := expandSnappyBlock(dst[total:], src[4:end])
		if err != nil {
			return 0, err
		}
		total, src = total+n, src[end:]
	}
	return total, nil
}

func expandSnappyBlock(dst, block []byte) (int, error) {
	n, err := snappy.DecodedLen(block)
	if err != nil {
		return 0, err
	}
	if n > len(dst) {
		return 0, errNoRoom
	}
	// The lenient decoder also takes S2's extensions, which consumers cannot read.
	_, err = snappy.DecodeStrict(dst, block)
	return n, err
}

func appendSnappy(dst, src []byte) []byte {
	dst = append(dst, xerialHeader...)
	for block := range slices.Chunk(src, xerialBlockSize) {
		dst = slices.Grow(dst, 4+snappy.MaxEncodedLen(len(block)))
		n := len(snappy.Encode(dst[len(dst)+4:cap(dst)], block))
		dst = be.AppendUint32(dst, uint32(n))
		dst = dst[:len(dst)+n]
	}
	return dst
}
