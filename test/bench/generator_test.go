package bench_test

import (
	"bufio"
	"crypto/tls"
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

// overTLS holds the client's side for each broker that listens with TLS.
var overTLS = map[*harness.Broker]*tls.Config{}

func dial(broker *harness.Broker) (*conn, error) {
	socket, err := net.Dial("tcp", broker.Addr)
	if err != nil {
		return nil, err
	}
	if client := overTLS[broker]; client != nil {
		socket = tls.Client(socket, client)
	}
	return &conn{Conn: socket, in: bufio.NewReader(socket)}, socket.SetDeadline(time.Now().Add(10 * time.Minute))
}

func mustDial(b *testing.B, broker *harness.Broker) *conn {
	c, err := dial(broker)
	require.NoError(b, err)
	return c
}

func (c *conn) mustClose(b *testing.B) { require.NoError(b, c.Close()) }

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

// exchange sends a request, which frame holds encoded, and returns its response.
func (c *conn) exchange(request kmsg.Request, frame []byte) (kmsg.Response, error) {
	if _, err := c.Write(frame); err != nil {
		return nil, err
	}
	return c.receive(request)
}

// ask returns nil if the broker does not answer.
func ask(broker *harness.Broker, request kmsg.Request) kmsg.Response {
	c, err := dial(broker)
	if err != nil {
		return nil
	}
	defer func() { _ = c.Close() }()
	response, _ := c.exchange(request, encode(request))
	return response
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
// unanswered. Each is a batch of perBatch records, and must be accepted.
func pump(broker *harness.Broker, perBatch int64, next func(now time.Time) []byte) (s sample, err error) {
	c, err := dial(broker)
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	kind, sentAt, more := produceRequest("", 0, nil), make(chan time.Time, inFlight), true
	for {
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
		if result.ErrorCode != 0 {
			return s, fmt.Errorf("a write failed: %w", kafka.ErrorCode(result.ErrorCode))
		}
		s.count += perBatch
		s.latencies = append(s.latencies, time.Since(<-sentAt))
	}
}

// write sends one batch to every partition over and over, until a deadline or
// until the topic has had size bytes.
func (t topic) write(b *testing.B, batch record.Batch, deadline time.Time, size int64) sample {
	return inParallel(b, partitions, func(partition int32) (sample, error) {
		return t.pumpUntil(partition, batch, deadline, size/partitions)
	})
}

func (t topic) pumpUntil(partition int32, batch record.Batch, deadline time.Time, left int64) (sample, error) {
	frame := encode(produceRequest(t.name, partition, batch))
	return pump(t.leader(partition), int64(batch.Header().Count), func(now time.Time) []byte {
		if left -= int64(len(frame)); left < 0 || now.After(deadline) {
			return nil
		}
		return frame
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

// fetchBytes is how much a fetch asks for.
const fetchBytes = 1 << 20

// reader fetches one partition as a consumer does, in a session.
type reader struct {
	*conn
	request *kmsg.FetchRequest
	asked   *kmsg.FetchRequestTopicPartition
}

func (t topic) newReader(partition int32, from int64) (*reader, error) {
	c, err := dial(t.leader(partition))
	r := &reader{conn: c, request: kmsg.NewPtrFetchRequest()}
	r.request.Version, r.request.MinBytes, r.request.MaxWaitMillis, r.request.SessionEpoch = 12, 1, 30_000, 0
	r.request.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
	r.asked = &r.request.Topics[0].Partitions[0]
	r.asked.Partition, r.asked.FetchOffset, r.asked.PartitionMaxBytes = partition, from, fetchBytes
	return r, err
}

// fetch visits the whole batches of one response, and returns the high watermark.
func (r *reader) fetch(visit func(*record.Header)) (int64, error) {
	response, err := r.exchange(r.request, encode(r.request))
	if err != nil {
		return 0, err
	}
	fetched := response.(*kmsg.FetchResponse)
	if r.request.SessionID = fetched.SessionID; fetched.SessionID != 0 {
		r.request.SessionEpoch++
	}
	if len(fetched.Topics) == 0 {
		return 0, fmt.Errorf("an empty response: %w", kafka.ErrorCode(fetched.ErrorCode))
	}
	result := fetched.Topics[0].Partitions[0]
	var header record.Header
	batches := result.RecordBatches
	for _, err := record.Next(batches, &header); err == nil && int64(header.First) == r.asked.FetchOffset; _, err = record.Next(batches, &header) {
		r.asked.FetchOffset, batches = int64(header.Last)+1, batches[header.Size:]
		visit(&header)
	}
	if len(batches) == len(result.RecordBatches) {
		return 0, fmt.Errorf("no batch at offset %d: %w", r.asked.FetchOffset, kafka.ErrorCode(result.ErrorCode))
	}
	return result.HighWatermark, nil
}

// read fetches one partition from start to end, over and over.
func (t topic) read(partition int32, deadline time.Time) (s sample, err error) {
	r, err := t.newReader(partition, 0)
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	for time.Now().Before(deadline) {
		end, err := r.fetch(func(h *record.Header) { s.count, s.bytes = s.count+int64(h.Count), s.bytes+int64(h.Size) })
		if err != nil {
			return s, err
		}
		r.asked.FetchOffset %= end
	}
	return s, nil
}
