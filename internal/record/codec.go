package record

import (
	"errors"
	"fmt"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"klamm/config"
)

// Codec is a way to compress a batch's records.
type Codec int8

// Kafka's codecs.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// String gives the codec's name in settings.
func (c Codec) String() string {
	if c > Zstd {
		return fmt.Sprintf("codec %d", int8(c))
	}
	return [...]string{"none", "gzip", "snappy", "lz4", "zstd"}[c]
}

// Levels say how hard each codec works, in the numbers of Kafka's settings.
type Levels struct {
	Gzip, LZ4, Zstd int32
}

var defaultLevels = Levels{Gzip: gzip.DefaultCompression, LZ4: lz4FastLevel, Zstd: 3}

// LevelsOf returns a topic's levels.
func LevelsOf(topic *config.Topic) Levels {
	return Levels{Gzip: topic.GzipLevel, LZ4: topic.LZ4Level, Zstd: topic.ZstdLevel}
}

// decompress expands src into scratch space of at most limit bytes. Kafka's
// framings do not state the size, so it starts again in more space if need be.
func decompress(codec Codec, magic int8, src []byte, limit int) (*scratch, error) {
	s := scratches.Get().(*scratch)
	for {
		room := min(cap(s.bytes), limit)
		n, err := s.expand(s.bytes[:room:room], src, codec, magic)
		switch {
		case err == nil:
			s.bytes = s.bytes[:n]
			return s, nil
		case !errors.Is(err, errNoRoom):
			s.release()
			return nil, invalid("the records are not valid %v: %w", codec, err)
		case room == limit:
			s.release()
			return nil, errTooExpanded
		}
		s.grow(min(4*room, limit))
	}
}

func (s *scratch) expand(dst, src []byte, codec Codec, magic int8) (int, error) {
	switch codec {
	case Gzip:
		return s.expandGzip(dst, src)
	case Snappy:
		return expandSnappy(dst, src)
	case LZ4:
		return expandLZ4(dst, src, magic)
	case Zstd:
		return s.expandZstd(dst, src)
	default:
		return 0, errors.New("there is no such codec")
	}
}

// compress appends the compressed form of src to dst.
func compress(dst, src []byte, codec Codec, magic int8, levels Levels) []byte {
	switch codec {
	case Gzip:
		return appendGzip(dst, src, int(levels.Gzip))
	case Snappy:
		return appendSnappy(dst, src)
	case LZ4:
		return appendLZ4(dst, src, magic, levels.LZ4)
	case Zstd:
		return appendZstd(dst, src, zstd.EncoderLevelFromZstd(int(levels.Zstd)))
	default:
		return append(dst, src...)
	}
}
