package groups

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/kafka"
)

// topicChoice is one --topic. Without numbers it means all partitions.
type topicChoice struct {
	name    string
	numbers []int32
}

func parseTopics(flags []string) ([]topicChoice, error) {
	choices := make([]topicChoice, len(flags))
	for i, text := range flags {
		name, numbers, some := strings.Cut(text, ":")
		var err error
		if choices[i].name = name; some {
			choices[i].numbers, err = cli.ParseIDs(strings.Split(numbers, ","))
		}
		if err = cmp.Or(kafka.CheckTopicName(name), err); err != nil {
			return nil, fmt.Errorf("--topic %s: %w", text, err)
		}
	}
	return choices, nil
}

// chosenPartitions lists the partitions of --topic in order, and fails unless they all exist.
func (t *tool) chosenPartitions(layout client.Layout) (partitions []kafka.TopicPartition, err error) {
	for _, choice := range t.topics {
		all, err := layout.PartitionsOf(choice.name)
		if err != nil {
			return nil, err
		}
		if choice.numbers == nil {
			partitions = append(partitions, all...)
		} else {
			partitions = kafka.AppendPartitions(partitions, choice.name, choice.numbers)
		}
	}
	for _, tp := range partitions {
		if _, err := layout.Partition(tp); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(partitions, kafka.TopicPartition.Compare)
	return slices.Compact(partitions), nil
}
