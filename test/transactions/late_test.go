package transactions_test

import (
	"errors"
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
	"klamm/test/harness"
	"klamm/test/internal/byhand"
)

// mishap is one case on a pair of Klamm brokers. Broker 0 coordinates, and
// leads partition 0 of the producer's topic; broker 1 leads partition 1.
type mishap struct {
	pair
	producer
	near, far conn // To brokers 0 and 1.
}

func TestMishaps(t *testing.T) {
	t.Parallel()
	c := startPair(t, map[string]string{"transaction.abort.timed.out.transaction.cleanup.interval.ms": "100"}, harness.Klamm, harness.Klamm)
	for _, test := range []struct {
		name string
		run  func(*testing.T, mishap)
	}{
		{"late-batch", lateBatch},
		{"late-offsets", lateOffsets},
		{"late-commit", func(t *testing.T, m mishap) { lateEnd(t, m, commit, "first") }},
		{"late-abort", func(t *testing.T, m mishap) { lateEnd(t, m, abort, "one half", "other half") }},
		{"pipelined-batches", pipelinedBatches},
		{"first-batch-refused", firstBatchRefused},
		{"waiting-fetch", waitingFetch},
		{"timeout", timeout},
		{"deleted-topic", deletedTopic},
	} {
		t.Run(test.name, func(t *testing.T) {
			c.CreateTopic(t, test.name, nil, []int32{0, 1}, []int32{1, 0})
			near := byhand.Dial(t, c.Brokers[0])
			test.run(t, mishap{c, near.Start(test.name), near, byhand.Dial(t, c.Brokers[1])})
		})
	}
}

// A batch of an aborted transaction arrives during the next (KIP-890).
func lateBatch(t *testing.T, m mishap) {
	m.near.OK(m.Add(1))
	m.near.Finish(m.producer, abort)
	m.near.OK(m.Add(1))
	byhand.Dial(t, m.Brokers[1]).OK(m.Write(1, 0, "wanted"))
	m.far.ExpectHangUp(m.Write(1, 1, "late"))
	m.near.Finish(m.producer, commit)
	require.Equal(t, []string{"wanted"}, committedValues(t, m.Cluster, m.ID))
}

func lateOffsets(t *testing.T, m mishap) {
	m.near.OK(m.AddOffsets())
	newer := byhand.Dial(t, m.Brokers[0])
	newer.Finish(m.producer, abort)
	newer.OK(m.AddOffsets())
	newer.OK(m.CommitOffset(5))
	m.near.ExpectHangUp(m.CommitOffset(99))
	newer.Finish(m.producer, commit)
	require.EqualValues(t, 5, newer.OffsetOf(m.producer))
}

// An EndTxn that the client gave up on, and repeated on a new connection,
// arrives during the next transaction, which ends the other way (KAFKA-17754).
func lateEnd(t *testing.T, m mishap, late bool, want ...string) {
	m.near.OK(m.Add(1))
	m.far.OK(m.Write(1, 0, "first"))
	newer := byhand.Dial(t, m.Brokers[0])
	newer.OK(m.End(late))
	newer.OK(m.Add(1))
	m.far.OK(m.Write(1, 1, "one half"))
	m.near.ExpectHangUp(m.End(late))
	m.far.OK(m.Write(1, 2, "other half"))
	newer.Finish(m.producer, !late)
	require.Equal(t, want, committedValues(t, m.Cluster, m.ID))
}

// The batches behind one that waits for the coordinator do not overtake it.
func pipelinedBatches(t *testing.T, m mishap) {
	m.near.OK(m.Add(1))
	var requests []kmsg.Request
	for sequence := range int32(20) {
		requests = append(requests, m.Write(1, sequence, strconv.Itoa(int(sequence))))
	}
	m.far.Send(requests...)
	for offset, request := range requests {
		result := m.far.Receive(request).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
		require.Zero(t, result.ErrorCode)
		require.EqualValues(t, offset, result.BaseOffset)
	}
	m.near.Finish(m.producer, commit)
}

