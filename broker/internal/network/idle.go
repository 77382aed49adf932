package network

import (
	"net"
	"sync/atomic"
	"time"
)

// timedSocket fails reads and writes once the connection has been idle for
// maxIdle, or for up to a sixteenth longer: moving a deadline on every call
// would cost more than the call.
type timedSocket struct {
	net.Conn
	maxIdle time.Duration // Not positive for no limit.
	opened  time.Time
	renewAt atomic.Int64 // In nanoseconds since opened.
}

func (s *timedSocket) Read(into []byte) (int, error) {
	s.markActive()
	return s.Conn.Read(into)
}

func (s *timedSocket) Write(data []byte) (int, error) {
	s.markActive()
	return s.Conn.Write(data)
}

func (s *timedSocket) markActive() {
	if age := time.Since(s.opened); s.maxIdle > 0 && int64(age) >= s.renewAt.Load() {
		s.renewAt.Store(int64(age + s.maxIdle/16))
		_ = s.SetDeadline(s.idleAt()) // Fails only once closed.
	}
}

// idleAt returns the zero time if there is no limit.
func (s *timedSocket) idleAt() time.Time {
	if s.maxIdle <= 0 {
		return time.Time{}
	}
	return s.opened.Add(time.Duration(s.renewAt.Load())).Add(s.maxIdle)
}
