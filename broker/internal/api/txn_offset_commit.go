package api

import (
	"cmp"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/coordinator"
	"klamm/broker/internal/group"
	"klamm/broker/internal/network"
	"klamm/broker/internal/replica"
	"klamm/broker/internal/txn"
	"klamm/internal/coordrecord"
	"klamm/internal/wire"
	"klamm/kafka"
)

// TxnOffsetCommit stores offsets that count only if a transaction commits. From
// v3 it names the consumer, so that the group can fence it (KIP-447).
var txnOffsetCommitAPI = api{
	key: kmsg.TxnOffsetCommit, max: 4,
	shape: wire.MustShape("str str i64 i16 i32@3+ str@3+ str@3+ [ str [ i32 i64 i32@2+ str ] ]"),
	serve: decoding(txnOffsetCommit),
}

func txnOffsetCommit(c call, request *kmsg.TxnOffsetCommitRequest) (network.Reply, error) {
	response := request.ResponseKind().(*kmsg.TxnOffsetCommitResponse)
	batch := &commitBatch{call: c, denied: cmp.Or(
		c.needOnTransaction(kmsg.ACLOperationWrite, request.TransactionalID), c.needOnGroup(kmsg.ACLOperationRead, request.Group))}
	if request.Group == "" {
		batch.denied = cmp.Or(batch.denied, error(kafka.InvalidGroupID))
	}
	for _, topic := range request.Topics {
		results := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(topic.Partitions))
		for i, asked := range topic.Partitions {
			results[i].Partition = asked.Partition
			batch.add(group.PartitionOffset{Partition: topicPartition(topic.Topic, asked.Partition), CommittedOffset: coordrecord.CommittedOffset{
				Offset: kafka.Offset(asked.Offset), LeaderEpoch: kafka.LeaderEpoch(asked.LeaderEpoch), Metadata: wire.Text(asked.Metadata),
				CommitTime: kafka.TimestampOf(c.arrived), ExpireTime: kafka.NoTimestamp,
			}}, &results[i].ErrorCode)
		}
		response.Topics = append(response.Topics, kmsg.TxnOffsetCommitResponseTopic{Topic: topic.Topic, Partitions: results})
	}
	if len(batch.offsets) == 0 {
		return readyReply{c, response}, nil
	}
	r := &deferredReply{call: c, response: response}
	batch.commitWithin(request, func(err error) {
		if errors.Is(err, replica.ErrOlderConnection) {
			r.hangUp = err
		}
		if kafka.CodeOf(err) == kafka.TransactionAbortable && request.Version < 4 {
			err = kafka.InvalidTxnState
		}
		batch.conclude(err)
		r.finish()
	})
	return r, nil
}

// commitWithin stores the offsets, after the same verification as a batch gets.
func (b *commitBatch) commitWithin(request *kmsg.TxnOffsetCommitRequest, answer func(error)) {
	tp := b.offsetsPartition(request.Group)
	partition, err := b.Replicas.Partition(tp)
	if err != nil {
		answer(kafka.NotCoordinator)
		return
	}
	producer := kafka.ProducerOf(request.ProducerID, request.ProducerEpoch)
	ticket, needed := partition.Ticket(b.arrived, producer, 0)
	commit := group.Commit{
		Caller: callerOf(request.Group, request.MemberID, request.InstanceID, request.Generation),
		Transaction: &coordinator.Transaction{
			Producer: producer.ID, Epoch: producer.Epoch, Origin: replica.Origin{Connection: b.connection, Verified: ticket},
		},
	}
	if !needed {
		b.store(b.arrived, commit, answer)
		return
	}
	claim := txn.Claim{ID: request.TransactionalID, Producer: producer, Partitions: []kafka.TopicPartition{tp}}
	b.Transactions.Verify(b.arrived, claim, func(now time.Time, verdicts []error) {
		if verdicts[0] != nil {
			answer(verdicts[0])
			return
		}
		b.store(now, commit, answer)
	})
}