// A new producer's second batch does not shut out a first that was turned away.
func firstBatchRefused(t *testing.T, m mishap) {
	other := m.near.Start("other")
	m.near.OK(&kmsg.AddPartitionsToTxnRequest{
		TransactionalID: other.ID, ProducerID: other.Number, Topics: m.Add(1).(*kmsg.AddPartitionsToTxnRequest).Topics,
	})
	m.near.Finish(other, abort) // Its marker keeps the log from being new.

	m.far.Expect(kafka.TransactionAbortable, m.Write(1, 0, "first"))
	m.near.OK(m.Add(1))
	m.far.Expect(kafka.OutOfOrderSequenceNumber, m.Write(1, 1, "second"))
	m.far.OK(m.Write(1, 0, "first"))
	m.far.OK(m.Write(1, 1, "second"))
	m.near.Finish(m.producer, commit)
}

// The fetch would wait for longer than its connection does.
func waitingFetch(t *testing.T, m mishap) {
	m.near.OK(m.Add(1))
	m.far.OK(m.Write(1, 0, "awaited"))
	from := kmsg.NewFetchRequestTopicPartition()
	from.Partition, from.PartitionMaxBytes = 1, 1<<20
	fetch := kmsg.NewPtrFetchRequest()
	fetch.Version, fetch.IsolationLevel, fetch.MinBytes, fetch.MaxWaitMillis = 12, 1, 1, math.MaxInt32
	fetch.Topics = []kmsg.FetchRequestTopic{{Topic: m.ID, Partitions: []kmsg.FetchRequestTopicPartition{from}}}
	m.far.Send(fetch)
	m.near.OK(m.End(commit))
	fetched := m.far.Receive(fetch).(*kmsg.FetchResponse).Topics[0].Partitions[0]
	require.EqualValues(t, 2, fetched.LastStableOffset)
	require.Contains(t, string(fetched.RecordBatches), "awaited")
}

func timeout(t *testing.T, m mishap) {
	brief := byhand.InitRequest(m.ID)
	brief.TransactionTimeoutMillis = 1
	m.Epoch = m.near.OK(brief).(*kmsg.InitProducerIDResponse).ProducerEpoch
	m.near.OK(m.Add(0, 1))
	harness.Eventually(t, "the abort", func() error {
		if state := m.near.Describe(m.producer).State; state != "CompleteAbort" {
			return errors.New(state)
		}
		return nil
	})
	m.far.Expect(kafka.InvalidProducerEpoch, m.Write(1, 0, "too slow"))
	m.near.Expect(kafka.ProducerFenced, m.End(commit))
}

func deletedTopic(t *testing.T, m mishap) {
	m.near.OK(m.Add(0, 1))
	m.far.OK(m.Write(1, 0, "gone"))
	_, err := m.Admin(t).DeleteTopic(harness.Context(t), m.ID)
	require.NoError(t, err)
	m.near.Finish(m.producer, commit)
}

func TestHangingTransactionIsReportedAndCanBeAborted(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, map[string]string{
		"transaction.partition.verification.enable": "false", "transaction.max.timeout.ms": "100",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "50",
	}, harness.Klamm)
	p, broker := producer{ID: "stuck", Number: 42}, byhand.Dial(t, c.Brokers[0])
	c.CreateTopic(t, p.ID, nil, []int32{0})
	broker.OK(p.Write(0, 0, "known to no coordinator"))
	c.Brokers[0].AwaitOutput(t, "A transaction is overdue")

	marker := func(coordinatorEpoch int32) kmsg.Request {
		return &kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: p.Number, CoordinatorEpoch: coordinatorEpoch,
			Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: p.ID, Partitions: []int32{0}}},
		}}}
	}
	broker.OK(marker(3))
	broker.Expect(kafka.TransactionCoordinatorFenced, marker(2))
	byhand.Dial(t, c.Brokers[0]).OK(marker(3))
	broker.ExpectHangUp(marker(3)) // It is late, and might end the next transaction.
	require.Empty(t, committedValues(t, c, p.ID))
}
