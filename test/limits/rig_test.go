//go:build full && linux

package limits

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wire"
	"klamm/test/harness"
	"klamm/test/internal/proc"
)

const mib = 1 << 20

// usePlainBuild keeps the race detector out of the brokers, whose memory it would multiply.
func usePlainBuild(t *testing.T) {
	if os.Getenv("KLAMM_BIN") == "" {
		path := filepath.Join(t.TempDir(), "klamm")
		harness.Program("go", "build", "-o", path, "klamm/cmd/klamm").Run(t)
		t.Setenv("KLAMM_BIN", path)
	}
}

// dial returns a connection that the caller closes.
func dial(t *testing.T, address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	require.NoError(t, conn.SetDeadline(time.Now().Add(proc.Patience)))
	return conn
}

func frameOf(t *testing.T, request kmsg.Request) []byte {
	frame, err := wire.AppendRequest(nil, request, 0, "")
	require.NoError(t, err)
	return frame
}

// readFrame gives an error if the broker hangs up instead.
func readFrame(conn net.Conn) ([]byte, error) {
	var length uint32
	if err := binary.Read(conn, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	frame := make([]byte, length)
	_, err := io.ReadFull(conn, frame)
	return frame, err
}

func fetchOf(version int16, topic string) *kmsg.FetchRequest {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = mib
	return &kmsg.FetchRequest{Version: version, ReplicaID: -1, MaxBytes: mib, Topics: []kmsg.FetchRequestTopic{
		{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}},
	}}
}

// figure finds the number after a name at the start of a line.
func figure(t *testing.T, text, name string) float64 {
	found := regexp.MustCompile(`(?m)^` + name + `\s+(\S+)`).FindStringSubmatch(text)
	require.NotNil(t, found, name)
	number, err := strconv.ParseFloat(found[1], 64)
	require.NoError(t, err)
	return number
}
