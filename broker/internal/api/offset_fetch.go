package api

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/group"
	"klamm/internal/coordrecord"
	"klamm/internal/wire"
	"klamm/kafka"
)

// OffsetFetch returns a group's committed offsets. v0 reads them from ZooKeeper.
// From v2 no list of topics means all of them, and v8 takes many groups.
var offsetFetchAPI = api{
	key: kmsg.OffsetFetch, max: 9,
	shape: wire.MustShape("str@0-7 [ str i32s ]@0-7 [ str str@9+ i32@9+ [ str i32s ] ]@8+ bool@7+"),
	serve: answering(offsetFetch),
}

// offsetLookup finds one group's offset in a partition.
type offsetLookup func(kafka.TopicPartition) (coordrecord.CommittedOffset, error)

func offsetFetch(c call, request *kmsg.OffsetFetchRequest, response *kmsg.OffsetFetchResponse) {
	if request.Version < 8 {
		fetchOffsetsOfOneGroup(c, request, response)
		return
	}
	answered := map[string]bool{}
	for _, asked := range request.Groups {
		if !answered[asked.Group] {
			answered[asked.Group] = true
			response.Groups = append(response.Groups, fetchOffsets(c, asked, request.RequireStable))
		}
	}
}

// fetchOffsetsOfOneGroup translates to and from the form that v8 brought.
func fetchOffsetsOfOneGroup(c call, request *kmsg.OffsetFetchRequest, response *kmsg.OffsetFetchResponse) {
	asked := kmsg.OffsetFetchRequestGroup{Group: request.Group}
	if request.Topics != nil || request.Version < 2 {
		asked.Topics = []kmsg.OffsetFetchRequestGroupTopic{}
	}
	for _, topic := range request.Topics {
		asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	answer := fetchOffsets(c, asked, request.RequireStable)
	if response.ErrorCode = answer.ErrorCode; answer.ErrorCode != 0 && request.Version < 2 {
		// These versions have no place for the group's error but the partitions.
		answer.Topics = listOffsetsOf(asked.Topics, func(string) error { return kafka.ErrorCode(answer.ErrorCode) }, nil)
	}
	for _, topic := range answer.Topics {
		older := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		older.Partitions = slices.Grow(older.Partitions, len(topic.Partitions))
		for _, partition := range topic.Partitions {
			partition.ErrorCode = cmp.Or(answer.ErrorCode, partition.ErrorCode) // The group's error comes before a topic's.
			older.Partitions = append(older.Partitions, kmsg.OffsetFetchResponseTopicPartition(partition))
		}
		response.Topics = append(response.Topics, older)
	}
}

func fetchOffsets(c call, asked kmsg.OffsetFetchRequestGroup, stable bool) kmsg.OffsetFetchResponseGroup {
	answer := kmsg.OffsetFetchResponseGroup{Group: asked.Group}
	if c.header.Version == 0 {
		if answer.ErrorCode = code(c.needOnGroup(kmsg.ACLOperationDescribe, asked.Group)); answer.ErrorCode == 0 {
			answer.Topics = fetchOldConsumerOffsets(c, asked)
		}
		return answer
	}
	id := group.ID(asked.Group)
	answer.ErrorCode = code(c.withGroup(kmsg.ACLOperationDescribe, asked.Group, func(p *group.Partition) {
		if asked.Topics == nil {
			asked.Topics = describableTopics(c, p.Committed(id))
		}
		answer.Topics = lookUpOffsets(c, asked.Topics, func(tp kafka.TopicPartition) (coordrecord.CommittedOffset, error) {
			return p.Offset(id, tp, stable)
		})
	}))
	return answer
}

func fetchOldConsumerOffsets(c call, asked kmsg.OffsetFetchRequestGroup) []kmsg.OffsetFetchResponseGroupTopic {
	ctx, cancel := c.forZooKeeper()
	defer cancel()
	return lookUpOffsets(c, asked.Topics, func(tp kafka.TopicPartition) (found coordrecord.CommittedOffset, err error) {
		found = group.NoOffset
		found.Offset, err = c.Admin.OldConsumerOffset(ctx, asked.Group, tp)
		return found, err
	})
}

// describableTopics groups sorted partitions, without those that the client may not see.
func describableTopics(c call, partitions []kafka.TopicPartition) (topics []kmsg.OffsetFetchRequestGroupTopic) {
	for _, tp := range partitions {
		if len(topics) == 0 || topics[len(topics)-1].Topic != tp.Topic {
			if !c.mayOnTopic(kmsg.ACLOperationDescribe, tp.Topic) {
				continue
			}
			topics = append(topics, kmsg.OffsetFetchRequestGroupTopic{Topic: tp.Topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, int32(tp.Partition))
	}
	return topics
}

func lookUpOffsets(c call, topics []kmsg.OffsetFetchRequestGroupTopic, lookUp offsetLookup) []kmsg.OffsetFetchResponseGroupTopic {
	return listOffsetsOf(topics, func(topic string) error { return c.needOnTopic(kmsg.ACLOperationDescribe, topic) }, lookUp)
}

// listOffsetsOf looks up the partitions of those topics that are not refused.
func listOffsetsOf(
	topics []kmsg.OffsetFetchRequestGroupTopic, refusal func(topic string) error, lookUp offsetLookup,
) (answers []kmsg.OffsetFetchResponseGroupTopic) {
	answered := map[kafka.TopicPartition]bool{}
	for _, topic := range topics {
		answer := kmsg.OffsetFetchResponseGroupTopic{Topic: topic.Topic}
		answer.Partitions = slices.Grow(answer.Partitions, len(topic.Partitions))
		denied := refusal(topic.Topic)
		for _, partition := range topic.Partitions {
			tp := topicPartition(topic.Topic, partition)
			if answered[tp] {
				continue // Four bytes ask for an answer of kilobytes, so each is given once.
			}
			answered[tp] = true
			found, err := group.NoOffset, denied
			if err == nil {
				found, err = lookUp(tp)
			}
			answer.Partitions = append(answer.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
				Partition: partition, Offset: int64(found.Offset), LeaderEpoch: int32(found.LeaderEpoch),
				Metadata: &found.Metadata, ErrorCode: code(err),
			})
		}
		answers = append(answers, answer)
	}
	return answers
}
