package offsets

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/kafka"
)

// rule selects the partitions from one number up to, and without, another.
type rule struct {
	topics   *regexp.Regexp
	from, to int64
}

func (r rule) selects(p kafka.TopicPartition) bool {
	return r.from <= int64(p.Partition) && int64(p.Partition) < r.to && r.topics.MatchString(p.Topic)
}

func (t *tool) rules() ([]rule, error) {
	var rules []rule
	add := func(topics, numbers string) error {
		r, err := parseRule(topics, numbers)
		rules = append(rules, r)
		return err
	}
	for _, pattern := range cli.List(t.topicPartitions) {
		topics, numbers, _ := strings.Cut(pattern, ":")
		if err := add(topics, numbers); err != nil {
			return nil, err
		}
	}
	for _, number := range cli.List(t.partitions) {
		if err := add(t.topic, number); err != nil {
			return nil, err
		}
	}
	if len(rules) == 0 {
		if err := add(t.topic, ""); err != nil {
			return nil, err
		}
	}
	return rules, nil
}

// parseRule reads numbers of the forms "", "3", "1-3", "1-" and "-3".
func parseRule(topics, numbers string) (rule, error) {
	pattern, err := cli.TopicPattern(cmp.Or(topics, ".*"))
	if err != nil {
		return rule{}, err
	}
	from, to, isRange := strings.Cut(numbers, "-")
	bounds, err := cli.ParseIDs([]string{cmp.Or(from, "0"), cmp.Or(to, strconv.Itoa(math.MaxInt32))})
	if err != nil {
		return rule{}, fmt.Errorf("Invalid partitions %q: %w", numbers, err)
	}
	if !isRange && from != "" {
		return rule{pattern, int64(bounds[0]), int64(bounds[0]) + 1}, nil
	}
	return rule{pattern, int64(bounds[0]), int64(bounds[1])}, nil
}

// choose lists the selected partitions in order.
func (t *tool) choose(layout client.Layout, rules []rule) []kafka.TopicPartition {
	var chosen []kafka.TopicPartition
	for _, topic := range layout.Topics {
		if t.excludeInternal && topic.Internal {
			continue
		}
		for _, p := range topic.Names() {
			if slices.ContainsFunc(rules, func(r rule) bool { return r.selects(p) }) {
				chosen = append(chosen, p)
			}
		}
	}
	return chosen
}
