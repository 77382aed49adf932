package network

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func framed(payload []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...)
}

// choppyReader returns a random part of what is asked for, as a socket does.
type choppyReader struct {
	io.Reader
	random *rand.Rand
}

func (r choppyReader) Read(into []byte) (int, error) {
	return r.Reader.Read(into[:1+r.random.IntN(len(into))])
}

func TestFramesSurviveAnySplitOfTheStream(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var stream []byte
		var payloads [][]byte
		for range 30 {
			payload := make([]byte, random.IntN(1<<random.IntN(20)))
			_, _ = rand.NewChaCha8([32]byte{byte(len(payloads))}).Read(payload)
			stream, payloads = append(stream, framed(payload)...), append(payloads, payload)
		}
		reader := NewFrameReader(choppyReader{bytes.NewReader(stream), random}, 1<<20)
		for i, payload := range payloads {
			frame, err := reader.Next()
			require.NoError(t, err)
			require.True(t, bytes.Equal(payload, frame), "seed %d, frame %d", seed, i)
		}
		_, err := reader.Next()
		require.ErrorIs(t, err, io.EOF)
		require.Nil(t, reader.borrowed, "an idle connection holds no pooled buffer")
	}
}

func TestTheBufferFollowsTheBytesThatArrive(t *testing.T) {
	const claimed = 100 << 20
	for arrived, allowed := range map[int]int{10: idleBufferSize, 5000: smallestPooled, 1 << 20: 4 << 20} {
		stream := append(binary.BigEndian.AppendUint32(nil, claimed), make([]byte, arrived)...)
		reader := NewFrameReader(bytes.NewReader(stream), claimed)
		_, err := reader.Next()
		require.ErrorIs(t, err, io.EOF)
		require.LessOrEqual(t, len(reader.buffer), allowed)
	}
}

func TestImpossibleLengthsAreRefused(t *testing.T) {
	for _, start := range []string{"\xff\xff\xff\xff", "GET / HTTP/1.1", "\x00\x00\x04\x01"} {
		_, err := NewFrameReader(bytes.NewReader([]byte(start)), 1024).Next()
		require.ErrorIs(t, err, errBadLength)
	}
}

// Each frame is answered before the next is sent, so a reader that waited for
// more than a frame has would hang.
func TestLargeAndSmallFramesAlternateOnASocket(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { require.NoError(t, listener.Close()) }()
	for _, receiveBuffer := range []int{0, 102400} {
		sender, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		receiver, err := listener.Accept()
		require.NoError(t, err)
		sizeBuffers(receiver.(*net.TCPConn), 0, receiveBuffer)
		require.NoError(t, receiver.SetDeadline(time.Now().Add(time.Minute)))
		reader := NewFrameReader(receiver, 8<<20)
		for _, size := range []int{lowWaterFrom + 5000, 1, 3 << 20, 0, lowWaterFrom, 600 << 10, 100} {
			sent := make(chan error)
			go func() {
				_, err := sender.Write(framed(make([]byte, size)))
				sent <- err
			}()
			frame, err := reader.Next()
			require.NoError(t, err)
			require.Len(t, frame, size)
			require.NoError(t, <-sent)
		}
		require.NoError(t, receiver.Close())
		require.NoError(t, sender.Close())
	}
}
