package groups

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/java"
)

func (t *tool) deleteGroups(ctx context.Context) error {
	names, err := t.chosenGroups(ctx)
	if err != nil {
		return err
	}
	var deleted []string
	var refusals strings.Builder
	for _, name := range names {
		if err := t.deleteGroup(ctx, name); err != nil {
			fmt.Fprintf(&refusals, "* Group '%s' could not be deleted due to: %s: %v\n", name, java.Exception(err), err)
		} else {
			deleted = append(deleted, name)
		}
	}
	out := t.cmd.OutOrStdout()
	if refusals.Len() == 0 {
		fmt.Fprintf(out, "Deletion of requested consumer groups ('%s') was successful.\n", strings.Join(deleted, ", "))
		return nil
	}
	t.fail("Deletion of some consumer groups failed:")
	fmt.Fprint(out, refusals.String())
	if len(deleted) > 0 {
		fmt.Fprintf(out, "\nThese consumer groups were deleted successfully: '%s'\n", strings.Join(deleted, "', '"))
	}
	return nil
}

func (t *tool) deleteGroup(ctx context.Context, name string) error {
	request := kmsg.NewPtrDeleteGroupsRequest()
	request.Groups = []string{name}
	return t.cluster.AskCoordinator(ctx, func(ctx context.Context) error {
		response, err := request.RequestWith(ctx, t.cluster)
		if err != nil {
			return err
		}
		if len(response.Groups) != 1 {
			return errors.New("the broker's reply leaves the group out")
		}
		return client.ErrorFor(response.Groups[0].ErrorCode, nil)
	})
}

func (t *tool) deleteOffsets(ctx context.Context) error {
	layout, err := t.cluster.Layout(ctx)
	if err != nil {
		return err
	}
	partitions, err := t.chosenPartitions(layout)
	if err != nil {
		return err
	}
	request := kmsg.NewPtrOffsetDeleteRequest()
	request.Group = t.groups[0]
	request.Topics = client.ByTopic(partitions, func(name string, numbers []int32) kmsg.OffsetDeleteRequestTopic {
		topic := kmsg.OffsetDeleteRequestTopic{Topic: name}
		for _, number := range numbers {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: number})
		}
		return topic
	})
	var response *kmsg.OffsetDeleteResponse
	err = t.cluster.AskCoordinator(ctx, func(ctx context.Context) (err error) {
		if response, err = request.RequestWith(ctx, t.cluster); err != nil {
			return err
		}
		return client.ErrorFor(response.ErrorCode, nil)
	})
	switch {
	case errors.Is(err, kerr.GroupIDNotFound):
		t.fail("'%s' does not exist.", request.Group)
	case err != nil:
		return fmt.Errorf("Cannot delete offsets of group %q: %w", request.Group, err)
	default:
		t.printDeletedOffsets(response)
	}
	return nil
}

func (t *tool) printDeletedOffsets(response *kmsg.OffsetDeleteResponse) {
	outcomes := client.Failures{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			outcomes[client.Named(topic.Topic, p.Partition)] = client.ErrorFor(p.ErrorCode, nil)
		}
	}
	rows, refused := cli.Table{{"TOPIC", "PARTITION", "STATUS"}}, false
	for _, tp := range client.InOrder(outcomes) {
		status := "Successful"
		if err := outcomes[tp]; err != nil {
			status, refused = "Error: "+err.Error(), true
		}
		rows = append(rows, []string{tp.Topic, fmt.Sprint(tp.Partition), status})
	}
	if refused {
		t.fail("Encounter some partition level error, see the follow-up details:")
	} else {
		fmt.Fprintf(t.cmd.OutOrStdout(), "Request succeed for deleting offsets with topic %s group %s\n", strings.Join(t.topicFlags, ", "), t.groups[0])
	}
	fmt.Fprintln(t.cmd.OutOrStdout())
	t.printTable([]int{30, 15, 15}, rows)
}
