package disk

import (
	"errors"
	"io"
	"sync"
	"syscall"

	"klamm/internal/vfs"
)

// Send copies n bytes to a socket inside the kernel, or gives io.EOF if the file
// has been cut short of that. It waits for the socket outside the disk's gate.
func (p Pinned) Send(conn syscall.RawConn, position int64, n int) error {
	s := senders.Get().(*sender)
	defer senders.Put(s)
	s.from, s.position, s.left, s.err = p, position, n, nil
	if err := conn.Write(s.onWritable); err != nil {
		return err
	}
	return s.err
}

// sender is pooled because the function that a RawConn calls must be on the heap.
type sender struct {
	from       Pinned
	position   int64
	left       int
	err        error
	onWritable func(socket uintptr) bool
}

var senders = sync.Pool{New: func() any {
	s := new(sender)
	s.onWritable = s.send
	return s
}}

func (s *sender) send(socket uintptr) (done bool) {
	for s.left > 0 && s.err == nil {
		var sent int
		err := s.from.call(func(h vfs.File) (err error) {
			sent, err = h.Send(socket, s.position, s.left)
			return err
		})
		s.position, s.left = s.position+int64(sent), s.left-sent
		switch {
		case errors.Is(err, syscall.EAGAIN):
			return s.left == 0
		case errors.Is(err, syscall.EINTR):
		case err == nil && sent == 0:
			s.err = io.EOF
		default:
			s.err = err
		}
	}
	return true
}
