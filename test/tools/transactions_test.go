package tools_test

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/record/recordtest"
)

const transactions = "kafka-transactions.sh "

// hang opens a transaction an hour ago in partition 0, which broker 1 must lead, and tells no coordinator.
func (r rig) hang(topic string, producerID int64) {
	batch := recordtest.Batch{
		Records:  []recordtest.Record{{Time: time.Now().Add(-time.Hour).UnixMilli(), Value: "lost"}},
		Producer: &recordtest.Producer{ID: producerID, Transactional: true},
	}
	request := kmsg.NewPtrProduceRequest()
	request.TransactionID, request.Acks, request.TimeoutMillis = new("forgotten"), -1, 30_000
	request.Topics = []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Bytes()}}}}
	response, err := request.RequestWith(r.Context(), r.cluster.Client(r).Broker(1))
	require.NoError(r, err)
	require.Zero(r, response.Topics[0].Partitions[0].ErrorCode)
}

func testTransactions(r rig) {
	r.create("ledger", "--replica-assignment 1:2")
	payer := r.cluster.Client(r, kgo.TransactionalID("payer"), kgo.TransactionTimeout(10*time.Minute))
	require.NoError(r, payer.BeginTransaction())
	require.NoError(r, payer.ProduceSync(r.Context(), &kgo.Record{Topic: "ledger", Value: []byte("paid")}).FirstErr())
	r.hang("ledger", 900_001)
	r.hang("ledger", 900_002)

	require.Contains(r, r.same(0, transactions+"list", inAnyOrder), "Ongoing")
	require.NotContains(r, r.same(0, transactions+"list --duration-filter 3600000", inAnyOrder), "payer")
	withoutDuration := func(text string) string {
		return regexp.MustCompile(`\d+ *\tledger-0`).ReplaceAllString(text, "ledger-0")
	}
	require.Contains(r, r.same(0, transactions+"describe --transactional-id payer", withoutDuration), "ledger-0")
	r.same(1, transactions+"describe --transactional-id nobody")
	const partition = " --topic ledger --partition 0"
	require.Contains(r, r.same(0, transactions+"describe-producers --broker-id 2"+partition, inAnyOrder), "900002")

	// The payer's transaction is open too, but its coordinator knows it.
	for _, scope := range []string{"--broker-id 1", "--topic ledger --max-transaction-timeout 0"} {
		require.Equal(r, 2, strings.Count(r.same(0, transactions+"find-hanging "+scope, inAnyOrder), "ledger"))
	}
	require.NotContains(r, r.must(transactions+"find-hanging --max-transaction-timeout 120"+partition, ""), "ledger")

	require.NoError(r, payer.EndTransaction(r.Context(), kgo.TryCommit))
	r.await(transactions+"describe --transactional-id payer", "CompleteCommit")
	r.fails(transactions+"abort --start-offset 0"+partition, "Could not find any open transactions starting at offset 0")
	r.must(transactions+"abort --start-offset 1"+partition, "")
	r.must(transactions+"abort --producer-id 900002 --producer-epoch 0 --coordinator-epoch -1"+partition, "")
	require.Equal(r, 3, strings.Count(r.same(0, transactions+"describe-producers"+partition, inAnyOrder), "None"))

	// The group ends past the markers, without lag.
	r.must(producer+"--topic ledger", "after\n")
	require.NoError(r, payer.BeginTransaction())
	require.NoError(r, payer.ProduceSync(r.Context(), &kgo.Record{Topic: "ledger", Value: []byte("undone")}).FirstErr())
	require.NoError(r, payer.EndTransaction(r.Context(), kgo.TryAbort))
	var shown strings.Builder
	reader := r.process(r.script(consumer + "--topic ledger --from-beginning --isolation-level read_committed " +
		"--group auditors --consumer-property auto.commit.interval.ms=100"))
	reader.Stdout = &shown
	require.NoError(r, reader.Start())
	r.await(groups+"--describe --group auditors", fmt.Sprintf(" %-15d %-15d 0 ", 9, 9))
	r.interrupt(reader)
	require.Equal(r, "paid\nafter\n", shown.String())
}
