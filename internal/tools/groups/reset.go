package groups

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/wire"
	"klamm/kafka"
)

// groupPlan is a group's new offsets.
type groupPlan struct {
	group   string
	isNew   bool
	offsets client.Offsets
}

func (t *tool) checkResetFlags() error {
	chosen := cli.Given(t.cmd, targetFlags...)
	if len(chosen) != 1 {
		return fmt.Errorf("--reset-offsets takes exactly one of --%s", strings.Join(targetFlags, ", --"))
	}
	t.target.flag = chosen[0]
	if len(cli.Given(t.cmd, "topic", "all-topics", "from-file")) == 0 {
		return errors.New("One of the reset scopes should be defined: --all-topics, --topic.")
	}
	if err := t.target.read(time.Now()); err != nil || !t.given("from-file") {
		return err
	}
	return t.target.file.keepGroups(t.groups)
}

func (t *tool) reset(ctx context.Context) error {
	if !t.given("execute") && !t.given("dry-run") {
		cli.Warn(t.cmd, "this is a dry run; add --execute to change the offsets")
	}
	plans, err := t.planReset(ctx)
	if err != nil {
		return err
	}
	if t.failed && t.given("from-file") {
		return errors.New("No offset was changed: a file is applied whole or not at all.")
	}
	var done []groupPlan
	for _, plan := range plans {
		if failure := t.apply(ctx, plan); failure != nil {
			err = errors.Join(err, fmt.Errorf("Cannot reset group %q: %w", plan.group, failure))
		} else {
			done = append(done, plan)
		}
	}
	if t.given("export") {
		fmt.Fprintln(t.cmd.OutOrStdout(), exportPlans(done, len(t.groups) != 1))
		return err
	}
	rows := cli.Table{{"GROUP", "TOPIC", "PARTITION", "NEW-OFFSET"}}
	for _, plan := range done {
		for _, tp := range client.InOrder(plan.offsets) {
			rows = append(rows, []string{plan.group, tp.Topic, fmt.Sprint(tp.Partition), fmt.Sprint(plan.offsets[tp])})
		}
	}
	fmt.Fprintln(t.cmd.OutOrStdout())
	t.printTable([]int{30, 30, 10, 15}, rows)
	return err
}

func (t *tool) apply(ctx context.Context, plan groupPlan) error {
	switch {
	case len(plan.offsets) == 0:
		cli.Warn(t.cmd, "consumer group '%s' has no offsets to reset; name a --topic to give it some", plan.group)
		return nil
	case !t.given("execute"):
		if plan.isNew {
			cli.Warn(t.cmd, "consumer group '%s' does not exist; --execute would create it", plan.group)
		}
		return nil
	case plan.isNew:
		cli.Warn(t.cmd, "consumer group '%s' does not exist; creating it", plan.group)
	}
	return t.cluster.Commit(ctx, client.Outsider(plan.group), plan.offsets)
}

// planReset changes nothing. It reports and leaves out the groups that cannot be reset.
func (t *tool) planReset(ctx context.Context) (plans []groupPlan, err error) {
	layout, err := t.cluster.Layout(ctx)
	if err != nil {
		return nil, err
	}
	partitions, err := t.chosenPartitions(layout)
	if err != nil {
		return nil, err
	}
	var names []string
	if t.given("from-file") {
		names, err = t.target.file.groups(), t.target.file.check(layout, partitions)
	} else {
		names, err = t.chosenGroups(ctx)
	}
	if err != nil {
		return nil, err
	}
	groups, err := t.describeGroups(ctx, names)
	if err != nil {
		return nil, err
	}
	for _, g := range groups {
		switch {
		case g.State == dead && t.given("all-topics") && !t.given("from-file"):
			t.fail("Consumer group '%s' does not exist.", g.Group)
		case g.State != dead && g.State != empty:
			t.fail("Assignments can only be reset if the group '%s' is inactive, but the current state is %s.", g.Group, g.State)
		default:
			offsets, err := t.newOffsets(ctx, layout, g.Group, partitions)
			if err != nil {
				return nil, err
			}
			plans = append(plans, groupPlan{g.Group, g.State == dead, offsets})
		}
	}
	return plans, nil
}

func (t *tool) newOffsets(ctx context.Context, layout client.Layout, group string, partitions []kafka.TopicPartition) (client.Offsets, error) {
	if t.given("from-file") {
		return t.withinLogs(ctx, layout, t.target.file.offsetsOf(group))
	}
	committed, err := t.committed(ctx, group)
	if err != nil {
		return nil, err
	}
	if t.given("all-topics") {
		partitions = client.InOrder(committed)
	}
	wanted := client.Offsets{}
	switch t.target.flag {
	case "to-earliest":
		return t.offsetsAt(ctx, layout, partitions, wire.EarliestOffset)
	case "to-latest":
		return t.offsetsAt(ctx, layout, partitions, wire.LatestOffset)
	case "to-current":
		return t.orLatest(ctx, layout, partitions, committed)
	case "to-offset":
		for _, tp := range partitions {
			wanted[tp] = kafka.Offset(t.target.offset)
		}
	case "shift-by":
		for _, tp := range partitions {
			offset, has := committed[tp]
			if !has {
				return nil, fmt.Errorf("Cannot shift offset for partition %s since there is no current committed offset", tp)
			}
			wanted[tp] = offset + min(kafka.Offset(t.target.shift), math.MaxInt64-offset)
		}
	default:
		return t.offsetsAtTime(ctx, layout, partitions)
	}
	return t.withinLogs(ctx, layout, wanted)
}
