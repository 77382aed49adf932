package client

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// Election is a kind of leader election, numbered as on the wire.
type Election int8

// The kinds of election.
const (
	Preferred Election = iota // Gives the lead back to the first replica, if that is in sync.
	Unclean                   // Lets a replica that is out of sync lead a partition that has no leader.
)

// Elect holds elections and returns each one's outcome. Nil stands for all
// partitions, of which only those that needed an election are reported.
func (c Cluster) Elect(ctx context.Context, kind Election, partitions []kafka.TopicPartition) (map[kafka.TopicPartition]error, error) {
	request := kmsg.NewPtrElectLeadersRequest()
	request.ElectionType = int8(kind)
	if partitions != nil {
		request.Topics = ByTopic(partitions, func(topic string, numbers []int32) kmsg.ElectLeadersRequestTopic {
			return kmsg.ElectLeadersRequestTopic{Topic: topic, Partitions: numbers}
		})
	}
	outcomes := map[kafka.TopicPartition]error{}
	return outcomes, c.AskController(ctx, func(ctx context.Context) error {
		response, err := request.RequestWith(ctx, c)
		if err != nil {
			return err
		}
		clear(outcomes)
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				err := ErrorFor(p.ErrorCode, p.ErrorMessage)
				if errors.Is(err, kerr.NotController) {
					return err
				}
				outcomes[Named(topic.Topic, p.Partition)] = err
			}
		}
		return ErrorFor(response.ErrorCode, nil)
	})
}
