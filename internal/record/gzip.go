package record

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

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

// gzipWriters has a pool for each level, since a writer is large and is made for
// one. Making it fails only for a level out of range, and writing to memory never does.
var gzipWriters [gzip.BestCompression + 1]sync.Pool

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
