package transactions_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
	"klamm/test/harness"
	"klamm/test/internal/byhand"
)

// pair is two brokers that both hold every partition.
type pair struct{ *harness.Cluster }

// startPair gives each internal topic one partition, which broker 0 leads.
func startPair(t *testing.T, settings map[string]string, first, second harness.Kind) pair {
	c := pair{harness.StartCluster(t, settings, first, second)}
	for _, topic := range []string{kafka.TransactionsTopic, kafka.OffsetsTopic} {
		c.CreateTopic(t, topic, map[string]string{"cleanup.policy": "compact"}, []int32{0, 1})
	}
	return c
}

// hand makes a broker the leader of an internal topic.
func (c pair) hand(t *testing.T, topic string, to *harness.Broker) {
	t.Helper()
	admin, ctx, leader := c.Admin(t), harness.Context(t), int32(to.ID)
	_, err := admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{topic: {0: {leader, 1 - leader}}})
	require.NoError(t, err)
	c.AwaitPartitions(t, topic, "its new order", func(p harness.Partition) bool { return p.Replicas[0] == leader && len(p.ISR) == 2 })
	_, err = admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, kadm.TopicsSet{topic: {0: {}}})
	require.NoError(t, err)
	c.AwaitPartitions(t, topic, "its new leader", func(p harness.Partition) bool { return p.Leader == leader })
}

func TestWithJava(t *testing.T) {
	t.Parallel()
	// The Java broker wants as many partitions as its settings say.
	c := startPair(t, map[string]string{"transaction.state.log.num.partitions": "1", "offsets.topic.num.partitions": "1"}, harness.Klamm, harness.Java)
	klamm, java := c.Brokers[0], c.Brokers[1]

	// Java alone is among these, and so vouches for the expected answers.
	for _, coordinator := range c.Brokers {
		for _, leader := range c.Brokers {
			id := fmt.Sprintf("%s-coordinates-%s-leads", coordinator.Kind, leader.Kind)
			t.Run(id, func(t *testing.T) {
				c.hand(t, kafka.TransactionsTopic, coordinator)
				c.hand(t, kafka.OffsetsTopic, leader)
				c.CreateTopic(t, id, nil, []int32{int32(leader.ID), int32(1 - leader.ID)})
				followTheProtocol(t, id, byhand.Dial(t, coordinator), byhand.Dial(t, leader))
				require.Equal(t, []string{"committed"}, committedValues(t, c.Cluster, id))
			})
		}
	}
	t.Run("from Java to Klamm and back", func(t *testing.T) { passOpenTransaction(t, c, java, klamm) })
	t.Run("from Klamm to Java and back", func(t *testing.T) { passOpenTransaction(t, c, klamm, java) })
}

func followTheProtocol(t *testing.T, id string, coordinator, leader conn) {
	tooLong := byhand.InitRequest(id)
	tooLong.TransactionTimeoutMillis = 900001
	coordinator.Expect(kafka.InvalidTransactionTimeout, tooLong)
	coordinator.Expect(kafka.InvalidRequest, byhand.InitRequest(""))
	coordinator.Expect(kafka.TransactionalIDNotFound, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{id}})
	p := coordinator.Start(id)
	coordinator.Expect(kafka.InvalidTxnState, p.End(commit))
	coordinator.Expect(kafka.InvalidProducerIDMapping, producer{ID: id, Number: p.Number + 1, Epoch: p.Epoch}.Add(0))
	require.ElementsMatch(t, []kmsg.AddPartitionsToTxnResponseTopicPartition{
		{Partition: 0, ErrorCode: int16(kafka.OperationNotAttempted)}, {Partition: 7, ErrorCode: int16(kafka.UnknownTopicOrPartition)},
	}, coordinator.Do(p.Add(0, 7)).(*kmsg.AddPartitionsToTxnResponse).Topics[0].Partitions)

	// Nothing gets in that the coordinator has not been told of.
	leader.Expect(kafka.TransactionAbortable, p.Write(0, 0, "not added"))
	leader.Expect(kafka.InvalidTxnState, at(10, p.Write(0, 0, "not added")))
	leader.Expect(kafka.TransactionAbortable, p.CommitOffset(1))
	leader.Expect(kafka.InvalidTxnState, at(3, p.CommitOffset(1)))

	coordinator.OK(p.Add(0))
	leader.OK(p.Write(0, 0, "committed"))
	coordinator.OK(p.AddOffsets())
	leader.OK(p.CommitOffset(2))
	leader.OK(p.CommitOffset(3))
	leader.Expect(kafka.UnstableOffsetCommit, p.FetchOffset())
	inspectOpenTransaction(t, p, coordinator, leader)
	coordinator.Finish(p, commit)
	coordinator.Expect(kafka.InvalidTxnState, p.End(abort))
	require.EqualValues(t, 3, leader.OffsetOf(p))

	// What arrives after the marker would never get one of its own.
	leader.Expect(kafka.TransactionAbortable, p.Write(0, 1, "late"))
	leader.Expect(kafka.TransactionAbortable, p.CommitOffset(4))

	coordinator.OK(p.Add(0))
	leader.OK(p.Write(0, 1, "left open"))
	coordinator.OK(p.AddOffsets())
	leader.OK(p.CommitOffset(5))
	successor := coordinator.Start(id)
	require.Equal(t, producer{ID: id, Number: p.Number, Epoch: p.Epoch + 2}, successor)
	require.EqualValues(t, 3, leader.OffsetOf(p))
	leader.Expect(kafka.InvalidProducerEpoch, p.Write(0, 2, "fenced"))
	leader.Expect(kafka.InvalidProducerEpoch, p.CommitOffset(6))
	coordinator.Expect(kafka.ProducerFenced, p.Add(0))
	coordinator.Expect(kafka.ProducerFenced, p.End(commit))
	coordinator.Expect(kafka.InvalidProducerEpoch, at(1, p.End(commit)))

	bump := byhand.InitRequest(id)
	bump.ProducerID, bump.ProducerEpoch = successor.Number, successor.Epoch
	for range 2 {
		require.Equal(t, successor.Epoch+1, coordinator.OK(bump).(*kmsg.InitProducerIDResponse).ProducerEpoch)
	}
	bump.ProducerEpoch = p.Epoch
	coordinator.Expect(kafka.ProducerFenced, bump)
	coordinator.Expect(kafka.InvalidProducerEpoch, at(3, bump))
}

