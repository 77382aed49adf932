package txn

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/coordinator"
	"klamm/internal/interbroker"
	"klamm/kafka"
)

// question is a claim on its way to another broker's coordinator.
type question struct {
	Claim
	answer func(now time.Time, verdicts []error)
}

// Verify asks the id's coordinator, on whichever broker it is, about a claim
// (KIP-890). answer gets a verdict for each partition: nil, TransactionAbortable,
// InvalidProducerEpoch, InvalidProducerIDMapping, or CoordinatorNotAvailable if
// the producer should try again. It is called once, and under no lock: before
// Verify returns, unless that would take the network.
func (c *Coordinator) Verify(now time.Time, claim Claim, answer func(now time.Time, verdicts []error)) {
	if !c.settings().VerifyPartitions {
		answer(now, claim.Verdicts(nil))
		return
	}
	q := &question{claim, answer}
	var verdicts []error
	err := c.With(now, claim.ID, func(m *Machine) { verdicts = m.Verify(claim) })
	if err == nil {
		q.conclude(now, verdicts)
	} else if broker := c.coordinatorOf(claim.ID); broker == kafka.NoBroker || broker == c.options.Self {
		q.conclude(now, claim.Verdicts(err))
	} else {
		c.questions.send(broker, q)
	}
}

func (c *Coordinator) coordinatorOf(id string) kafka.BrokerID {
	tp, exists := coordinator.Locate(c.options.Cluster.Current(), kafka.TransactionsTopic, id)
	if !exists {
		return kafka.NoBroker
	}
	leader, _ := c.leaderOf(tp)
	return leader
}

// conclude words the coordinator's verdicts for the producer.
func (q *question) conclude(now time.Time, verdicts []error) {
	for i, verdict := range verdicts {
		switch kafka.CodeOf(verdict) {
		case kafka.NoError, kafka.InvalidProducerIDMapping:
		case kafka.ProducerFenced, kafka.InvalidProducerEpoch:
			verdicts[i] = kafka.InvalidProducerEpoch
		case kafka.TransactionAbortable, kafka.InvalidTxnState:
			verdicts[i] = kafka.Errorf(kafka.TransactionAbortable, "%s was not added to the transaction", q.Partitions[i])
		default:
			// The cause's code must not show.
			verdicts[i] = kafka.Errorf(kafka.CoordinatorNotAvailable, "cannot verify that the partition is in the transaction: %v", verdict)
		}
	}
	q.answer(now, verdicts)
}

// questionService takes questions to coordinators as AddPartitionsToTxn.
type questionService struct{}

func (questionService) KeyOf(q *question) string { return q.ID }

func (questionService) Request(questions []*question) kmsg.Request {
	request := &kmsg.AddPartitionsToTxnRequest{Version: interbroker.VerifyPartitions}
	for _, q := range questions {
		asked := kmsg.AddPartitionsToTxnRequestTransaction{
			TransactionalID: q.ID, ProducerID: int64(q.Producer.ID), ProducerEpoch: int16(q.Producer.Epoch), VerifyOnly: true,
		}
		for topic, partitions := range kafka.ByTopic(q.Partitions) {
			asked.Topics = append(asked.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic{Topic: topic, Partitions: partitions})
		}
		request.Transactions = append(request.Transactions, asked)
	}
	return request
}

func (questionService) Answered(now time.Time, questions []*question, response kmsg.Response, err error) {
	if errors.Is(err, errCannotVerify) {
		for _, q := range questions {
			q.answer(now, q.Verdicts(nil))
		}
		return
	}
	results := outcomes[string]{}
	if err == nil {
		answers := response.(*kmsg.AddPartitionsToTxnResponse)
		if answers.ErrorCode != 0 {
			err = kafka.ErrorCode(answers.ErrorCode)
		}
		for _, t := range answers.Transactions {
			for _, topic := range t.Topics {
				for _, p := range topic.Partitions {
					results.set(t.TransactionalID, topic.Topic, p.Partition, p.ErrorCode)
				}
			}
		}
	}
	for _, q := range questions {
		verdicts := q.Verdicts(err)
		for i, tp := range q.Partitions {
			if err == nil {
				verdicts[i] = results.get(q.ID, tp)
			}
		}
		q.conclude(now, verdicts)
	}
}
