package reassign

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/words"
	"klamm/kafka"
)

// demotedSetting lists the brokers that Klamm's controller keeps from leading.
// Reordering their replicas would do that too, but could not be undone without
// a record of the old order, and would miss the topics created meanwhile.
const demotedSetting = "klamm.demoted.brokers"

// demote takes the lead away from brokers, or with undo gives it back.
func (s session) demote(brokers []int32, undo, execute bool) error {
	now, err := s.snapshot()
	if err != nil {
		return err
	}
	demoted, err := s.demoted(now)
	if err != nil {
		return err
	}
	if undo {
		demoted = cli.Without(demoted, brokers)
	} else {
		demoted = cli.Distinct(slices.Concat(demoted, brokers))
	}
	sizes, _ := s.describeDisks(now.Brokers, nil) // They only fill in the table.
	before, after := shares{}, shares{}
	for _, tp := range now.partitions() {
		p, _ := now.Partition(tp)
		before.add(p.Replicas, p.Leader, sizes.size(tp, p.Replicas))
		after.add(p.Replicas, leaderGiven(p, demoted, brokers), sizes.size(tp, p.Replicas))
	}
	for _, id := range brokers {
		if _, holds := before[id]; !holds && !now.live(id) && !undo {
			return now.unknownBroker(id)
		}
	}
	s.printShares(now, before, after)
	if !execute {
		s.printf("Nothing has been changed. Add --execute to carry this out.\n")
		return nil
	}

	change := edits{demotedSetting: nil}
	if len(demoted) > 0 {
		change[demotedSetting] = new(cli.JoinIDs(demoted))
	}
	if err := s.edit(kmsg.ConfigResourceTypeBroker, map[string]edits{"": change}); err != nil {
		return err
	}
	if now, err = s.awaitLeaders(demoted, brokers); err != nil {
		return err
	}
	if undo {
		s.printf("Done: %s may lead again.\n", brokersNamed(brokers))
		return nil
	}
	if kept := now.ledBy(brokers); len(kept) > 0 {
		cli.Warn(s.cmd, "no other replica of these is in sync, so they keep their leader until one is: %s", words.Some(kept))
	}
	s.printf("Done. This lasts until: klamm drain %s --leaders-only --undo --execute\n", cli.JoinIDs(brokers))
	return nil
}

// demoted asks the controller's broker, which also shows whether it knows the setting.
func (s session) demoted(now snapshot) ([]int32, error) {
	name := strconv.Itoa(int(now.Controller))
	configs, err := s.cluster.Configs(s.ctx, kmsg.ConfigResourceTypeBroker, name)
	if err != nil {
		return nil, err
	}
	for _, config := range configs[name] {
		if config.Name == demotedSetting && config.Value != nil {
			return cli.ParseIDs(cli.List(*config.Value))
		}
	}
	return nil, fmt.Errorf("--leaders-only needs a Klamm controller, and broker %s is not one", name)
}

// leaderGiven says who will lead a partition once the standing of some brokers has changed.
func leaderGiven(p kmsg.MetadataResponseTopicPartition, demoted, changed []int32) int32 {
	willing := cli.Without(p.Replicas, demoted)
	able := cli.Without(willing, cli.Without(willing, p.ISR))
	if p.Leader < 0 || len(able) == 0 {
		return p.Leader
	}
	if slices.Contains(demoted, p.Leader) || able[0] == willing[0] && slices.Contains(changed, able[0]) {
		return able[0]
	}
	return p.Leader
}

// awaitLeaders holds elections until they are as leaderGiven says. It may take
// several, since the controller learns of the setting a moment after it is made.
func (s session) awaitLeaders(demoted, changed []int32) (now snapshot, err error) {
	err = client.Retry(s.ctx, s.cluster.Timeout, func(ctx context.Context) (err error) {
		if now, err = s.snapshot(); err != nil {
			return err
		}
		wrong := slices.DeleteFunc(now.partitions(), func(tp kafka.TopicPartition) bool {
			p, _ := now.Partition(tp)
			return p.Leader == leaderGiven(p, demoted, changed)
		})
		if len(wrong) == 0 {
			return nil
		}
		if _, err := s.cluster.Elect(ctx, client.Preferred, wrong); err != nil {
			return err
		}
		return fmt.Errorf("the leaders of these have not changed: %s", words.Some(wrong))
	})
	return now, err
}

func (now snapshot) ledBy(brokers []int32) []kafka.TopicPartition {
	return slices.DeleteFunc(now.partitions(), func(tp kafka.TopicPartition) bool {
		p, _ := now.Partition(tp)
		return !slices.Contains(brokers, p.Leader)
	})
}
