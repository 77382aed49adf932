//go:build full

package holes

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/test/harness"
	"klamm/test/internal/proc"
)

// relay stands in front of a broker or ZooKeeper, whose requests are both framed
// by a length. It can delay one kind of Kafka request, or cut all connections.
type relay struct {
	t               *testing.T
	address, target string
	readRequest     func(io.Reader) ([]byte, error)
	stall           sync.RWMutex // Whoever holds it keeps all replies waiting.

	mu       sync.Mutex
	link     context.Context // Ends at a cut.
	endLink  context.CancelFunc
	heldKey  kmsg.Key
	released chan struct{} // Nil unless requests are being held.
	holding  int
	answered int // Bytes that have come back on connections where a request was held.
}

func startRelay(t *testing.T, target string) *relay { return startRelayOf(t, target, readFrame) }

func startRelayOf(t *testing.T, target string, readRequest func(io.Reader) ([]byte, error)) *relay {
	r := &relay{t: t, address: proc.FreeAddress(t), target: target, readRequest: readRequest}
	listener, err := net.Listen("tcp", r.address)
	require.NoError(t, err)
	r.mend()
	var running sync.WaitGroup
	running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			running.Go(func() { r.carry(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		r.cut()
		running.Wait()
	})
	return r
}

func (r *relay) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *relay) cut()  { r.locked(func() { r.endLink() }) }
func (r *relay) mend() { r.locked(func() { r.link, r.endLink = context.WithCancel(r.t.Context()) }) }

// hold delays the requests that come from now on, and lets go of any earlier ones.
func (r *relay) hold(key kmsg.Key) {
	r.locked(func() {
		if r.released != nil {
			close(r.released)
		}
		r.heldKey, r.released, r.holding, r.answered = key, make(chan struct{}), 0, 0
	})
}

func (r *relay) release() {
	r.locked(func() {
		close(r.released)
		r.released = nil
	})
}

// await waits for one of the relay's counts to leave zero.
func (r *relay) await(what string, count *int) {
	harness.Eventually(r.t, what, func() (err error) {
		r.locked(func() {
			if *count == 0 {
				err = errors.New("there is none yet")
			}
		})
		return err
	})
}

// carry delivers a held request even if its sender has given up, as a network does.
func (r *relay) carry(client net.Conn) {
	defer func() { _ = client.Close() }()
	var link context.Context
	r.locked(func() { link = r.link })
	server, err := (&net.Dialer{Timeout: time.Minute}).DialContext(link, "tcp", r.target)
	if err != nil {
		return
	}
	defer context.AfterFunc(link, func() { _, _ = client.Close(), server.Close() })()
	wasHeld := false // Guarded by mu.
	var replies sync.WaitGroup
	replies.Go(func() {
		defer func() { _ = client.Close() }()
		for buffer := make([]byte, 1<<16); ; {
			n, err := server.Read(buffer)
			r.locked(func() {
				if wasHeld {
					r.answered += n
				}
			})
			r.stall.RLock()
			_, writeErr := client.Write(buffer[:n])
			r.stall.RUnlock()
			if err != nil || writeErr != nil {
				return
			}
		}
	})
	for frame, err := r.readRequest(client); err == nil; frame, err = r.readRequest(client) {
		if released := r.holdUp(frame); released != nil {
			select {
			case <-released:
			case <-link.Done():
			}
			r.locked(func() { wasHeld = true })
		}
		_, _ = server.Write(frame) // A failure ends the replies, and so the client.
	}
	_ = server.(*net.TCPConn).CloseWrite()
	replies.Wait()
	_ = server.Close()
}

func (r *relay) holdUp(frame []byte) (released chan struct{}) {
	r.locked(func() {
		if r.released != nil && kmsg.Key(binary.BigEndian.Uint16(frame[4:])) == r.heldKey {
			released = r.released
			r.holding++
		}
	})
	return released
}

// readFrame returns the frame with its length.
func readFrame(from io.Reader) ([]byte, error) {
	length := make([]byte, 4)
	if _, err := io.ReadFull(from, length); err != nil {
		return nil, err
	}
	frame := slices.Concat(length, make([]byte, binary.BigEndian.Uint32(length)))
	_, err := io.ReadFull(from, frame[4:])
	return frame, err
}

// readAny is for a protocol without frames.
func readAny(from io.Reader) ([]byte, error) {
	buffer := make([]byte, 1<<12)
	n, err := from.Read(buffer)
	return buffer[:n], err
}
