package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/wire"
	"klamm/kafka"
)

func (t *tool) committed(ctx context.Context, group string) (client.Offsets, error) {
	offsets := client.Offsets{}
	return offsets, t.cluster.AskCoordinator(ctx, func(ctx context.Context) error {
		fetched, err := kadm.NewClient(t.cluster.Client).FetchOffsets(ctx, group)
		if err = cmp.Or(err, fetched.Error()); err != nil {
			return fmt.Errorf("reading the offsets of group %q: %w", group, err)
		}
		fetched.Each(func(o kadm.OffsetResponse) {
			if o.At >= 0 {
				offsets[client.Named(o.Topic, o.Partition)] = kafka.Offset(o.At)
			}
		})
		return nil
	})
}

// offsetsAt returns the offsets that it could get, and why it could not get the others.
// It does not wait for a partition that has no leader.
func (t *tool) offsetsAt(ctx context.Context, layout client.Layout, partitions []kafka.TopicPartition, at kafka.Timestamp) (client.Offsets, error) {
	unreachable := client.Failures{}
	led := slices.DeleteFunc(slices.Clone(partitions), func(tp kafka.TopicPartition) bool {
		if p, err := layout.Partition(tp); err != nil {
			unreachable[tp] = err
		} else if p.Leader < 0 {
			unreachable[tp] = errors.New("it has no leader")
		}
		return unreachable[tp] != nil
	})
	found, failures := t.cluster.ListOffsets(ctx, led, at, client.ReadUncommitted)
	maps.Copy(failures, unreachable)
	if err := failures.Err(); err != nil {
		return found, fmt.Errorf("Cannot get the offsets of %w", err)
	}
	return found, nil
}

func (t *tool) offsetsAtTime(ctx context.Context, layout client.Layout, partitions []kafka.TopicPartition) (client.Offsets, error) {
	// The ends come first, so that a record which arrives between the two questions is not skipped.
	offsets, endErr := t.offsetsAt(ctx, layout, partitions, wire.LatestOffset)
	found, err := t.offsetsAt(ctx, layout, partitions, t.target.time)
	if err = cmp.Or(endErr, err); err != nil {
		return nil, err
	}
	for _, tp := range partitions {
		if found[tp] != kafka.NoOffset {
			offsets[tp] = found[tp]
		} else {
			fmt.Fprintf(t.notices(), "\nWarn: Partition %d from topic %s is empty. Falling back to latest known offset.\n", tp.Partition, tp.Topic)
		}
	}
	return offsets, nil
}

// orLatest gives each partition its known offset, or else the end of its log.
func (t *tool) orLatest(ctx context.Context, layout client.Layout, partitions []kafka.TopicPartition, known client.Offsets) (client.Offsets, error) {
	offsets := client.Offsets{}
	var unknown []kafka.TopicPartition
	for _, tp := range partitions {
		if offset, has := known[tp]; has {
			offsets[tp] = offset
		} else {
			unknown = append(unknown, tp)
		}
	}
	ends, err := t.offsetsAt(ctx, layout, unknown, wire.LatestOffset)
	maps.Copy(offsets, ends)
	return offsets, err
}

// withinLogs moves an offset that lies outside its log to the nearer end.
func (t *tool) withinLogs(ctx context.Context, layout client.Layout, wanted client.Offsets) (client.Offsets, error) {
	partitions := client.InOrder(wanted)
	starts, startErr := t.offsetsAt(ctx, layout, partitions, wire.EarliestOffset)
	ends, err := t.offsetsAt(ctx, layout, partitions, wire.LatestOffset)
	if err = cmp.Or(startErr, err); err != nil {
		return nil, err
	}
	offsets := client.Offsets{}
	for _, tp := range partitions {
		if offsets[tp] = min(max(wanted[tp], starts[tp]), ends[tp]); offsets[tp] != wanted[tp] {
			cli.Warn(t.cmd, "%s runs from offset %d to %d, so %d becomes %d", tp, starts[tp], ends[tp], wanted[tp], offsets[tp])
		}
	}
	return offsets, nil
}
