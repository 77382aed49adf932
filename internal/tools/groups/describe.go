package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/wire"
	"klamm/kafka"
)

const missing = "-"

func (t *tool) describe(ctx context.Context) error {
	names, err := t.chosenGroups(ctx)
	if err != nil {
		return err
	}
	groups, err := t.describeGroups(ctx, names)
	if err != nil {
		return err
	}
	layout, err := t.cluster.Layout(ctx)
	if err != nil {
		return err
	}
	for _, g := range groups {
		switch g.State {
		case dead:
			t.fail("Consumer group '%s' does not exist.", g.Group)
			continue
		case empty:
			fmt.Fprintf(t.cmd.ErrOrStderr(), "\nConsumer group '%s' has no active members.\n", g.Group)
		case stable:
		default:
			fmt.Fprintf(t.cmd.ErrOrStderr(), "\nWarning: Consumer group '%s' is rebalancing.\n", g.Group)
		}
		switch {
		case t.given("state"):
			t.printState(g)
		case t.given("members"):
			t.printMembers(g)
		default:
			err = errors.Join(err, t.printOffsets(ctx, g, layout))
		}
	}
	return err
}

// describeGroups returns the groups in the order of their names.
func (t *tool) describeGroups(ctx context.Context, names []string) (groups []kadm.DescribedGroup, err error) {
	if len(names) == 0 {
		return nil, nil // kadm would take it for all.
	}
	err = t.cluster.AskCoordinator(ctx, func(ctx context.Context) error {
		described, err := kadm.NewClient(t.cluster.Client).DescribeGroups(ctx, names...)
		groups = described.Sorted()
		for i, g := range groups {
			switch {
			case errors.Is(g.Err, kerr.GroupIDNotFound):
				groups[i].State = dead
			case g.Err != nil:
				return fmt.Errorf("group %q: %w", g.Group, g.Err)
			case !isConsumers(g.ProtocolType):
				return fmt.Errorf("%q is not a consumer group: its protocol is %q", g.Group, g.ProtocolType)
			}
		}
		return err
	})
	return groups, err
}

func assignedTo(member kadm.DescribedGroupMember) (partitions []kafka.TopicPartition) {
	if assignment, ok := member.Assigned.AsConsumer(); ok {
		for _, topic := range assignment.Topics {
			partitions = kafka.AppendPartitions(partitions, topic.Topic, topic.Partitions)
		}
	}
	return partitions
}

func (t *tool) printState(g kadm.DescribedGroup) {
	coordinator := fmt.Sprintf("%s:%d  (%d)", g.Coordinator.Host, g.Coordinator.Port, g.Coordinator.NodeID)
	fmt.Fprintln(t.cmd.OutOrStdout())
	t.printTable([]int{max(25, len(coordinator)), 25, 20, 15, 0}, cli.Table{
		{"GROUP", "COORDINATOR (ID)", "ASSIGNMENT-STRATEGY", "STATE", "#MEMBERS"},
		{g.Group, coordinator, g.Protocol, g.State, strconv.Itoa(len(g.Members))},
	})
}

func (t *tool) printMembers(g kadm.DescribedGroup) {
	const instanceColumn, assignmentColumn = 2, 6
	rows := cli.Table{{"GROUP", "CONSUMER-ID", "GROUP-INSTANCE-ID", "HOST", "CLIENT-ID", "#PARTITIONS", "ASSIGNMENT"}}
	for _, m := range g.Members {
		partitions := assignedTo(m)
		instance := *cmp.Or(m.InstanceID, new(""))
		rows = append(rows, []string{g.Group, m.MemberID, instance, m.ClientHost, m.ClientID, strconv.Itoa(len(partitions)), assignmentText(partitions)})
	}
	widths := []int{rows.Widest(0, 15), rows.Widest(1, 15), rows.Widest(2, 17), rows.Widest(3, 15), rows.Widest(4, 15), 15, 0}
	anyStatic := slices.ContainsFunc(rows[1:], func(row []string) bool { return row[instanceColumn] != "" })
	if !anyStatic {
		widths = slices.Delete(widths, instanceColumn, instanceColumn+1)
	}
	for i, row := range rows {
		if !t.given("verbose") {
			row[assignmentColumn] = ""
		}
		if !anyStatic {
			rows[i] = slices.Delete(row, instanceColumn, instanceColumn+1)
		}
	}
	fmt.Fprintln(t.cmd.OutOrStdout())
	t.printTable(widths, rows)
}

func assignmentText(partitions []kafka.TopicPartition) string {
	slices.SortFunc(partitions, kafka.TopicPartition.Compare)
	topics := client.ByTopic(partitions, func(topic string, numbers []int32) string { return topic + "(" + cli.JoinIDs(numbers) + ")" })
	return cmp.Or(strings.Join(topics, ", "), missing)
}

// printOffsets shows what it can: a partition whose leader does not answer lacks only its end and lag.
func (t *tool) printOffsets(ctx context.Context, g kadm.DescribedGroup, layout client.Layout) error {
	committed, err := t.committed(ctx, g.Group)
	if err != nil {
		return err
	}
	owners := map[kafka.TopicPartition][]string{}
	for tp := range committed {
		owners[tp] = []string{missing, missing, missing}
	}
	for _, m := range g.Members {
		for _, tp := range assignedTo(m) {
			owners[tp] = []string{m.MemberID, m.ClientHost, m.ClientID}
		}
	}
	if len(owners) == 0 {
		return nil
	}
	ends, err := t.offsetsAt(ctx, layout, slices.Collect(maps.Keys(owners)), wire.LatestOffset)
	rows := cli.Table{{"GROUP", "TOPIC", "PARTITION", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG", "CONSUMER-ID", "HOST", "CLIENT-ID"}}
	for _, tp := range client.InOrder(owners) {
		offset, hasOffset := committed[tp]
		end, hasEnd := ends[tp]
		rows = append(rows, append([]string{
			g.Group, tp.Topic, fmt.Sprint(tp.Partition), cell(offset, hasOffset), cell(end, hasEnd), cell(end-offset, hasOffset && hasEnd),
		}, owners[tp]...))
	}
	fmt.Fprintln(t.cmd.OutOrStdout())
	t.printTable([]int{rows.Widest(0, 15), rows.Widest(1, 15), 10, 15, 15, 15, rows.Widest(6, 15), rows.Widest(7, 15), 0}, rows)
	return err
}

func cell(offset kafka.Offset, known bool) string {
	if !known {
		return missing
	}
	return strconv.FormatInt(int64(offset), 10)
}
