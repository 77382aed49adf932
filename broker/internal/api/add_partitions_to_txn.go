package api

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/txn"
	"klamm/internal/wire"
	"klamm/kafka"
)

// AddPartitionsToTxn tells the coordinator where a transaction is about to
// write. Producers send up to v3. Later versions come from partition leaders,
// for many transactions at once, to verify that a producer did so (KIP-890).
var addPartitionsToTxnAPI = api{
	key: kmsg.AddPartitionsToTxn, max: 5,
	shape: wire.MustShape("[ str i64 i16 bool [ str i32s ] ]@4+ str@0-3 i64@0-3 i16@0-3 [ str i32s ]@0-3"),
	serve: deferring(addPartitionsToTxn),
}

func addPartitionsToTxn(c call, request *kmsg.AddPartitionsToTxnRequest, response *kmsg.AddPartitionsToTxnResponse, finish func()) {
	if request.Version < 4 {
		addForProducer(c, request, response, finish)
		return
	}
	if err := c.needOnCluster(kmsg.ACLOperationClusterAction); err != nil {
		response.ErrorCode = code(err)
		finish()
		return
	}
	response.Transactions = make([]kmsg.AddPartitionsToTxnResponseTransaction, len(request.Transactions))
	finishOne := afterAll(len(request.Transactions), finish)
	for i := range request.Transactions {
		addForBroker(c, &request.Transactions[i], &response.Transactions[i], finishOne)
	}
}

func addForProducer(c call, request *kmsg.AddPartitionsToTxnRequest, response *kmsg.AddPartitionsToTxnResponse, finish func()) {
	a := addition{call: c, finish: finish, Claim: txn.Claim{
		ID: request.TransactionalID, Producer: kafka.ProducerOf(request.ProducerID, request.ProducerEpoch),
	}}
	denied := c.needOnTransaction(kmsg.ACLOperationWrite, a.ID)
	for _, topic := range request.Topics {
		refusal := cmp.Or(denied, c.needOnTopic(kmsg.ACLOperationWrite, topic.Topic))
		if refusal == nil && kafka.IsInternalTopic(topic.Topic) {
			refusal = kafka.TopicAuthorizationFailed
		}
		results := make([]kmsg.AddPartitionsToTxnResponseTopicPartition, len(topic.Partitions))
		for i, partition := range topic.Partitions {
			results[i].Partition = partition
			a.include(topicPartition(topic.Topic, partition), refusal, &results[i].ErrorCode)
		}
		response.Topics = append(response.Topics, kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic, Partitions: results})
	}
	a.add()
}

func addForBroker(c call, asked *kmsg.AddPartitionsToTxnRequestTransaction, answer *kmsg.AddPartitionsToTxnResponseTransaction, finish func()) {
	a := addition{call: c, finish: finish, Claim: txn.Claim{
		ID: asked.TransactionalID, Producer: kafka.ProducerOf(asked.ProducerID, asked.ProducerEpoch),
	}}
	answer.TransactionalID = a.ID
	for _, topic := range asked.Topics {
		results := make([]kmsg.AddPartitionsToTxnResponseTransactionTopicPartition, len(topic.Partitions))
		for i, partition := range topic.Partitions {
			results[i].Partition = partition
			a.include(topicPartition(topic.Topic, partition), nil, &results[i].ErrorCode)
		}
		answer.Topics = append(answer.Topics, kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: topic.Topic, Partitions: results})
	}
	switch {
	case a.ID == "":
		a.conclude(a.Verdicts(kafka.InvalidRequest))
	case asked.VerifyOnly:
		a.verify()
	default:
		a.add()
	}
}

// addition is one transaction's part of a request, in either layout.
type addition struct {
	call
	txn.Claim
	codes  []*int16 // Where each partition's outcome goes.
	finish func()
}

func (a *addition) include(tp kafka.TopicPartition, refusal error, errorCode *int16) {
	a.Partitions, a.codes, *errorCode = append(a.Partitions, tp), append(a.codes, errorCode), code(refusal)
}

// add adds all the partitions or none.
func (a *addition) add() {
	cluster := a.Cluster.Current()
	for i, tp := range a.Partitions {
		if _, exists := cluster.Partition(tp); !exists && *a.codes[i] == 0 {
			*a.codes[i] = code(kafka.UnknownTopicOrPartition)
		}
	}
	reply := func(err error) { a.conclude(a.Verdicts(err)) }
	if slices.ContainsFunc(a.codes, func(errorCode *int16) bool { return *errorCode != 0 }) {
		reply(kafka.OperationNotAttempted)
		return
	}
	a.addToTransaction(a.Claim, reply)
}

func (a *addition) verify() {
	var verdicts []error
	if err := a.Transactions.With(a.arrived, a.ID, func(m *txn.Machine) { verdicts = m.Verify(a.Claim) }); err != nil {
		verdicts = a.Verdicts(err)
	}
	a.conclude(verdicts)
}

// conclude gives its verdict to each partition that has not been refused.
func (a *addition) conclude(verdicts []error) {
	for i, errorCode := range a.codes {
		*errorCode = cmp.Or(*errorCode, a.fencingCode(verdicts[i], 2))
	}
	a.finish()
}
