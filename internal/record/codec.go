package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"klamm/config"
	"klamm/kafka"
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

// A small batch can expand a thousandfold, so expansion has bounds.
const (
	// A produced batch may grow to the larger of these.
	maxExpansion      = 64 << 20
	maxExpansionRatio = 16
	// A stored one may come from a Java leader, which sets no bound.
	maxStoredExpansion = 1 << 30

	firstScratchSize = 128 << 10
	largeScratchSize = 2 << 20 // Only a few larger ones exist at a time.
)

var (
	errNoRoom      = errors.New("the buffer is too small")
	errTooExpanded = kafka.Errorf(kafka.MessageTooLarge,
		"the batch expands to more than %d MiB and more than %d times its size", maxExpansion>>20, maxExpansionRatio)
)

// scratch is pooled space for one batch's expanded records, with the state of
// the codecs that have any.
type scratch struct {
	bytes []byte
	small []byte // Set aside while bytes is a large buffer.

	source bytes.Reader
	gzip   *gzip.Reader
	zstd   *zstd.Decoder
}

var (
	scratches    = sync.Pool{New: func() any { return &scratch{bytes: make([]byte, firstScratchSize)} }}
	largeBuffers = sync.Pool{New: func() any { return new([]byte) }}
	largeTurns   = make(chan struct{}, 2)
)

func (s *scratch) release() {
	if s.small != nil {
		largeBuffers.Put(new(s.bytes))
		s.bytes, s.small = s.small, nil
		<-largeTurns
	}
	s.source.Reset(nil)
	scratches.Put(s)
}

func (s *scratch) grow(size int) {
	if size > largeScratchSize && s.small == nil {
		largeTurns <- struct{}{}
		s.small, s.bytes = s.bytes, *largeBuffers.Get().(*[]byte)
	}
	if cap(s.bytes) < size {
		s.bytes = make([]byte, size)
	}
}

// The turns that bound large copies of expanded records. One is taken before any
// of largeTurns, never while holding one.
var largeRewrites, hugeRewrites = make(chan struct{}, 4), make(chan struct{}, 1)

const hugeRewriteSize = 16 << 20

// rewrite runs work that copies up to limit bytes of expanded records. Their
// size is not known, so it starts with a small limit, which needs no turn.
func rewrite[Result any](limit int, work func(limit int) (Result, error)) (Result, error) {
	inTurn := func(turns chan struct{}, limit int) (Result, error) {
		turns <- struct{}{}
		defer func() { <-turns }()
		return work(limit)
	}
	result, err := work(largeScratchSize)
	if errors.Is(err, errTooExpanded) {
		result, err = inTurn(largeRewrites, hugeRewriteSize)
	}
	if errors.Is(err, errTooExpanded) {
		result, err = inTurn(hugeRewrites, limit)
	}
	return result, err
}

// expansionLimit is how far produced records of this size may grow.
func expansionLimit(size int) int { return max(maxExpansion, maxExpansionRatio*size) }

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

func (s *scratch) expandGzip(dst, src []byte) (n int, err error) {
	if s.gzip == nil {
		s.gzip = new(gzip.Reader)
	}
	s.source.Reset(src)
	if err := s.gzip.Reset(&s.source); err != nil {
		return 0, err
	}
	for n < len(dst) {
		read, err := s.gzip.Read(dst[n:])
		if n += read; errors.Is(err, io.EOF) {
			return n, nil
		} else if err != nil {
			return 0, err
		}
	}
	return 0, errNoRoom
}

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

// Compressors are large, and each is made for one level. Making one fails only
// for a level out of range, and writing to memory never does.
var (
	gzipWriters  [gzip.BestCompression + 1]sync.Pool
	zstdEncoders [zstd.SpeedBestCompression + 1]sync.Pool
)

func appendGzip(dst, src []byte, level int) []byte {
	const zlibDefault = 6
	if level < gzip.BestSpeed || level > gzip.BestCompression {
		level = zlibDefault
	}
	w, ok := gzipWriters[level].Get().(*gzip.Writer)
	if !ok {
		w, _ = gzip.NewWriterLevel(nil, level)
	}
	defer gzipWriters[level].Put(w)
	out := bytes.NewBuffer(dst)
	w.Reset(out)
	_, _ = w.Write(src)
	_ = w.Close()
	return out.Bytes()
}

func appendZstd(dst, src []byte, level zstd.EncoderLevel) []byte {
	encoder, ok := zstdEncoders[level].Get().(*zstd.Encoder)
	if !ok {
		encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20))
	}
	defer zstdEncoders[level].Put(encoder)
	return encoder.EncodeAll(src, dst)
}
