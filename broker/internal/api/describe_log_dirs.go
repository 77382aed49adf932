package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wire"
	"klamm/kafka"
)

// DescribeLogDirs lists this broker's log directories, with the size of each
// replica in them. A null list of topics asks for all.
var describeLogDirsAPI = api{
	key: kmsg.DescribeLogDirs, max: 4,
	shape: wire.MustShape("[ str i32s ]"),
	serve: answering(describeLogDirs),
}

func describeLogDirs(c call, request *kmsg.DescribeLogDirsRequest, response *kmsg.DescribeLogDirsResponse) {
	if response.ErrorCode = code(c.needOnCluster(kmsg.ACLOperationDescribe)); response.ErrorCode != 0 {
		return
	}
	wanted := map[kafka.TopicPartition]bool{}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			wanted[topicPartition(topic.Topic, partition)] = true
		}
	}
	for _, usage := range c.Logs.Describe() {
		dir := kmsg.DescribeLogDirsResponseDir{
			Dir: usage.Path, ErrorCode: code(usage.Err), TotalBytes: usage.TotalBytes, UsableBytes: usage.UsableBytes,
		}
		for _, replica := range usage.Replicas {
			if request.Topics != nil && !wanted[replica.Partition] {
				continue
			}
			if n := len(dir.Topics); n == 0 || dir.Topics[n-1].Topic != replica.Partition.Topic {
				dir.Topics = append(dir.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: replica.Partition.Topic})
			}
			topic := &dir.Topics[len(dir.Topics)-1]
			topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{
				Partition: int32(replica.Partition.Partition), Size: replica.Size, OffsetLag: replica.Lag, IsFuture: replica.Future,
			})
		}
		response.Dirs = append(response.Dirs, dir)
	}
}
