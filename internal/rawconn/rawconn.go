// Package rawconn writes bytes to a socket that is otherwise fed by sendfile.
package rawconn

import (
	"cmp"
	"syscall"
)

// Sender may be kept from one write to the next, which then allocates nothing:
// the function that a RawConn calls must be on the heap.
type Sender struct {
	data       []byte
	flags      int
	err        error
	onWritable func(socket uintptr) (done bool)
}

// Send writes all of data with sendmsg's flags, and waits for the socket as need be.
func (s *Sender) Send(socket syscall.RawConn, data []byte, flags int) error {
	if s.onWritable == nil {
		s.onWritable = s.attempt
	}
	s.data, s.flags, s.err = data, flags, nil
	err := socket.Write(s.onWritable)
	s.data = nil
	return cmp.Or(err, s.err)
}

func (s *Sender) attempt(socket uintptr) (done bool) {
	for len(s.data) > 0 && s.err == nil {
		switch n, err := syscall.SendmsgN(int(socket), s.data, nil, nil, s.flags); err {
		case nil:
			s.data = s.data[n:]
		case syscall.EINTR:
		case syscall.EAGAIN:
			return false
		default:
			s.err = err
		}
	}
	return true
}
