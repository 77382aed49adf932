package reassign

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/java"
	"klamm/internal/words"
)

// Kafka's settings for throttles: rates on brokers, and on topics the replicas
// that the rates apply to.
const (
	leaderRate       = "leader.replication.throttled.rate"
	followerRate     = "follower.replication.throttled.rate"
	dirRate          = "replica.alter.log.dirs.io.max.bytes.per.second"
	leaderReplicas   = "leader.replication.throttled.replicas"
	followerReplicas = "follower.replication.throttled.replicas"
)

const noThrottle = -1

func checkRate(rate int64) error {
	if rate != noThrottle && rate < 1 {
		return fmt.Errorf("a throttle of %d would never let a move end; give bytes a second, or -1 for no limit", rate)
	}
	return nil
}

// edits are changes to the settings of one broker or topic. Nil deletes one.
type edits map[string]*string

func (s session) edit(of kmsg.ConfigResourceType, all map[string]edits) error {
	if len(all) == 0 {
		return nil
	}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: of, ResourceName: name}
		for key, value := range all[name] {
			config := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Value: value}
			if value == nil {
				config.Op = kmsg.IncrementalAlterConfigOpDelete
			}
			resource.Configs = append(resource.Configs, config)
		}
		request.Resources = append(request.Resources, resource)
	}
	response, err := request.RequestWith(s.ctx, s.cluster)
	if err != nil {
		return err
	}
	for _, resource := range response.Resources {
		// A topic that has been deleted meanwhile has no throttle to set or clear.
		if err := client.ErrorFor(resource.ErrorCode, resource.ErrorMessage); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return fmt.Errorf("changing the settings of %s %q: %w", strings.ToLower(of.String()), resource.ResourceName, err)
		}
	}
	return nil
}

// editBrokers skips the brokers that are down, since only a broker itself can
// change its settings. It returns those that it changed.
func (s session) editBrokers(brokers []int32, changes edits) (changed []int32, err error) {
	err = s.cluster.AskController(s.ctx, func(ctx context.Context) error {
		layout, err := s.cluster.Layout(ctx)
		if err != nil {
			return err
		}
		changed = cli.Without(cli.Distinct(brokers), cli.Without(brokers, layout.Brokers))
		all := map[string]edits{}
		for _, id := range changed {
			all[strconv.Itoa(int(id))] = changes
		}
		return s.edit(kmsg.ConfigResourceTypeBroker, all)
	})
	return changed, err
}

// throttle limits the copying for a plan, and for the moves already under way.
func (s session) throttle(now snapshot, p plan, rate int64) error {
	all := now.underWay()
	maps.Copy(all, p)
	var brokers []int32
	leaders, followers := map[string][]string{}, map[string][]string{}
	for _, tp := range client.InOrder(all) {
		origin := now.assignment(tp).Origin()
		for _, id := range cli.Distinct(slices.Concat(origin, all[tp].replicas)) {
			list := followers
			if slices.Contains(origin, id) {
				list = leaders
			}
			list[tp.Topic], brokers = append(list[tp.Topic], fmt.Sprintf("%d:%d", tp.Partition, id)), append(brokers, id)
		}
	}
	topics := map[string]edits{}
	for _, name := range all.topics() {
		topics[name] = edits{leaderReplicas: new(strings.Join(leaders[name], ",")), followerReplicas: new(strings.Join(followers[name], ","))}
	}
	if err := s.edit(kmsg.ConfigResourceTypeTopic, topics); err != nil {
		return err
	}
	text := strconv.FormatInt(rate, 10)
	_, err := s.editBrokers(cli.Distinct(brokers), edits{leaderRate: &text, followerRate: &text})
	return err
}

// clearThrottles removes the rates of all brokers and the lists of some topics.
func (s session) clearThrottles(now snapshot, topics []string) error {
	cleared, err := s.editBrokers(now.Brokers, edits{leaderRate: nil, followerRate: nil, dirRate: nil})
	if err != nil {
		return err
	}
	s.printf("Clearing broker-level throttles on %s\n", brokersNamed(cleared))
	var holders []int32
	all := map[string]edits{}
	for _, name := range topics {
		all[name] = edits{leaderReplicas: nil, followerReplicas: nil}
		topic, _ := now.Topic(name)
		for _, p := range topic.Partitions {
			holders = append(holders, p.Replicas...)
		}
	}
	if down := cli.Without(cli.Distinct(holders), cleared); len(down) > 0 {
		cli.Warn(s.cmd, "any throttle rate on %s stays, since only a running broker can change its settings", brokersNamed(down))
	}
	if len(topics) > 0 {
		s.printf("Clearing topic-level throttles on %s %s\n", words.Plural("topic", len(topics)), strings.Join(topics, ","))
	}
	return s.edit(kmsg.ConfigResourceTypeTopic, all)
}

// clearIfIdle leaves the throttles to any move that still runs under them.
func (s session) clearIfIdle(topics []string) error {
	now, err := s.snapshot()
	if err != nil {
		return err
	}
	if len(now.moves) > 0 {
		cli.Warn(s.cmd, "the throttles stay, as other partitions are still moving: %s", words.Some(client.InOrder(now.moves)))
		return nil
	}
	return s.clearThrottles(now, topics)
}

// throttledTopics finds the topics that list single replicas, as only moves do.
// A topic that throttles all of them with "*" does that on purpose.
func (s session) throttledTopics(now snapshot) ([]string, error) {
	const topicsPerRequest = 500
	var throttled []string
	for chunk := range slices.Chunk(now.Topics, topicsPerRequest) {
		request := kmsg.NewPtrDescribeConfigsRequest()
		for _, topic := range chunk {
			request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
				ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic.Name, ConfigNames: []string{leaderReplicas, followerReplicas},
			})
		}
		response, err := request.RequestWith(s.ctx, s.cluster)
		if err != nil {
			return nil, err
		}
		for _, resource := range response.Resources {
			if slices.ContainsFunc(resource.Configs, func(c client.Config) bool { return strings.Contains(java.OrNull(c.Value), ":") }) {
				throttled = append(throttled, resource.ResourceName)
			}
		}
	}
	slices.Sort(throttled)
	return throttled, nil
}

// sweepThrottles clears what any move has left set, of this run or an earlier one.
func (s session) sweepThrottles() error {
	now, err := s.snapshot()
	if err != nil {
		return err
	}
	topics, err := s.throttledTopics(now)
	if err != nil || len(topics) == 0 {
		return err
	}
	return s.clearIfIdle(topics)
}
