package transactions_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/record/recordtest"
	"klamm/internal/wire"
	"klamm/kafka"
	"klamm/test/harness"
)

// conn is one connection, on which a test decides what is sent and when.
type conn struct {
	t *testing.T
	net.Conn
}

// dial returns once the broker has taken the connection in, so that the next is newer.
func dial(t *testing.T, b *harness.Broker) conn {
	t.Helper()
	socket, err := net.Dial("tcp", b.Addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	require.NoError(t, socket.SetDeadline(time.Now().Add(time.Minute)))
	c := conn{t, socket}
	c.do(kmsg.NewPtrApiVersionsRequest())
	return c
}

// send writes all the requests at once.
func (c conn) send(requests ...kmsg.Request) {
	c.t.Helper()
	var frames []byte
	for _, request := range requests {
		frame, err := wire.AppendRequest(nil, request, 1, "by-hand")
		require.NoError(c.t, err)
		frames = append(frames, frame...)
	}
	_, err := c.Write(frames)
	require.NoError(c.t, err)
}

func (c conn) receive(request kmsg.Request) kmsg.Response {
	c.t.Helper()
	var length uint32
	require.NoError(c.t, binary.Read(c, binary.BigEndian, &length))
	frame := make([]byte, length)
	_, err := io.ReadFull(c, frame)
	require.NoError(c.t, err)
	response, err := wire.ReadResponse(frame, request, 1)
	require.NoError(c.t, err)
	return response
}

func (c conn) do(request kmsg.Request) kmsg.Response {
	c.t.Helper()
	c.send(request)
	return c.receive(request)
}

// passing are the errors after which a client sends the same again.
var passing = []kafka.ErrorCode{
	kafka.ConcurrentTransactions, kafka.CoordinatorLoadInProgress, kafka.CoordinatorNotAvailable, kafka.NotCoordinator,
	kafka.NotEnoughReplicas, kafka.NotLeaderOrFollower, kafka.UnknownTopicOrPartition,
}

// expect sends a request until it has an outcome that lasts, which must be want.
func (c conn) expect(want kafka.ErrorCode, request kmsg.Request) (response kmsg.Response) {
	c.t.Helper()
	name := kmsg.NameForKey(request.Key())
	harness.Eventually(c.t, "an outcome of "+name, func() error {
		if response = c.do(request); slices.Contains(passing, outcome(response)) {
			return outcome(response)
		}
		return nil
	})
	require.Equal(c.t, want.Error(), outcome(response).Error(), "%s v%d", name, request.GetVersion())
	return response
}

func (c conn) ok(request kmsg.Request) kmsg.Response {
	c.t.Helper()
	return c.expect(kafka.NoError, request)
}

func (c conn) expectHangUp(request kmsg.Request) {
	c.t.Helper()
	c.send(request)
	_, err := c.Read(make([]byte, 1))
	require.ErrorIs(c.t, err, io.EOF)
}

// outcome is the error code of a response about one thing.
func outcome(response kmsg.Response) kafka.ErrorCode {
	switch r := response.(type) {
	case *kmsg.InitProducerIDResponse:
		return kafka.ErrorCode(r.ErrorCode)
	case *kmsg.AddPartitionsToTxnResponse:
		return kafka.ErrorCode(r.Topics[0].Partitions[0].ErrorCode)
	case *kmsg.AddOffsetsToTxnResponse:
		return kafka.ErrorCode(r.ErrorCode)
	case *kmsg.EndTxnResponse:
		return kafka.ErrorCode(r.ErrorCode)
	case *kmsg.ProduceResponse:
		return kafka.ErrorCode(r.Topics[0].Partitions[0].ErrorCode)
	case *kmsg.TxnOffsetCommitResponse:
		return kafka.ErrorCode(r.Topics[0].Partitions[0].ErrorCode)
	case *kmsg.OffsetFetchResponse:
		if r.ErrorCode != 0 {
			return kafka.ErrorCode(r.ErrorCode)
		}
		return kafka.ErrorCode(r.Topics[0].Partitions[0].ErrorCode)
	case *kmsg.WriteTxnMarkersResponse:
		return kafka.ErrorCode(r.Markers[0].Topics[0].Partitions[0].ErrorCode)
	case *kmsg.DescribeTransactionsResponse:
		return kafka.ErrorCode(r.TransactionStates[0].ErrorCode)
	case *kmsg.ListTransactionsResponse:
		return kafka.ErrorCode(r.ErrorCode)
	case *kmsg.DescribeProducersResponse:
		return kafka.ErrorCode(r.Topics[0].Partitions[0].ErrorCode)
	default:
		panic(fmt.Sprintf("no outcome in a %T", response))
	}
}

// producer makes the requests of a transactional producer. Its id is also the
// name of its topic and of its group.
type producer struct {
	id     string
	number int64
	epoch  int16
}

func initRequest(id string) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{Version: 4, TransactionalID: &id, TransactionTimeoutMillis: 60000, ProducerID: -1, ProducerEpoch: -1}
}

