package record

import (
	"errors"
	"fmt"
	"io"
	"sync"
)

// How much a Scanner reads at a time.
const (
	// Skim suits a walk over headers: it spans the usual gap between index entries.
	Skim = 4<<10 + 512
	// Bulk suits reading whole batches, and still fits the processor's cache.
	Bulk = 256 << 10
)

// BadBatch says that a file holds something other than a batch.
type BadBatch struct {
	Position int64
	Reason   string
}

func (b *BadBatch) Error() string { return fmt.Sprintf("at byte %d: %s", b.Position, b.Reason) }

// Scanner walks the batches in a stretch of a file, reading no more of them
// than it is asked for.
type Scanner struct {
	Header         // Of the current batch.
	Position int64 // Of the current batch; after the last, where the scan stopped.

	file      io.ReaderAt
	next, end int64
	readSize  int
	window    []byte
	windowAt  int64
	err       error
}

var scanners = sync.Pool{New: func() any { return new(Scanner) }}

// Scan starts a scan of the bytes from start to end. It must be closed.
func Scan(file io.ReaderAt, start, end int64, readSize int) *Scanner {
	s := scanners.Get().(*Scanner)
	*s = Scanner{file: file, Position: start, next: start, end: end, readSize: readSize, window: s.window[:0]}
	return s
}

// Close returns what ended the scan early: a *BadBatch, or the file's error.
func (s *Scanner) Close() error {
	err := s.err
	if s.file = nil; cap(s.window) <= largeScratchSize {
		scanners.Put(s)
	}
	return err
}

// Next moves to the next batch, and reports whether there is one.
func (s *Scanner) Next() bool {
	if s.err != nil {
		return false
	}
	if s.Position = s.next; s.Position >= s.end {
		return false
	}
	head := s.read(int(min(HeaderSize, s.end-s.Position)))
	if s.err != nil {
		return false
	}
	err := s.Parse(head)
	if err == nil && int64(s.Size) > s.end-s.Position {
		err = ErrIncomplete
	}
	if err != nil {
		s.Reject(err)
		return false
	}
	s.next += int64(s.Size)
	return true
}

// Reject ends the scan because the current batch is bad.
func (s *Scanner) Reject(reason error) {
	s.err = &BadBatch{Position: s.Position, Reason: reason.Error()}
}

// Unverified returns the current batch, valid until Next. If it cannot be read
// the scan ends, and the result is nil.
func (s *Scanner) Unverified() Batch { return s.read(s.Size) }

// Batch is Unverified, and also ends the scan if the CRC is wrong.
func (s *Scanner) Batch() Batch {
	batch := s.Unverified()
	if batch == nil {
		return nil
	}
	if err := batch.Verify(); err != nil {
		s.Reject(err)
		return nil
	}
	return batch
}

// read returns n bytes from the current position.
func (s *Scanner) read(n int) []byte {
	var kept []byte
	if at := s.Position - s.windowAt; at < int64(len(s.window)) {
		if kept = s.window[at:]; n <= len(kept) {
			return kept[:n]
		}
	}
	size := int(min(int64(max(n+HeaderSize, s.readSize)), s.end-s.Position))
	if cap(s.window) < size {
		s.window = make([]byte, size)
	}
	s.window, s.windowAt = s.window[:size], s.Position
	have := copy(s.window, kept)
	if _, s.err = s.file.ReadAt(s.window[have:], s.Position+int64(have)); s.err != nil {
		if errors.Is(s.err, io.EOF) {
			s.Reject(ErrIncomplete)
		}
		return nil
	}
	return s.window[:n]
}
