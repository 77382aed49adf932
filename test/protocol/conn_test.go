// Package protocol_test sends hand-made requests. Most go to Klamm and to the
// reference Kafka alike, and the answers must be the same.
package protocol_test

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wire"
	"klamm/test/internal/proc"
)

// conn is a connection that sends exactly what it is given.
type conn struct {
	net.Conn
	t              *testing.T
	sent, answered int32
}

const localhost = "127.0.0.1"

func dial(t *testing.T, address string) *conn { return dialFrom(t, localhost, address) }

func dialFrom(t *testing.T, client, address string) *conn {
	t.Helper()
	socket, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(client)}}).Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return &conn{Conn: socket, t: t}
}

func (c *conn) send(version int16, request kmsg.Request) {
	c.t.Helper()
	request.SetVersion(version)
	c.sent++
	frame, err := wire.AppendRequest(nil, request, c.sent, "test")
	require.NoError(c.t, err)
	_, err = c.Write(frame)
	require.NoError(c.t, err)
}

func (c *conn) frame() ([]byte, error) { return c.frameWithin(proc.Patience) }

func (c *conn) frameWithin(patience time.Duration) ([]byte, error) {
	require.NoError(c.t, c.SetReadDeadline(time.Now().Add(patience)))
	var length uint32
	if err := binary.Read(c, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	frame := make([]byte, length)
	_, err := io.ReadFull(c, frame)
	return frame, err
}

// receive also holds the bytes of the response equal to kmsg's own encoding.
func (c *conn) receive(request kmsg.Request) kmsg.Response {
	c.t.Helper()
	frame, err := c.frame()
	require.NoError(c.t, err, "%s v%d", kmsg.NameForKey(request.Key()), request.GetVersion())
	c.answered++
	response, err := wire.ReadResponse(frame, request, c.answered)
	require.NoError(c.t, err)
	if body := response.AppendTo(nil); request.Key() == int16(kmsg.Fetch) {
		require.Equal(c.t, body, frame[len(frame)-len(body):])
	}
	return response
}

func (c *conn) do(version int16, request kmsg.Request) kmsg.Response {
	c.t.Helper()
	c.send(version, request)
	return c.receive(request)
}

func (c *conn) requireHangUp() {
	c.t.Helper()
	frame, err := c.frame()
	require.Error(c.t, err, "got a frame: %x", frame)
	var timeout net.Error
	require.False(c.t, errors.As(err, &timeout) && timeout.Timeout(), "the connection stayed open")
}

// someTime is recent enough for a producer's state not to expire.
var someTime = time.Now().UnixMilli()

// batch returns an uncompressed batch of values, a millisecond apart. change
// may edit it before its length and checksum are worked out.
func batch(change func(*kmsg.RecordBatch), values ...string) []byte {
	last := len(values) - 1
	b := kmsg.RecordBatch{
		Magic: 2, PartitionLeaderEpoch: -1, LastOffsetDelta: int32(last), NumRecords: int32(len(values)),
		FirstTimestamp: someTime, MaxTimestamp: someTime + int64(last), ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for i, value := range values {
		r := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: int64(i), Value: []byte(value)}
		body := r.AppendTo(nil)[1:] // Without its length, which is still 0.
		b.Records = append(kbin.AppendVarint(b.Records, int32(len(body))), body...)
	}
	if change != nil {
		change(&b)
	}
	encoded := b.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[8:], uint32(len(encoded)-12))
	binary.BigEndian.PutUint32(encoded[17:], crc32.Checksum(encoded[21:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}

func fromProducer(id int64, epoch int16, sequence int32) func(*kmsg.RecordBatch) {
	return func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = id, epoch, sequence }
}

// oldMessage returns one message in the format of magic 1.
func oldMessage(value string) []byte {
	encoded := (&kmsg.MessageV1{Magic: 1, Timestamp: someTime, Value: []byte(value)}).AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[8:], uint32(len(encoded)-12))
	binary.BigEndian.PutUint32(encoded[12:], crc32.ChecksumIEEE(encoded[16:]))
	return encoded
}

func produce(topic string, partition int32, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}},
	}}}
}

func produced(response kmsg.Response) kmsg.ProduceResponseTopicPartition {
	return response.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
}

// topicRef is a topic under both of the names that requests use.
type topicRef struct {
	name string
	id   [16]byte
}

// fetch asks for partition i from offsets[i].
func (topic topicRef) fetch(offsets ...int64) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic.name, TopicID: topic.id}}
	for partition, offset := range offsets {
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = int32(partition), offset, 1<<20
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, asked)
	}
	return request
}

func createTopic(name string, partitions int32, settings ...string) *kmsg.CreateTopicsRequest {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}
	for i := 0; i < len(settings); i += 2 {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: settings[i], Value: &settings[i+1]})
	}
	return &kmsg.CreateTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{topic}}
}

func (c *conn) newTopic(name string, partitions int32, settings ...string) topicRef {
	c.t.Helper()
	created := c.do(7, createTopic(name, partitions, settings...)).(*kmsg.CreateTopicsResponse).Topics[0]
	require.Zero(c.t, created.ErrorCode)
	return topicRef{name, created.TopicID}
}
