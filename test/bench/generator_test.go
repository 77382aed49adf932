package bench_test

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"klamm/internal/record"
	"klamm/internal/wire"
	"klamm/kafka"
	"klamm/test/harness"
)

// The generator shares the machine with the brokers, so it does as little as it
// can: it sends batches that were encoded beforehand.

const inFlight = 5

// conn is a connection to one broker, on which every request has the same id.
type conn struct {
	net.Conn
	in    *bufio.Reader
	frame []byte
}

func dial(broker *harness.Broker) (*conn, error) {
	socket, err := net.Dial("tcp", broker.Addr)
	if err != nil {
		return nil, err
	}
	return &conn{Conn: socket, in: bufio.NewReader(socket)}, socket.SetDeadline(time.Now().Add(10 * time.Minute))
}

// encode uses the client id that may also write to internal topics.
func encode(request kmsg.Request) []byte {
	frame, err := wire.AppendRequest(nil, request, 0, "__admin_client")
	if err != nil {
		panic(err)
	}
	return frame
}

func (c *conn) receive(request kmsg.Request) (kmsg.Response, error) {
	var length [wire.LengthSize]byte
	if _, err := io.ReadFull(c.in, length[:]); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(length[:]))
	c.frame = slices.Grow(c.frame[:0], size)[:size]
	if _, err := io.ReadFull(c.in, c.frame); err != nil {
		return nil, err
	}
	return wire.ReadResponse(c.frame, request, 0)
}

// inParallel runs work n times at once, and adds up what they measure.
func inParallel(b *testing.B, n int32, work func(i int32) (sample, error)) (total sample) {
	samples := make([]sample, n)
	var group errgroup.Group
	for i := range n {
		group.Go(func() (err error) {
			samples[i], err = work(i)
			return err
		})
	}
	require.NoError(b, group.Wait())
	for _, s := range samples {
		total.count, total.bytes = total.count+s.count, total.bytes+s.bytes
		total.latencies = append(total.latencies, s.latencies...)
	}
	return total
}

// buildBatch makes a batch of count records, without idempotence or compression.
func buildBatch(count int, content func(i int) (key, value []byte)) record.Batch {
	var builder record.Builder
	builder.Start(record.Header{Epoch: kafka.NoLeaderEpoch, ProducerID: kafka.NoProducerID, ProducerEpoch: -1, BaseSequence: record.NoSequence})
	now := kafka.TimestampOf(time.Now())
	for i := range count {
		key, value := content(i)
		builder.Add(&record.Record{Offset: kafka.Offset(i), Timestamp: now, Key: key, Value: value})
	}
	return builder.Finish(record.Levels{})
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func plainBatch(count, size int) record.Batch {
	value := randomBytes(size)
	return buildBatch(count, func(int) ([]byte, []byte) { return nil, value })
}

func produceRequest(topic string, partition int32, batch record.Batch) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 11, Acks: -1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}},
	}}}
}

// pump sends the frames that next returns until it returns nil, with inFlight
// unanswered, and checks that each batch of perBatch records follows the last.
func pump(broker *harness.Broker, perBatch int64, next func(now time.Time) []byte) (s sample, err error) {
	c, err := dial(broker)
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	kind, sentAt, more := produceRequest("", 0, nil), make(chan time.Time, inFlight), true
	for end := int64(-1); ; {
		for more && len(sentAt) < inFlight {
			now := time.Now()
			frame := next(now)
			if more = frame != nil; !more {
				break
			}
			if _, err := c.Write(frame); err != nil {
				return s, err
			}
			sentAt <- now
			s.bytes += int64(len(frame))
		}
		if len(sentAt) == 0 {
			return s, nil
		}
		response, err := c.receive(kind)
		if err != nil {
			return s, err
		}
		result := response.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
		if result.ErrorCode != 0 || (end >= 0 && result.BaseOffset != end) {
			return s, fmt.Errorf("a write expected at offset %d got offset %d and %w", end, result.BaseOffset, kafka.ErrorCode(result.ErrorCode))
		}
		end, s.count = result.BaseOffset+perBatch, s.count+perBatch
		s.latencies = append(s.latencies, time.Since(<-sentAt))
	}
}

// write sends one batch to every partition over and over, until a deadline or
// until the topic has had size bytes.
func (t topic) write(b *testing.B, batch record.Batch, deadline time.Time, size int64) sample {
	return inParallel(b, partitions, func(partition int32) (sample, error) {
		frame, left := encode(produceRequest(t.name, partition, batch)), size/partitions
		return pump(t.leader(partition), int64(batch.Header().Count), func(now time.Time) []byte {
			if left -= int64(len(frame)); left < 0 || now.After(deadline) {
				return nil
			}
			return frame
		})
	})
}

// stored returns how many offsets a consumer can read.
func (t topic) stored(b *testing.B) (total int64, err error) {
	ends, err := t.Admin(b).ListEndOffsets(harness.Context(b), t.name)
	for _, end := range ends[t.name] {
		total += end.Offset
	}
	return total, errors.Join(err, ends.Error())
}

func (t topic) requireStored(b *testing.B, want int64) {
	total, err := t.stored(b)
	require.NoError(b, err)
	require.Equal(b, want, total)
}

// read fetches one partition from start to end, over and over. It counts only
// whole batches.
func (t topic) read(partition int32, deadline time.Time) (s sample, err error) {
	c, err := dial(t.leader(partition))
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	request := kmsg.NewPtrFetchRequest()
	request.Version = 12
	request.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
	asked := &request.Topics[0].Partitions[0]
	asked.Partition, asked.PartitionMaxBytes = partition, 1<<20
	for sentAt := time.Now(); sentAt.Before(deadline); sentAt = time.Now() {
		if _, err := c.Write(encode(request)); err != nil {
			return s, err
		}
		response, err := c.receive(request)
		if err != nil {
			return s, err
		}
		s.latencies = append(s.latencies, time.Since(sentAt))
		result := response.(*kmsg.FetchResponse).Topics[0].Partitions[0]
		var header record.Header
		batches := result.RecordBatches
		for _, err := record.Next(batches, &header); err == nil && int64(header.First) == asked.FetchOffset; _, err = record.Next(batches, &header) {
			asked.FetchOffset, batches = int64(header.Last)+1, batches[header.Size:]
			s.count, s.bytes = s.count+int64(header.Count), s.bytes+int64(header.Size)
		}
		if len(batches) == len(result.RecordBatches) {
			return s, fmt.Errorf("no batch at offset %d: %w", asked.FetchOffset, kafka.ErrorCode(result.ErrorCode))
		}
		asked.FetchOffset %= result.HighWatermark
	}
	return s, nil
}