func (c conn) start(id string) producer {
	c.t.Helper()
	granted := c.ok(initRequest(id)).(*kmsg.InitProducerIDResponse)
	return producer{id, granted.ProducerID, granted.ProducerEpoch}
}

func (p producer) add(partitions ...int32) kmsg.Request {
	return &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: p.id, ProducerID: p.number, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: p.id, Partitions: partitions}},
	}
}

func (p producer) write(partition, sequence int32, value string) kmsg.Request {
	batch := recordtest.Batch{Records: []recordtest.Record{{Value: value}}, Edit: func(b *kmsg.RecordBatch) {
		const transactional = 0x10
		b.Attributes |= transactional
		b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.number, p.epoch, sequence
		b.FirstTimestamp, b.MaxTimestamp = time.Now().UnixMilli(), time.Now().UnixMilli()
	}}
	return &kmsg.ProduceRequest{Version: 11, TransactionID: &p.id, Acks: -1, TimeoutMillis: 30000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: p.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch.Bytes()}},
	}}}
}

func (p producer) addOffsets() kmsg.Request {
	return &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: p.id, ProducerID: p.number, ProducerEpoch: p.epoch, Group: p.id}
}

func (p producer) commitOffset(offset int64) kmsg.Request {
	return &kmsg.TxnOffsetCommitRequest{
		Version: 4, TransactionalID: p.id, Group: p.id, ProducerID: p.number, ProducerEpoch: p.epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: p.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}},
		}},
	}
}

func (p producer) fetchOffset() kmsg.Request {
	return &kmsg.OffsetFetchRequest{
		Version: 7, Group: p.id, RequireStable: true, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: p.id, Partitions: []int32{0}}},
	}
}

func (c conn) offsetOf(p producer) int64 {
	c.t.Helper()
	return c.ok(p.fetchOffset()).(*kmsg.OffsetFetchResponse).Topics[0].Partitions[0].Offset
}

const commit, abort = true, false

func (p producer) end(outcome bool) kmsg.Request {
	return &kmsg.EndTxnRequest{Version: 3, TransactionalID: p.id, ProducerID: p.number, ProducerEpoch: p.epoch, Commit: outcome}
}

// finish ends the transaction, and waits for its markers: only then is the
// request's repetition answered.
func (c conn) finish(p producer, outcome bool) {
	c.t.Helper()
	c.ok(p.end(outcome))
	c.ok(p.end(outcome))
}

func (c conn) describe(p producer) kmsg.DescribeTransactionsResponseTransactionState {
	c.t.Helper()
	return c.ok(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{p.id}}).(*kmsg.DescribeTransactionsResponse).TransactionStates[0]
}

func at(version int16, request kmsg.Request) kmsg.Request {
	request.SetVersion(version)
	return request
}
