// Package byhand talks to a broker without a client, so that a test decides what
// is sent, when, and on which connection.
package byhand

import (
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/record/recordtest"
	"klamm/internal/wire"
	"klamm/internal/wire/wiretest"
	"klamm/kafka"
	"klamm/test/harness"
)

// Conn is one connection, on which a test decides what is sent and when.
type Conn struct {
	t *testing.T
	net.Conn
}

// Dial returns once the broker has taken the connection in, so that the next is newer.
func Dial(t *testing.T, b *harness.Broker) Conn {
	t.Helper()
	socket, err := net.Dial("tcp", b.Addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	require.NoError(t, socket.SetDeadline(time.Now().Add(time.Minute)))
	c := Conn{t, socket}
	c.Do(kmsg.NewPtrApiVersionsRequest())
	return c
}

// Send writes all the requests at once.
func (c Conn) Send(requests ...kmsg.Request) {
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

// Receive reads the response to a request.
func (c Conn) Receive(request kmsg.Request) kmsg.Response {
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

// Do sends a request and reads its response.
func (c Conn) Do(request kmsg.Request) kmsg.Response {
	c.t.Helper()
	c.Send(request)
	return c.Receive(request)
}

// passing are the errors after which a client sends the same again.
var passing = []kafka.ErrorCode{
	kafka.ConcurrentTransactions, kafka.CoordinatorLoadInProgress, kafka.CoordinatorNotAvailable, kafka.NotCoordinator,
	kafka.NotEnoughReplicas, kafka.NotLeaderOrFollower, kafka.UnknownTopicOrPartition,
}

// Expect sends a request until it has an outcome that lasts, which must be want.
func (c Conn) Expect(want kafka.ErrorCode, request kmsg.Request) (response kmsg.Response) {
	c.t.Helper()
	name := kmsg.NameForKey(request.Key())
	harness.Eventually(c.t, "an outcome of "+name, func() error {
		if response = c.Do(request); slices.Contains(passing, wiretest.Outcome(response)) {
			return wiretest.Outcome(response)
		}
		return nil
	})
	require.Equal(c.t, want.Error(), wiretest.Outcome(response).Error(), "%s v%d", name, request.GetVersion())
	return response
}

// OK is Expect for success.
func (c Conn) OK(request kmsg.Request) kmsg.Response {
	c.t.Helper()
	return c.Expect(kafka.NoError, request)
}

// ExpectHangUp sends a request at which the broker must close the connection.
func (c Conn) ExpectHangUp(request kmsg.Request) {
	c.t.Helper()
	require.True(c.t, c.HangsUpAt(request))
}

// HangsUpAt sends the connection's last request, and reports whether the broker
// closed it in place of answering.
func (c Conn) HangsUpAt(request kmsg.Request) bool {
	c.t.Helper()
	c.Send(request)
	_, err := c.Read(make([]byte, 1))
	if err != nil {
		require.ErrorIs(c.t, err, io.EOF)
	}
	return err != nil
}

// Producer makes the requests of a transactional producer. Its id is also the
// name of its topic and of its group.
type Producer struct {
	ID     string
	Number int64
	Epoch  int16
}

// InitRequest asks for a producer id.
func InitRequest(id string) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{Version: 4, TransactionalID: &id, TransactionTimeoutMillis: 60000, ProducerID: -1, ProducerEpoch: -1}
}

// Start gets a producer id for a transactional id.
func (c Conn) Start(id string) Producer {
	c.t.Helper()
	granted := c.OK(InitRequest(id)).(*kmsg.InitProducerIDResponse)
	return Producer{id, granted.ProducerID, granted.ProducerEpoch}
}

// Add adds partitions of its topic to the transaction.
func (p Producer) Add(partitions ...int32) kmsg.Request {
	return &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: p.ID, ProducerID: p.Number, ProducerEpoch: p.Epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: p.ID, Partitions: partitions}},
	}
}

// Write makes a batch of one record, which has value as its key too.
func (p Producer) Write(partition, sequence int32, value string) kmsg.Request {
	batch := recordtest.Batch{Records: []recordtest.Record{{Key: value, Value: value}}, Edit: func(b *kmsg.RecordBatch) {
		const transactional = 0x10
		b.Attributes |= transactional
		b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.Number, p.Epoch, sequence
		b.FirstTimestamp, b.MaxTimestamp = time.Now().UnixMilli(), time.Now().UnixMilli()
	}}
	return &kmsg.ProduceRequest{Version: 11, TransactionID: &p.ID, Acks: -1, TimeoutMillis: 30000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: p.ID, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch.Bytes()}},
	}}}
}

// AddOffsets adds its group to the transaction.
func (p Producer) AddOffsets() kmsg.Request {
	return &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: p.ID, ProducerID: p.Number, ProducerEpoch: p.Epoch, Group: p.ID}
}

// CommitOffset commits an offset of partition 0 within the transaction.
func (p Producer) CommitOffset(offset int64) kmsg.Request {
	return &kmsg.TxnOffsetCommitRequest{
		Version: 4, TransactionalID: p.ID, Group: p.ID, ProducerID: p.Number, ProducerEpoch: p.Epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: p.ID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}},
		}},
	}
}

// FetchOffset asks for that offset, once it is stable.
func (p Producer) FetchOffset() kmsg.Request {
	return &kmsg.OffsetFetchRequest{
		Version: 7, Group: p.ID, RequireStable: true, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: p.ID, Partitions: []int32{0}}},
	}
}

// OffsetOf returns the offset that the producer's group has committed.
func (c Conn) OffsetOf(p Producer) int64 {
	c.t.Helper()
	return c.OK(p.FetchOffset()).(*kmsg.OffsetFetchResponse).Topics[0].Partitions[0].Offset
}

// End commits or aborts.
func (p Producer) End(outcome bool) kmsg.Request {
	return &kmsg.EndTxnRequest{Version: 3, TransactionalID: p.ID, ProducerID: p.Number, ProducerEpoch: p.Epoch, Commit: outcome}
}

// Finish ends the transaction, and waits for its markers: only then is the
// request's repetition answered.
func (c Conn) Finish(p Producer, outcome bool) {
	c.t.Helper()
	c.OK(p.End(outcome))
	c.OK(p.End(outcome))
}

// Describe returns the state of the transaction.
func (c Conn) Describe(p Producer) kmsg.DescribeTransactionsResponseTransactionState {
	c.t.Helper()
	return c.OK(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{p.ID}}).(*kmsg.DescribeTransactionsResponse).TransactionStates[0]
}
