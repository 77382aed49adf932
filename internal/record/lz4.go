package record

import (
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"slices"

	"github.com/pierrec/lz4/v4"
)

// Kafka speaks a dialect of the LZ4 frame, so the frame is handled here and only
// the blocks by the library. Java clients cannot read dependent blocks, and in
// magic 0 the header's checksum wrongly covers the frame's magic number too.
const (
	lz4Magic = 0x184D2204

	lz4Version1          = 0x40
	lz4IndependentBlocks = 0x20
	lz4BlockChecksums    = 0x10
	lz4ContentSize       = 0x08
	lz4ContentChecksum   = 0x04
	lz4OptionalFlags     = lz4BlockChecksums | lz4ContentSize | lz4ContentChecksum

	lz4Blocks64K   = 4 << 4
	lz4StoredBlock = 1 << 31

	// lz4FastLevel is Kafka's default, and the one level that does not mean LZ4 HC.
	lz4FastLevel = 9
)

var le = binary.LittleEndian

// lz4Header returns the size of a frame's header, its flags and its block size.
func lz4Header(src []byte, magic int8) (size int, flags byte, blockSize int, err error) {
	if len(src) < 7 || le.Uint32(src) != lz4Magic {
		return 0, 0, 0, errors.New("there is no frame header")
	}
	flags, size = src[4], 7
	if flags&lz4ContentSize != 0 {
		size += 8
	}
	switch {
	case flags&^lz4OptionalFlags != lz4Version1|lz4IndependentBlocks:
		err = errors.New("the frame must have version 1, independent blocks and no dictionary")
	case src[5]&0x8f != 0 || src[5] < lz4Blocks64K:
		err = errors.New("the frame states no valid block size")
	case len(src) < size:
		err = io.ErrUnexpectedEOF
	case magic > 0 && src[size-1] != byte(xxh32(src[4:size-1])>>8):
		err = errors.New("the frame header does not match its checksum")
	}
	return size, flags, 1 << (8 + 2*(src[5]>>4&7)), err
}

func expandLZ4(dst, src []byte, magic int8) (total int, err error) {
	headerSize, flags, blockSize, err := lz4Header(src, magic)
	if err != nil {
		return 0, err
	}
	checksumSize := int(flags&lz4BlockChecksums) / lz4BlockChecksums * 4
	for src = src[headerSize:]; len(src) >= 4; {
		word := le.Uint32(src)
		size := int(word &^ lz4StoredBlock)
		if src = src[4:]; size == 0 {
			if flags&lz4ContentChecksum != 0 && (len(src) < 4 || le.Uint32(src) != xxh32(dst[:total])) {
				return 0, errors.New("the content does not match its checksum")
			}
			return total, nil
		}
		if size > blockSize || size+checksumSize > len(src) {
			break
		}
		if checksumSize > 0 && le.Uint32(src[size:]) != xxh32(src[:size]) {
			return 0, errors.New("a block does not match its checksum")
		}
		n, err := expandLZ4Block(dst[total:], src[:size], word&lz4StoredBlock != 0, blockSize)
		if err != nil {
			return 0, err
		}
		total, src = total+n, src[size+checksumSize:]
	}
	return 0, io.ErrUnexpectedEOF
}

func expandLZ4Block(dst, block []byte, stored bool, blockSize int) (int, error) {
	if len(dst) < len(block) {
		return 0, errNoRoom
	}
	if stored {
		return copy(dst, block), nil
	}
	n, err := lz4.UncompressBlock(block, dst[:min(len(dst), blockSize)])
	if err != nil && len(dst) < blockSize {
		return 0, errNoRoom // The library does not tell that from bad input.
	}
	return n, err
}

func appendLZ4(dst, src []byte, magic int8, level int32) []byte {
	summed := len(dst)
	if magic > 0 {
		summed += 4
	}
	dst = append(le.AppendUint32(dst, lz4Magic), lz4Version1|lz4IndependentBlocks, lz4Blocks64K)
	dst = append(dst, byte(xxh32(dst[summed:])>>8))
	for block := range slices.Chunk(src, 64<<10) {
		dst = slices.Grow(dst, 4+lz4.CompressBlockBound(len(block)))
		if n := compressLZ4Block(dst[len(dst)+4:cap(dst)], block, level); n > 0 && n < len(block) {
			dst = le.AppendUint32(dst, uint32(n))
			dst = dst[:len(dst)+n]
		} else {
			dst = append(le.AppendUint32(dst, uint32(len(block))|lz4StoredBlock), block...)
		}
	}
	return le.AppendUint32(dst, 0)
}

// compressLZ4Block gives 0 for a block that is better stored as it is.
func compressLZ4Block(dst, block []byte, level int32) (n int) {
	if level == lz4FastLevel || level < 1 {
		n, _ = lz4.CompressBlock(block, dst, nil)
	} else {
		searchDepth := lz4.CompressionLevel(1) << (level - 1)
		n, _ = lz4.CompressBlockHC(block, dst, searchDepth, nil, nil)
	}
	return n
}

// xxh32 is the frame's checksum, xxHash32 with seed 0, which the library keeps
// to itself.
func xxh32(b []byte) uint32 {
	var p1, p2, p3, p4, p5 uint32 = 2654435761, 2246822519, 3266489917, 668265263, 374761393
	h, length := p5, uint32(len(b))
	if len(b) >= 16 {
		v1, v2, v3, v4 := p1+p2, p2, uint32(0), -p1
		for ; len(b) >= 16; b = b[16:] {
			v1 = bits.RotateLeft32(v1+le.Uint32(b)*p2, 13) * p1
			v2 = bits.RotateLeft32(v2+le.Uint32(b[4:])*p2, 13) * p1
			v3 = bits.RotateLeft32(v3+le.Uint32(b[8:])*p2, 13) * p1
			v4 = bits.RotateLeft32(v4+le.Uint32(b[12:])*p2, 13) * p1
		}
		h = bits.RotateLeft32(v1, 1) + bits.RotateLeft32(v2, 7) + bits.RotateLeft32(v3, 12) + bits.RotateLeft32(v4, 18)
	}
	for h += length; len(b) >= 4; b = b[4:] {
		h = bits.RotateLeft32(h+le.Uint32(b)*p3, 17) * p4
	}
	for _, c := range b {
		h = bits.RotateLeft32(h+uint32(c)*p5, 11) * p1
	}
	h = (h ^ h>>15) * p2
	h = (h ^ h>>13) * p3
	return h ^ h>>16
}
