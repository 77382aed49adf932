package network

import (
	"io"
	"net"
	"runtime"
	"syscall"
)

// A large frame arrives in many packets, and each would wake its reader. The
// kernel can be asked to wait for more of them, within these bounds.
const (
	lowWaterFrom = 128 << 10
	maxLowWater  = 1 << 20
)

// lowWater is a plain socket's SO_RCVLOWAT. A mark above what the peer is yet to
// send would hang the reader, so every read must follow a call of expect.
type lowWater struct {
	socket syscall.RawConn // Nil if there is no mark to set.
	bytes  int             // Zero for the kernel's default.
}

func lowWaterOf(source io.Reader) (mark lowWater) {
	if conn, plain := source.(*net.TCPConn); plain && runtime.GOOS == "linux" {
		mark.socket, _ = conn.SyscallConn() // Fails only once closed.
	}
	return mark
}

// expect says that the peer owes at least so many bytes.
func (m *lowWater) expect(missing int) error {
	wanted := 0
	if missing >= lowWaterFrom {
		wanted = min(missing, maxLowWater)
	}
	if wanted == m.bytes || m.socket == nil {
		return nil
	}
	return m.set(wanted)
}

func (m *lowWater) set(bytes int) (failure error) {
	m.bytes = bytes
	if err := m.socket.Control(func(fd uintptr) {
		failure = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, max(bytes, 1))
	}); err != nil {
		return err
	}
	return failure
}