func inspectOpenTransaction(t *testing.T, p producer, coordinator, leader conn) {
	described := coordinator.Describe(p)
	require.Equal(t, "Ongoing", described.State)
	require.EqualValues(t, 60000, described.TimeoutMillis)
	require.Positive(t, described.StartTimestamp)
	require.ElementsMatch(t, []kmsg.DescribeTransactionsResponseTransactionStateTopic{
		{Topic: p.ID, Partitions: []int32{0}}, {Topic: kafka.OffsetsTopic, Partitions: []int32{0}},
	}, described.Topics)

	list := &kmsg.ListTransactionsRequest{
		Version: 1, StateFilters: []string{"Ongoing", "Dead", "Lost"}, ProducerIDFilters: []int64{p.Number, -5}, DurationFilterMillis: -1,
	}
	listed := coordinator.OK(list).(*kmsg.ListTransactionsResponse)
	require.Equal(t, []string{"Lost"}, listed.UnknownStateFilters)
	require.Equal(t, []kmsg.ListTransactionsResponseTransactionState{{TransactionalID: p.ID, ProducerID: p.Number, TransactionState: "Ongoing"}},
		listed.TransactionStates)
	list.DurationFilterMillis = 3600000
	require.Empty(t, coordinator.OK(list).(*kmsg.ListTransactionsResponse).TransactionStates)

	request := &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: p.ID, Partitions: []int32{0}}}}
	active := leader.OK(request).(*kmsg.DescribeProducersResponse).Topics[0].Partitions[0].ActiveProducers
	require.Len(t, active, 1)
	require.Positive(t, active[0].LastTimestamp)
	require.Equal(t, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
		ProducerID: p.Number, LastTimestamp: active[0].LastTimestamp, CoordinatorEpoch: -1, LastSequence: 0, CurrentTxnStartOffset: 0,
	}, active[0])
}

// passOpenTransaction moves both coordinators twice during one transaction.
func passOpenTransaction(t *testing.T, c pair, home, away *harness.Broker) {
	id := "from-" + string(home.Kind)
	c.CreateTopic(t, id, nil, []int32{0, 1}, []int32{1, 0})
	leaders := []conn{byhand.Dial(t, c.Brokers[0]), byhand.Dial(t, c.Brokers[1])}
	moveTo := func(b *harness.Broker) conn {
		c.hand(t, kafka.TransactionsTopic, b)
		c.hand(t, kafka.OffsetsTopic, b)
		return byhand.Dial(t, b)
	}

	coordinator := moveTo(home)
	p := coordinator.Start(id)
	coordinator.OK(p.Add(0))
	leaders[0].OK(p.Write(0, 0, "at home"))
	coordinator.OK(p.AddOffsets())
	coordinator.OK(p.CommitOffset(7))
	before := coordinator.Describe(p)

	coordinator = moveTo(away)
	after := coordinator.Describe(p)
	require.ElementsMatch(t, before.Topics, after.Topics)
	before.Topics, after.Topics = nil, nil
	require.Equal(t, before, after)
	coordinator.Expect(kafka.UnstableOffsetCommit, p.FetchOffset())
	coordinator.OK(p.Add(1))
	leaders[1].OK(p.Write(1, 0, "away"))

	coordinator = moveTo(home)
	coordinator.Finish(p, commit)
	require.Equal(t, []string{"at home", "away"}, committedValues(t, c.Cluster, id))
	require.EqualValues(t, 7, coordinator.OffsetOf(p))

	// The records of a finished transaction must load on the other side too.
	coordinator = moveTo(away)
	require.Equal(t, "CompleteCommit", coordinator.Describe(p).State)
	require.EqualValues(t, 7, coordinator.OffsetOf(p))
}
