package zkstore

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

const opMulti = 14

type fault int

const (
	noFault fault = iota
	dropRequest
	dropReply
)

// proxy stands between one client and ZooKeeper, and breaks their connection on demand.
type proxy struct {
	listener net.Listener
	target   string
	running  sync.WaitGroup

	mu       sync.Mutex
	conns    []net.Conn
	blocked  bool
	faults   []fault // For the next multis.
	multis   int
	silenced atomic.Bool // Bytes vanish, and connections stay open.
}

func startProxy(t *testing.T, target string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{listener: listener, target: target}
	p.running.Go(p.accept)
	t.Cleanup(func() {
		listener.Close()
		p.block(true)
		p.running.Wait()
	})
	return p
}

func (p *proxy) addr() string { return p.listener.Addr().String() }

// block cuts the connection and refuses new ones, or lets them through again.
func (p *proxy) block(blocked bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.blocked = blocked; blocked {
		for _, conn := range p.conns {
			conn.Close()
		}
	}
}

func (p *proxy) inject(f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, f)
}

func (p *proxy) multiCount() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.multis
}

func (p *proxy) nextMulti() (f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.multis++
	if len(p.faults) > 0 {
		f, p.faults = p.faults[0], p.faults[1:]
	}
	return f
}

func (p *proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.connect(client)
	}
}

func (p *proxy) connect(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.blocked {
		client.Close()
		return
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		client.Close()
		return
	}
	p.conns = append(p.conns, client, server)

	// A packet is its length, the call's id, and in a request the opcode.
	var doomedCall atomic.Int64
	doomedCall.Store(-1)
	callID := func(packet []byte) int64 { return int64(binary.BigEndian.Uint32(packet[4:])) }
	p.running.Go(func() {
		p.relay(client, server, func(packet []byte) bool {
			if binary.BigEndian.Uint32(packet[8:]) != opMulti {
				return true
			}
			f := p.nextMulti()
			if f == dropReply {
				doomedCall.Store(callID(packet))
			}
			return f != dropRequest
		})
	})
	p.running.Go(func() {
		p.relay(server, client, func(packet []byte) bool { return callID(packet) != doomedCall.Load() })
	})
}

// relay copies packets until pass refuses one, then cuts the connection.
func (p *proxy) relay(from, to net.Conn, pass func(packet []byte) bool) {
	defer from.Close()
	defer to.Close()
	for handshake := true; ; handshake = false {
		var length uint32
		if err := binary.Read(from, binary.BigEndian, &length); err != nil {
			return
		}
		packet := make([]byte, 4+length)
		binary.BigEndian.PutUint32(packet, length)
		if _, err := io.ReadFull(from, packet[4:]); err != nil || !handshake && !pass(packet) {
			return
		}
		if p.silenced.Load() {
			continue
		}
		if _, err := to.Write(packet); err != nil {
			return
		}
	}
}
