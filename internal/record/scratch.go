package record

import (
	"bytes"
	"errors"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"klamm/kafka"
)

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
