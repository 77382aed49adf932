package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
	"klamm/broker/internal/replica"
	"klamm/internal/wire"
	"klamm/kafka"
)

// LeaderAndIsr is how the controller gives replicas their roles. v2 groups the
// partitions by topic, and v5 brings topic ids.
var leaderAndISRAPI = api{
	key: kmsg.LeaderAndISR, max: 7,
	shape: wire.MustShape(`i32 bool@7+ i32 i64@2+ i8@5+
		[ str i32 i32 i32 i32 i32s i32 i32s bool@1+ ]@0-1
		[ str uuid@5+ [ i32 i32 i32 i32 i32s i32 i32s i32s@3+ i32s@3+ bool i8@6+ ] ]@2+
		[ i32 str i32 ]`),
	serve: decoding(leaderAndISR),
}

func leaderAndISR(c call, request *kmsg.LeaderAndISRRequest) (network.Reply, error) {
	topics := request.TopicStates
	for i, state := range request.PartitionStates {
		topics = append(topics, kmsg.LeaderAndISRRequestTopicState{Topic: state.Topic, PartitionStates: request.PartitionStates[i : i+1]})
	}
	if err := c.readNewTopicSettings(topics); err != nil {
		return nil, err // Hanging up makes the controller send the request again.
	}
	response := request.ResponseKind().(*kmsg.LeaderAndISRResponse)
	answerEach := func(outcome func(*kmsg.LeaderAndISRRequestTopicState, *kmsg.LeaderAndISRRequestTopicPartition) int16) {
		for t := range topics {
			topic := &topics[t]
			answers := kmsg.LeaderAndISRResponseTopic{TopicID: topic.TopicID}
			for i := range topic.PartitionStates {
				state := &topic.PartitionStates[i]
				answers.Partitions = append(answers.Partitions, kmsg.LeaderAndISRResponseTopicPartition{
					Topic: topic.Topic, Partition: state.Partition, ErrorCode: outcome(topic, state),
				})
			}
			response.Topics = append(response.Topics, answers)
			response.Partitions = append(response.Partitions, answers.Partitions...)
		}
	}
	refusal, err := c.fromController(request.ControllerEpoch, request.BrokerEpoch, request.IsKRaftController, func(orders replica.Orders) {
		answerEach(func(topic *kmsg.LeaderAndISRRequestTopicState, state *kmsg.LeaderAndISRRequestTopicPartition) int16 {
			return code(orders.Assign(c.arrived, topicPartition(topic.Topic, state.Partition), topic.TopicID, assignmentIn(state)))
		})
	})
	if response.ErrorCode = refusal; refusal != 0 {
		answerEach(func(*kmsg.LeaderAndISRRequestTopicState, *kmsg.LeaderAndISRRequestTopicPartition) int16 {
			return refusal
		})
	}
	return readyReply{c, response}, err
}

func assignmentIn(state *kmsg.LeaderAndISRRequestTopicPartition) replica.Assignment {
	return replica.Assignment{
		PartitionState: kafka.PartitionState{
			Leader:         kafka.BrokerID(state.Leader),
			LeaderEpoch:    kafka.LeaderEpoch(state.LeaderEpoch),
			ISR:            kafka.BrokerIDs(state.ISR),
			PartitionEpoch: kafka.PartitionEpoch(state.ZKVersion),
		},
		Replicas: kafka.BrokerIDs(state.Replicas),
		Adding:   kafka.BrokerIDs(state.AddingReplicas),
		IsNew:    state.IsNew,
	}
}

// readNewTopicSettings makes sure that no log starts out under the wrong settings.
func (c call) readNewTopicSettings(topics []kmsg.LeaderAndISRRequestTopicState) error {
	if c.needOnCluster(kmsg.ACLOperationClusterAction) != nil {
		return nil
	}
	var names []string
	for _, topic := range topics {
		// Without a log, the name may be a new topic's even if it is known.
		lacksLog := func(state kmsg.LeaderAndISRRequestTopicPartition) bool {
			log, err := c.Logs.Log(topicPartition(topic.Topic, state.Partition))
			return log == nil && err == nil
		}
		if !c.Admin.Settings.Knows(topic.Topic) || slices.ContainsFunc(topic.PartitionStates, lacksLog) {
			names = append(names, topic.Topic)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return c.Admin.Settings.ReadTopics(c.Admin.Store(), names)
}
