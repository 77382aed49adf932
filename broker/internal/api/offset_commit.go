package api

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/group"
	"klamm/internal/coordrecord"
	"klamm/internal/wire"
	"klamm/kafka"
)

// OffsetCommit stores where a group will go on reading. v0 stores it in
// ZooKeeper, v1 lets the client give the time, and v2 to v4 how long to keep it.
var offsetCommitAPI = api{
	key: kmsg.OffsetCommit, max: 9,
	shape: wire.MustShape("str i32@1+ str@1+ str@7+ i64@2-4 [ str [ i32 i64 i64@1 i32@6+ str ] ]"),
	serve: deferring(offsetCommit),
}

func offsetCommit(c call, request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, finish func()) {
	batch := &commitBatch{call: c, denied: c.needOnGroup(kmsg.ACLOperationRead, request.Group)}
	for _, topic := range request.Topics {
		results := make([]kmsg.OffsetCommitResponseTopicPartition, len(topic.Partitions))
		for i := range topic.Partitions {
			asked := &topic.Partitions[i]
			results[i].Partition = asked.Partition
			batch.add(group.PartitionOffset{
				Partition: topicPartition(topic.Topic, asked.Partition), CommittedOffset: committedOffset(c, request, asked),
			}, &results[i].ErrorCode)
		}
		response.Topics = append(response.Topics, kmsg.OffsetCommitResponseTopic{Topic: topic.Topic, Partitions: results})
	}
	if len(batch.offsets) == 0 {
		finish()
		return
	}
	if request.Version > 0 {
		batch.store(c.arrived, group.Commit{Caller: callerOf(request.Group, request.MemberID, request.InstanceID, request.Generation)}, func(err error) {
			batch.conclude(err)
			finish()
		})
		return
	}
	ctx, cancel := c.forZooKeeper()
	defer cancel()
	for i, offset := range batch.offsets {
		*batch.codes[i] = code(c.Admin.SetOldConsumerOffset(ctx, request.Group, offset.Partition, offset.Offset))
	}
	finish()
}

func committedOffset(c call, request *kmsg.OffsetCommitRequest, asked *kmsg.OffsetCommitRequestTopicPartition) coordrecord.CommittedOffset {
	now := kafka.TimestampOf(c.arrived)
	offset := coordrecord.CommittedOffset{
		Offset: kafka.Offset(asked.Offset), LeaderEpoch: kafka.LeaderEpoch(asked.LeaderEpoch), Metadata: wire.Text(asked.Metadata),
		CommitTime: now, ExpireTime: kafka.NoTimestamp,
	}
	if asked.Timestamp != int64(kafka.NoTimestamp) {
		offset.CommitTime = kafka.Timestamp(asked.Timestamp)
	}
	if request.RetentionTimeMillis != -1 {
		offset.ExpireTime = now + min(kafka.Timestamp(request.RetentionTimeMillis), math.MaxInt64-now)
	}
	return offset
}
