package record

import (
	"errors"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is the largest that consumers' decoders accept by default.
const maxZstdWindow = 128 << 20

func (s *scratch) expandZstd(dst, src []byte) (n int, err error) {
	if s.zstd == nil {
		s.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1),
			zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return 0, err
		}
	}
	out, err := s.zstd.DecodeAll(src, dst[:0])
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || len(out) > len(dst) {
		return 0, errNoRoom
	}
	if len(out) > 0 && &out[0] != &dst[0] { // It moves when it wants slack at the end.
		copy(dst, out)
	}
	return len(out), err
}

// zstdEncoders has a pool for each level, as gzipWriters has.
var zstdEncoders [zstd.SpeedBestCompression + 1]sync.Pool

func appendZstd(dst, src []byte, level zstd.EncoderLevel) []byte {
	encoder, ok := zstdEncoders[level].Get().(*zstd.Encoder)
	if !ok {
		encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20))
	}
	defer zstdEncoders[level].Put(encoder)
	return encoder.EncodeAll(src, dst)
}
