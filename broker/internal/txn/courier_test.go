package txn

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/peer"
	"klamm/kafka"
)

func TestQuestionsShareRequests(t *testing.T) {
	var caller peer.Caller
	questions := couriers[string, *question]{service: questionService{}, drive: func(_ kafka.BrokerID, c peer.Caller) { caller = c }}
	var answers []kafka.ErrorCode
	ask := func(id string) {
		questions.send(1, &question{Claim{ID: id, Partitions: []kafka.TopicPartition{{Topic: "t"}}}, func(_ time.Time, verdicts []error) {
			answers = append(answers, kafka.CodeOf(verdicts[0]))
		}})
	}
	nextIDs := func() (ids []string) {
		if request, _ := caller.Next(time.Time{}); request != nil {
			for _, asked := range request.(*kmsg.AddPartitionsToTxnRequest).Transactions {
				ids = append(ids, asked.TransactionalID)
			}
		}
		return ids
	}
	verdict := func(id string, code kafka.ErrorCode) kmsg.AddPartitionsToTxnResponseTransaction {
		return kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: id, Topics: []kmsg.AddPartitionsToTxnResponseTransactionTopic{{
			Topic: "t", Partitions: []kmsg.AddPartitionsToTxnResponseTransactionTopicPartition{{ErrorCode: int16(code)}},
		}}}
	}

	for _, id := range []string{"a", "b", "a", "c"} {
		ask(id)
	}
	require.Equal(t, []string{"a", "b", "c"}, nextIDs(), "a response could not tell two questions about one id apart")
	caller.Done(time.Time{}, &kmsg.AddPartitionsToTxnResponse{
		Transactions: []kmsg.AddPartitionsToTxnResponseTransaction{verdict("b", kafka.ProducerFenced), verdict("a", kafka.NoError)},
	}, nil)
	require.Equal(t, []kafka.ErrorCode{kafka.NoError, kafka.InvalidProducerEpoch, kafka.CoordinatorNotAvailable}, answers)

	answers = nil
	require.Equal(t, []string{"a"}, nextIDs())
	ask("d")
	caller.Done(time.Time{}, nil, io.EOF)
	require.Equal(t, []kafka.ErrorCode{kafka.CoordinatorNotAvailable, kafka.CoordinatorNotAvailable}, answers)
	require.Empty(t, nextIDs())
}
