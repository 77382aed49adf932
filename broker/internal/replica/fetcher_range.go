package replica

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wire"
	"klamm/kafka"
)

// This file brings back a follower whose log lies outside its leader's: past
// the end after an unclean election, or before the start after a long absence.

func (f *Fetcher) listOffsetsRequest() *kmsg.ListOffsetsRequest {
	request := kmsg.NewPtrListOffsetsRequest()
	request.Version, request.ReplicaID = f.manager.options.Config().Protocol.ListOffsets, int32(f.manager.options.Self)
	for _, one := range f.asking {
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition, asked.CurrentLeaderEpoch = int32(one.partition.id.Partition), int32(one.epoch)
		asked.Timestamp = int64(wire.LatestOffset)
		if one.step == askingStart {
			asked.Timestamp = int64(wire.EarliestOffset)
		}
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{
			Topic:      one.partition.id.Topic,
			Partitions: []kmsg.ListOffsetsRequestTopicPartition{asked},
		})
	}
	return request
}

func (f *Fetcher) applyOffsets(now time.Time, response *kmsg.ListOffsetsResponse) {
	answers := map[kafka.TopicPartition]kmsg.ListOffsetsResponseTopicPartition{}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			answers[kafka.TopicPartition{Topic: topic.Topic, Partition: kafka.PartitionID(answer.Partition)}] = answer
		}
	}
	for _, one := range f.asking {
		var err error
		switch answer, answered := answers[one.partition.id]; {
		case answer.ErrorCode != 0:
			err = kafka.ErrorCode(answer.ErrorCode)
		case !answered || answer.Offset < 0:
			err = kafka.OffsetNotAvailable
		default:
			err = one.partition.asFollower(one.epoch, func() error { return one.alignWith(kafka.Offset(answer.Offset)) })
		}
		if err == nil {
			err = one.partition.handicap()
		}
		if err != nil {
			f.fail(now, one, err)
		}
	}
}

// alignWith takes the offset that the partition's step asked the leader for.
func (one *followed) alignWith(leaderOffset kafka.Offset) error {
	p := one.partition
	switch {
	case one.step == askingStart:
		one.step = fetching
		return p.startAt(leaderOffset)
	case leaderOffset < p.log.Offsets().End:
		one.step = fetching
		return p.truncate(leaderOffset)
	}
	one.step = askingStart
	return nil
}
