package bench_test

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/internal/record"
	"klamm/test/harness"
	"klamm/test/internal/proc"
)

// The bare loop shows what the kernel alone costs. It checks nothing and indexes
// nothing: it moves bytes from a socket to a file, and back with sendfile. It is
// this program again, in a process of its own so that it has its own CPU time.

const (
	bareDirVariable = "KLAMM_BARE_LOOP_DIR"
	// brokersSendBuffer is the default of socket.send.buffer.bytes.
	brokersSendBuffer = 102400
)

// bareOrder opens a connection to the bare loop.
type bareOrder struct {
	// Size is that of every message, each of which is answered with one byte.
	Size int32
	// Copies is to how many further files each is sent on before its answer.
	Copies int32
	// After Messages of them, every byte sent asks for ReadSize of the file.
	Messages, ReadSize int32
}

func dialBare(address string, order bareOrder) (*net.TCPConn, error) {
	socket, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	return socket.(*net.TCPConn), binary.Write(socket, binary.BigEndian, order)
}

func serveBare(address, dir string) error {
	listener, err := net.Listen("tcp", address)
	for err == nil {
		var socket net.Conn
		if socket, err = listener.Accept(); err == nil {
			go func() {
				_ = serveBareOrder(address, dir, socket) // The client sees the connection end.
				_ = socket.Close()
			}()
		}
	}
	return err
}

func serveBareOrder(address, dir string, socket net.Conn) error {
	var order bareOrder
	if err := binary.Read(socket, binary.BigEndian, &order); err != nil {
		return err
	}
	if err := socket.(*net.TCPConn).SetWriteBuffer(brokersSendBuffer); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "") // It goes with the directory.
	if err != nil {
		return err
	}
	followers := make([]*net.TCPConn, order.Copies)
	for i := range followers {
		if followers[i], err = dialBare(address, bareOrder{Size: order.Size, Messages: order.Messages}); err != nil {
			return err
		}
	}
	message, size, one := make([]byte, order.Size), int64(order.Size), make([]byte, 1)
	for i := range int64(order.Messages) {
		_, err := io.ReadFull(socket, message)
		if err == nil {
			_, err = file.WriteAt(message, i*size)
		}
		for _, follower := range followers {
			err = errors.Join(err, sendFile(follower, file, i*size, size))
		}
		for _, follower := range followers {
			err = errors.Join(err, second(follower.Read(one)))
		}
		if err = errors.Join(err, second(socket.Write(one))); err != nil {
			return err
		}
	}
	step := int64(order.ReadSize)
	for at := int64(0); err == nil && step > 0; at = (at + step) % (int64(order.Messages) * size / step * step) {
		if _, err = socket.Read(one); err == nil {
			err = sendFile(socket, file, at, step)
		}
	}
	return err
}

func second(_ int, err error) error { return err }

func sendFile(socket net.Conn, file *os.File, at, size int64) error {
	if _, err := file.Seek(at, io.SeekStart); err != nil {
		return err
	}
	_, err := io.CopyN(socket, file, size)
	return err
}

// bareLoop is a running one.
type bareLoop struct {
	*proc.Server
	address, dir string
}

func startBareLoop(b *testing.B) bareLoop {
	loop := bareLoop{proc.NewServer(b, "the bare loop"), proc.FreeAddress(b), b.TempDir()}
	cmd := exec.Command(os.Args[0], loop.address)
	cmd.Env = append(os.Environ(), bareDirVariable+"="+loop.dir)
	loop.Start(b, cmd)
	loop.Await(b, "the bare loop to listen", func() error {
		socket, err := dialBare(loop.address, bareOrder{})
		if err != nil {
			return err
		}
		return socket.Close()
	})
	return loop
}

func (l bareLoop) discard(b *testing.B) {
	l.Kill()
	require.NoError(b, os.RemoveAll(l.dir))
}

// fill opens a connection, and sends its messages with inFlight unanswered.
func (l bareLoop) fill(message []byte, order bareOrder) (net.Conn, error) {
	order.Size = int32(len(message))
	socket, err := dialBare(l.address, order)
	for i, answer := int32(0), make([]byte, 1); err == nil && i < order.Messages+inFlight; i++ {
		if i >= inFlight {
			_, err = socket.Read(answer)
		}
		if i < order.Messages {
			err = errors.Join(err, second(socket.Write(message)))
		}
	}
	return socket, err
}

func bareWriting(batch record.Batch) work {
	return func(b *testing.B, s *side, _ time.Duration) sample {
		loop, replicas := startBareLoop(b), len(s.Brokers)
		defer loop.discard(b)
		order := bareOrder{Copies: int32(replicas - 1), Messages: int32(roundBytes / replicas / partitions / len(batch))}
		primePages(b, roundBytes)
		return timeProcesses(b, []int{loop.PID()}, func() sample {
			return inParallel(b, partitions, func(int32) (sample, error) {
				socket, err := loop.fill(batch, order)
				if err != nil {
					return sample{}, err
				}
				return sample{bytes: int64(order.Messages) * int64(len(batch))}, socket.Close()
			})
		})
	}
}

func bareReading(b *testing.B, _ *side, length time.Duration) sample {
	loop, batch := startBareLoop(b), batchOf16KB()
	defer loop.discard(b)
	var sockets [partitions]net.Conn
	for i := range sockets {
		var err error
		sockets[i], err = loop.fill(batch, bareOrder{Messages: int32(readBytes / partitions / len(batch)), ReadSize: fetchBytes})
		require.NoError(b, err)
	}
	return timeProcesses(b, []int{loop.PID()}, func() sample {
		deadline := time.Now().Add(length)
		return inParallel(b, partitions, func(i int32) (s sample, err error) {
			for into := make([]byte, fetchBytes); err == nil && time.Now().Before(deadline); s.bytes += fetchBytes {
				err = errors.Join(second(sockets[i].Write(into[:1])), second(io.ReadFull(sockets[i], into)))
			}
			return s, errors.Join(err, sockets[i].Close())
		})
	})
}

// measureLimit takes Klamm and the bare loop in turn.
func measureLimit(b *testing.B, name, title string, sides []*side, ours, bare work) {
	i := slices.IndexFunc(sides, func(s *side) bool { return s.kind == harness.Klamm })
	if i < 0 {
		return
	}
	b.Run("limit-"+name, func(b *testing.B) {
		figures := []figure{mbPerCPU.aimingAt(0.7), megabytes.aimingAt(0.7)}
		for range *rounds {
			note(limitTable, title, limitTable.subject, ours(b, sides[i], *roundTime), figures...)
			note(limitTable, title, limitTable.other, bare(b, sides[i], *roundTime), figures...)
		}
	})
}
