package transactions_test

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
	"klamm/test/harness"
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
			near := dial(t, c.Brokers[0])
			test.run(t, mishap{c, near.start(test.name), near, dial(t, c.Brokers[1])})
		})
	}
}

// A batch of an aborted transaction arrives during the next (KIP-890).
func lateBatch(t *testing.T, m mishap) {
	m.near.ok(m.add(1))
	m.near.finish(m.producer, abort)
	m.near.ok(m.add(1))
	dial(t, m.Brokers[1]).ok(m.write(1, 0, "wanted"))
	m.far.expectHangUp(m.write(1, 1, "late"))
	m.near.finish(m.producer, commit)
	require.Equal(t, []string{"wanted"}, committedValues(t, m.Cluster, m.id))
}

func lateOffsets(t *testing.T, m mishap) {
	m.near.ok(m.addOffsets())
	newer := dial(t, m.Brokers[0])
	newer.finish(m.producer, abort)
	newer.ok(m.addOffsets())
	newer.ok(m.commitOffset(5))
	m.near.expectHangUp(m.commitOffset(99))
	newer.finish(m.producer, commit)
	require.EqualValues(t, 5, newer.offsetOf(m.producer))
}

// An EndTxn that the client gave up on, and repeated on a new connection,
// arrives during the next transaction, which ends the other way (KAFKA-17754).
func lateEnd(t *testing.T, m mishap, late bool, want ...string) {
	m.near.ok(m.add(1))
	m.far.ok(m.write(1, 0, "first"))
	newer := dial(t, m.Brokers[0])
	newer.ok(m.end(late))
	newer.ok(m.add(1))
	m.far.ok(m.write(1, 1, "one half"))
	m.near.expectHangUp(m.end(late))
	m.far.ok(m.write(1, 2, "other half"))
	newer.finish(m.producer, !late)
	require.Equal(t, want, committedValues(t, m.Cluster, m.id))
}

// The batches behind one that waits for the coordinator do not overtake it.
func pipelinedBatches(t *testing.T, m mishap) {
	m.near.ok(m.add(1))
	var requests []kmsg.Request
	for sequence := range int32(20) {
		requests = append(requests, m.write(1, sequence, strconv.Itoa(int(sequence))))
	}
	m.far.send(requests...)
	for offset, request := range requests {
		result := m.far.receive(request).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
		require.Zero(t, result.ErrorCode)
		require.EqualValues(t, offset, result.BaseOffset)
	}
	m.near.finish(m.producer, commit)
}

// A new producer's second batch does not shut out a first that was turned away.
func firstBatchRefused(t *testing.T, m mishap) {
	other := m.near.start("other")
	m.near.ok(&kmsg.AddPartitionsToTxnRequest{
		TransactionalID: other.id, ProducerID: other.number, Topics: m.add(1).(*kmsg.AddPartitionsToTxnRequest).Topics,
	})
	m.near.finish(other, abort) // Its marker keeps the log from being new.

	m.far.expect(kafka.TransactionAbortable, m.write(1, 0, "first"))
	m.near.ok(m.add(1))
	m.far.expect(kafka.OutOfOrderSequenceNumber, m.write(1, 1, "second"))
	m.far.ok(m.write(1, 0, "first"))
	m.far.ok(m.write(1, 1, "second"))
	m.near.finish(m.producer, commit)
}

// The fetch would wait for longer than its connection does.
func waitingFetch(t *testing.T, m mishap) {
	m.near.ok(m.add(1))
	m.far.ok(m.write(1, 0, "awaited"))
	from := kmsg.NewFetchRequestTopicPartition()
	from.Partition, from.PartitionMaxBytes = 1, 1<<20
	fetch := kmsg.NewPtrFetchRequest()
	fetch.Version, fetch.IsolationLevel, fetch.MinBytes, fetch.MaxWaitMillis = 12, 1, 1, math.MaxInt32
	fetch.Topics = []kmsg.FetchRequestTopic{{Topic: m.id, Partitions: []kmsg.FetchRequestTopicPartition{from}}}
	m.far.send(fetch)
	m.near.ok(m.end(commit))
	fetched := m.far.receive(fetch).(*kmsg.FetchResponse).Topics[0].Partitions[0]
	require.EqualValues(t, 2, fetched.LastStableOffset)
	require.Contains(t, string(fetched.RecordBatches), "awaited")
}

func timeout(t *testing.T, m mishap) {
	brief := initRequest(m.id)
	brief.TransactionTimeoutMillis = 1
	m.epoch = m.near.ok(brief).(*kmsg.InitProducerIDResponse).ProducerEpoch
	m.near.ok(m.add(0, 1))
	harness.Eventually(t, "the abort", func() error {
		if state := m.near.describe(m.producer).State; state != "CompleteAbort" {
			return errors.New(state)
		}
		return nil
	})
	m.far.expect(kafka.InvalidProducerEpoch, m.write(1, 0, "too slow"))
	m.near.expect(kafka.ProducerFenced, m.end(commit))
}

func deletedTopic(t *testing.T, m mishap) {
	m.near.ok(m.add(0, 1))
	m.far.ok(m.write(1, 0, "gone"))
	_, err := m.Admin(t).DeleteTopic(harness.Context(t), m.id)
	require.NoError(t, err)
	m.near.finish(m.producer, commit)
}

func TestHangingTransactionIsReportedAndCanBeAborted(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, map[string]string{
		"transaction.partition.verification.enable": "false", "transaction.max.timeout.ms": "100",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "50",
	}, harness.Klamm)
	p, broker := producer{id: "stuck", number: 42}, dial(t, c.Brokers[0])
	c.CreateTopic(t, p.id, nil, []int32{0})
	broker.ok(p.write(0, 0, "known to no coordinator"))
	harness.Eventually(t, "the report", func() error {
		if !strings.Contains(c.Brokers[0].Output(), "A transaction is overdue") {
			return errors.New("it is not in the log")
		}
		return nil
	})

	marker := func(coordinatorEpoch int32) kmsg.Request {
		return &kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: p.number, CoordinatorEpoch: coordinatorEpoch,
			Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: p.id, Partitions: []int32{0}}},
		}}}
	}
	broker.ok(marker(3))
	broker.expect(kafka.TransactionCoordinatorFenced, marker(2))
	dial(t, c.Brokers[0]).ok(marker(3))
	broker.expectHangUp(marker(3)) // It is late, and might end the next transaction.
	require.Empty(t, committedValues(t, c, p.id))
}
