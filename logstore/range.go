package logstore

import (
	"errors"
	"io"
	"syscall"

	"klamm/internal/rawconn"
	"klamm/kafka"
	"klamm/logstore/internal/disk"
)

// Range is a run of whole batches in a file. The zero value is empty. A Range
// stays readable until Release, even if its segment is deleted. If the log is
// truncated below its end, reading it fails; it never yields other batches.
type Range struct {
	file     disk.Pinned
	dir      *directory
	position int64
	size     int
	more     bool
	aborted  []AbortedTransaction
	memory   Memory // If set, it has the batches in place of a file.
}

// Memory holds batches, which do not change until Release.
type Memory interface {
	Batches() []byte
	Release()
}

// RangeOf returns a Range of so many bytes from a position in memory, after which
// there are more. It takes over the duty to release the memory, which may be nil
// if the size is 0.
func RangeOf(memory Memory, position, size int, aborted []AbortedTransaction) Range {
	return Range{memory: memory, position: int64(position), size: size, aborted: aborted, more: true}
}

func (r Range) inMemory() []byte { return r.memory.Batches()[r.position:][:r.size] }

// Len returns the number of bytes.
func (r Range) Len() int { return r.size }

// More reports whether the log had further batches within the reader's limit.
func (r Range) More() bool { return r.more }

// Aborted returns the aborted transactions that overlap a read ToLastStable.
func (r Range) Aborted() []AbortedTransaction { return r.aborted }

// Release lets go of the file. Call it once for each Read.
func (r Range) Release() {
	if r.memory != nil {
		r.memory.Release()
	}
	r.file.Release()
}

var errTruncated = kafka.Errorf(kafka.NotLeaderOrFollower, "the log was truncated while it was being read")

// ReadInto copies the batches to dst, or as much of them as it holds.
func (r Range) ReadInto(dst []byte) error { return r.ReadPart(dst, 0) }

// ReadPart is ReadInto without the first skip bytes.
func (r Range) ReadPart(dst []byte, skip int) error {
	if r.size == 0 {
		return nil
	}
	if r.memory != nil {
		copy(dst, r.inMemory()[skip:])
		return nil
	}
	err := r.file.Read(dst[:min(len(dst), r.size-skip)], r.position+int64(skip))
	if errors.Is(err, io.EOF) {
		return errTruncated
	}
	return r.dir.failed(err)
}

// SendTo copies the batches from the page cache to a socket. After an error an
// unknown part of them has been sent.
func (r Range) SendTo(conn syscall.RawConn) error {
	if r.size == 0 {
		return nil
	}
	if r.memory != nil {
		return new(rawconn.Sender).Send(conn, r.inMemory(), 0)
	}
	switch err := r.file.Send(conn, r.position, r.size); {
	case errors.Is(err, io.EOF):
		return errTruncated
	case errors.Is(err, syscall.EIO): // Any other error is the socket's.
		return r.dir.failed(err)
	default:
		return err
	}
}
