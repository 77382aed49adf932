package coordrecord

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// TransactionState is where a transactional id stands.
type TransactionState int8

// The states, by their numbers in the log. Kafka has two more, which it uses in
// memory and never writes.
const (
	TransactionEmpty TransactionState = iota
	TransactionOngoing
	TransactionPrepareCommit
	TransactionPrepareAbort
	TransactionCompleteCommit
	TransactionCompleteAbort
)

var transactionStateNames = []string{
	"Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort", "Dead", "PrepareEpochFence",
}

// String gives the name that Kafka's requests and tools use.
func (s TransactionState) String() string { return transactionStateNames[s] }

// IsTransactionState reports whether Kafka has a state of that name.
func IsTransactionState(name string) bool { return slices.Contains(transactionStateNames, name) }

// Transaction is a value of __transaction_state: all that is kept of one
// transactional id.
type Transaction struct {
	Producer   kafka.Producer
	Timeout    time.Duration
	State      TransactionState
	Partitions []kafka.TopicPartition // Sorted.
	Updated    kafka.Timestamp
	Started    kafka.Timestamp // Of the latest transaction, or NoTimestamp.
}

// TransactionKey returns the key of an id.
func TransactionKey(id string) []byte {
	return encoded((&kmsg.TxnMetadataKey{TransactionalID: id}).AppendTo(make([]byte, 0, 4+len(id))))
}

// ReadTransactionKey returns the transactional id in a key.
func ReadTransactionKey(key []byte) (string, error) {
	if _, err := versionOf("a transaction's key", key, 0); err != nil {
		return "", err
	}
	var stored kmsg.TxnMetadataKey
	err := stored.ReadFrom(key)
	return stored.TransactionalID, err
}

// Encode writes the transaction at version 0, as Kafka 3.9 does.
func (t *Transaction) Encode() []byte {
	stored := kmsg.NewTxnMetadataValue()
	stored.ProducerID, stored.ProducerEpoch = int64(t.Producer.ID), int16(t.Producer.Epoch)
	stored.TimeoutMillis, stored.State = int32(t.Timeout.Milliseconds()), kmsg.TransactionState(t.State)
	stored.LastUpdateTimestamp, stored.StartTimestamp = int64(t.Updated), int64(t.Started)
	if t.State != TransactionEmpty {
		stored.Topics = []kmsg.TxnMetadataValueTopic{} // Kafka cannot load a null here.
	}
	for topic, partitions := range kafka.ByTopic(t.Partitions) {
		stored.Topics = append(stored.Topics, kmsg.TxnMetadataValueTopic{Topic: topic, Partitions: partitions})
	}
	return encoded(stored.AppendTo(make([]byte, 0, 128)))
}

// ReadTransaction decodes a value of version 0 or 1.
func ReadTransaction(value []byte) (Transaction, error) {
	if _, err := versionOf("a transaction", value, 1); err != nil {
		return Transaction{}, err
	}
	var stored kmsg.TxnMetadataValue
	if err := stored.ReadFrom(value); err != nil {
		return Transaction{}, err
	}
	t := Transaction{
		Producer: kafka.ProducerOf(stored.ProducerID, stored.ProducerEpoch),
		Timeout:  time.Duration(stored.TimeoutMillis) * time.Millisecond,
		State:    TransactionState(stored.State),
		Updated:  kafka.Timestamp(stored.LastUpdateTimestamp),
		Started:  kafka.Timestamp(stored.StartTimestamp),
	}
	if t.State < TransactionEmpty || t.State > TransactionCompleteAbort {
		return Transaction{}, fmt.Errorf("a transaction has the unknown state %d", stored.State)
	}
	for _, topic := range stored.Topics {
		t.Partitions = kafka.AppendPartitions(t.Partitions, topic.Topic, topic.Partitions)
	}
	slices.SortFunc(t.Partitions, kafka.TopicPartition.Compare)
	return t, nil
}
