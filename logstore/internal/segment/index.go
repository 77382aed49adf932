package segment

import (
	"errors"
	"io"
	"sort"
	"sync"

	"klamm/internal/logfile"
	"klamm/logstore/internal/disk"
)

const (
	// indexChunk is how many bytes of entries are gathered for one write.
	indexChunk = 1 << 10
	// searchWindow is how few entries a search reads whole.
	searchWindow = 512
)

// entry holds one encoded entry of either index.
type entry [logfile.TimeEntrySize]byte

// index is a file of sorted entries of one size, the latest of which may still
// be in memory. Only the segment's owner changes it, and anyone may search it.
type index struct {
	file  *disk.File
	width int

	mu      sync.Mutex // Never held while reading the file.
	written int        // Entries in the file, padding included; -1 until first needed.
	pending []byte
}

func (x *index) count() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.written + len(x.pending)/x.width
}

func (x *index) add(encoded []byte) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.pending = append(x.pending, encoded...)
}

// write moves the pending entries to the file, if they have at least so many bytes.
func (x *index) write(least int) error {
	if len(x.pending) < least {
		return nil
	}
	if err := x.file.Write(x.pending, int64(x.written*x.width)); err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.written, x.pending = x.written+len(x.pending)/x.width, x.pending[:0]
	return nil
}

// finish writes all entries, to a file that then exists even if there are none.
func (x *index) finish() error {
	if err := x.write(1); err != nil {
		return err
	}
	x.mu.Lock()
	x.pending = nil
	x.mu.Unlock()
	x.file.Rest()
	return x.file.Create()
}

// keep drops all but the first n entries.
func (x *index) keep(n int) error {
	x.mu.Lock()
	inFile := min(n, x.written)
	x.written, x.pending = inFile, x.pending[:(n-inFile)*x.width]
	x.mu.Unlock()
	if size, err := x.file.Size(); err != nil || size == int64(inFile*x.width) {
		return err
	}
	return x.file.Truncate(int64(inFile * x.width))
}

// length returns how many bytes of entries the file has.
func (x *index) length() (int64, error) {
	x.mu.Lock()
	written := x.written
	x.mu.Unlock()
	if written >= 0 {
		return int64(written * x.width), nil
	}
	size, err := x.file.Size()
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.written < 0 && err == nil {
		x.written = int(size) / x.width
	}
	return int64(x.written * x.width), err
}

// search counts the entries at the front that satisfy before, and returns the
// last of them.
func (x *index) search(before func(entry) bool) (n int, last entry, err error) {
	x.mu.Lock()
	written := x.written
	n, last = x.searchBytes(x.pending, before)
	x.mu.Unlock()
	if n > 0 {
		return written + n, last, nil
	}
	if written < 0 {
		length, err := x.length()
		if err != nil {
			return 0, last, err
		}
		written = int(length) / x.width
	}
	n, last, err = x.searchFile(written, before)
	if errors.Is(err, io.EOF) { // The index was cut meanwhile, and no entry is a safe answer.
		return 0, last, nil
	}
	return n, last, err
}

var windows = sync.Pool{New: func() any { return new([searchWindow * logfile.TimeEntrySize]byte) }}

func (x *index) searchFile(count int, before func(entry) bool) (n int, last entry, err error) {
	window := windows.Get().(*[searchWindow * logfile.TimeEntrySize]byte)
	defer windows.Put(window)
	for low, high := 0, count; low < high; {
		from, length := (low+high)/2, 1
		if high-low <= searchWindow {
			from, length = low, high-low
		}
		entries := window[:length*x.width]
		if _, err := x.file.ReadAt(entries, int64(from*x.width)); err != nil {
			return 0, last, err
		}
		found, e := x.searchBytes(entries, before)
		if found > 0 {
			low, n, last = from+found, from+found, e
		}
		if found < length {
			high = from + found
		}
	}
	return n, last, nil
}

func (x *index) searchBytes(entries []byte, before func(entry) bool) (n int, last entry) {
	at := func(i int) (e entry) {
		copy(e[:], entries[i*x.width:][:x.width])
		return e
	}
	n = sort.Search(len(entries)/x.width, func(i int) bool {
		e := at(i)
		return logfile.IsPadding(e[:]) || !before(e)
	})
	if n > 0 {
		last = at(n - 1)
	}
	return n, last
}
