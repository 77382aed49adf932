package topics

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/java"
)

// brokerTimeoutMillis is how long the controller may wait for a change to finish.
const brokerTimeoutMillis = 30_000

const collisionWarning = "WARNING: Due to limitations in metric names, topics with a period ('.') or underscore ('_') " +
	"could collide. To avoid issues it is best to use either, but not both."

func (t *tool) create(ctx context.Context) error {
	if strings.ContainsAny(t.topic, "._") {
		fmt.Fprintln(t.out, collisionWarning)
	}
	topic, err := t.topicToCreate()
	if err != nil {
		return err
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics, request.TimeoutMillis = []kmsg.CreateTopicsRequestTopic{topic}, brokerTimeoutMillis
	response, err := request.RequestWith(ctx, t.cluster)
	if err != nil {
		return err
	}
	for _, result := range response.Topics {
		switch err := client.ErrorFor(result.ErrorCode, result.ErrorMessage); {
		case err == nil:
			fmt.Fprintf(t.out, "Created topic %s.\n", result.Topic)
		case !t.ifNotExists || !errors.Is(err, kerr.TopicAlreadyExists):
			return err
		}
	}
	return nil
}

func (t *tool) topicToCreate() (kmsg.CreateTopicsRequestTopic, error) {
	topic := kmsg.NewCreateTopicsRequestTopic()
	topic.Topic, topic.NumPartitions, topic.ReplicationFactor = t.topic, t.partitions, t.replicationFactor
	if t.cmd.Flags().Changed("partitions") && t.partitions < 1 {
		return topic, errors.New("The partitions must be greater than 0")
	}
	if t.cmd.Flags().Changed("replication-factor") && t.replicationFactor < 1 {
		return topic, errors.New("The replication factor must be between 1 and 32767 inclusive")
	}
	for _, pair := range t.configs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return topic, errors.New(`requirement failed: Invalid topic config: all configs to be added must be in the format "key=val".`)
		}
		config := kmsg.NewCreateTopicsRequestTopicConfig()
		config.Name, config.Value = strings.TrimSpace(key), kmsg.StringPtr(strings.TrimSpace(value))
		topic.Configs = slices.DeleteFunc(topic.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool { return c.Name == config.Name })
		topic.Configs = append(topic.Configs, config)
	}
	assignment, err := parseAssignment(t.assignment)
	for partition, replicas := range assignment {
		entry := kmsg.NewCreateTopicsRequestTopicReplicaAssignment()
		entry.Partition, entry.Replicas = int32(partition), replicas
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, entry)
	}
	return topic, err
}

// parseAssignment reads "1:2,2:3" into the replicas of each partition.
func parseAssignment(text string) ([][]int32, error) {
	if text == "" {
		return nil, nil
	}
	var assignment [][]int32
	for partition, list := range strings.Split(strings.TrimRight(text, ", "), ",") {
		replicas, err := cli.ParseIDs(strings.Split(list, ":"))
		if err != nil {
			return nil, fmt.Errorf("--replica-assignment, partition %d: %w", partition, err)
		}
		for i, id := range replicas {
			if slices.Contains(replicas[:i], id) {
				return nil, fmt.Errorf("Partition replica lists may not contain duplicate entries: %d", id)
			}
		}
		if partition > 0 && len(replicas) != len(assignment[0]) {
			return nil, fmt.Errorf("Partition %d has different replication factor: %s", partition, list)
		}
		assignment = append(assignment, replicas)
	}
	return assignment, nil
}

func (t *tool) alter(ctx context.Context) error {
	assignment, err := parseAssignment(t.assignment)
	if err != nil {
		return err
	}
	if assignment != nil && len(assignment) != int(t.partitions) {
		return fmt.Errorf("--replica-assignment must list all %d partitions, the existing ones too, and it lists %d",
			t.partitions, len(assignment))
	}
	layout, err := t.existing(ctx)
	if err != nil || len(layout.Topics) == 0 {
		return err
	}
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.TimeoutMillis = brokerTimeoutMillis
	for _, topic := range layout.Topics {
		grown := kmsg.NewCreatePartitionsRequestTopic()
		grown.Topic, grown.Count = topic.Name, t.partitions
		for _, replicas := range assignment[min(len(topic.Partitions), len(assignment)):] {
			entry := kmsg.NewCreatePartitionsRequestTopicAssignment()
			entry.Replicas = replicas
			grown.Assignment = append(grown.Assignment, entry)
		}
		request.Topics = append(request.Topics, grown)
	}
	response, err := request.RequestWith(ctx, t.cluster)
	if err != nil {
		return err
	}
	failures := failureList{several: len(layout.Topics) > 1}
	for _, result := range response.Topics {
		failures.add(result.Topic, result.ErrorCode, result.ErrorMessage)
	}
	return failures.err
}

func (t *tool) delete(ctx context.Context) error {
	layout, err := t.existing(ctx)
	if err != nil || len(layout.Topics) == 0 {
		return err
	}
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.TopicNames, request.TimeoutMillis = names(layout.Topics), brokerTimeoutMillis
	for _, name := range request.TopicNames {
		topic := kmsg.NewDeleteTopicsRequestTopic()
		topic.Topic = &name
		request.Topics = append(request.Topics, topic)
	}
	response, err := request.RequestWith(ctx, t.cluster)
	if err != nil {
		return err
	}
	failures := failureList{several: len(layout.Topics) > 1}
	for _, result := range response.Topics {
		failures.add(java.OrNull(result.Topic), result.ErrorCode, result.ErrorMessage)
	}
	return failures.err
}

// failureList gathers a reply's errors, and says whose each is if there were several topics.
type failureList struct {
	several bool
	err     error
}

func (f *failureList) add(topic string, code int16, message *string) {
	err := client.ErrorFor(code, message)
	if err != nil && f.several {
		err = fmt.Errorf("%s: %w", topic, err)
	}
	f.err = errors.Join(f.err, err)
}
