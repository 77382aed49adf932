package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/txn"
	"klamm/internal/coordrecord"
	"klamm/internal/wire"
	"klamm/kafka"
)

// DescribeTransactions shows transactional ids as their coordinator sees them.
var describeTransactionsAPI = api{
	key: kmsg.DescribeTransactions, max: 0,
	shape: wire.MustShape("strs"),
	serve: answering(describeTransactions),
}

func describeTransactions(c call, request *kmsg.DescribeTransactionsRequest, response *kmsg.DescribeTransactionsResponse) {
	described := map[string]bool{} // Repeats would multiply a large answer.
	for _, id := range request.TransactionalIDs {
		if !described[id] {
			described[id] = true
			response.TransactionStates = append(response.TransactionStates, c.describeTransaction(id))
		}
	}
}

func (c call) describeTransaction(id string) kmsg.DescribeTransactionsResponseTransactionState {
	var t coordrecord.Transaction
	err := c.needOnTransaction(kmsg.ACLOperationDescribe, id)
	if err == nil {
		err = c.withTransaction(id, func(m *txn.Machine) (err error) {
			t, err = m.Describe(id)
			return err
		})
	}
	answer := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: code(err)}
	if err != nil {
		return answer
	}
	answer.State, answer.TimeoutMillis, answer.StartTimestamp = t.State.String(), int32(t.Timeout.Milliseconds()), int64(t.Started)
	answer.ProducerID, answer.ProducerEpoch = int64(t.Producer.ID), int16(t.Producer.Epoch)
	for topic, partitions := range kafka.ByTopic(t.Partitions) {
		if c.mayOnTopic(kmsg.ACLOperationDescribe, topic) {
			answer.Topics = append(answer.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: topic, Partitions: partitions})
		}
	}
	return answer
}
