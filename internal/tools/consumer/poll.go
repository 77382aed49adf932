package consumer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/consume"
)

// warnIfAbsent explains a silence that would look like an idle topic. Asking
// also has the cluster create the topic, as Java's consumer does.
func (t *tool) warnIfAbsent(ctx context.Context, cluster client.Cluster, create bool) {
	if t.topic == "" {
		return
	}
	switch count, err := cluster.CountPartitions(ctx, t.topic, create); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		cli.Warn(t.cmd, "topic %s does not exist; waiting for it", t.topic)
	case err == nil && int(t.partition) >= count:
		cli.Warn(t.cmd, "topic %s has only %d partitions; waiting for partition %d", t.topic, count, t.partition)
	}
}

// printRecords runs until a limit is reached or ctx ends, and returns how many records it took.
func (t *tool) printRecords(ctx context.Context, source *kgo.Client, format recordFormat) (count int, err error) {
	out := bufio.NewWriter(t.cmd.OutOrStdout())
	for more := true; more && err == nil && count != t.maxMessages; {
		var records []*kgo.Record
		records, more, err = t.poll(ctx, source, t.maxMessages-count)
		for i, record := range records {
			if record.Attrs.IsControl() {
				continue
			}
			count++
			text, failure := format.format(record)
			if failure != nil {
				failure = fmt.Errorf("the record at offset %d of %s-%d: %w", record.Offset, record.Topic, record.Partition, failure)
				if !t.skipOnError {
					return count, errors.Join(failure, t.flush(out, records[:i]))
				}
				cli.Warn(t.cmd, "skipping %v", failure)
			}
			fmt.Fprint(out, text)
		}
		err = errors.Join(err, t.flush(out, records))
	}
	return count, err
}

// flush lets the group commit records once they are out.
func (t *tool) flush(out *bufio.Writer, records []*kgo.Record) error {
	if err := out.Flush(); err != nil {
		return err
	}
	t.group.printed(records)
	return nil
}

// poll waits for at most limit records, or any number if limit is negative.
func (t *tool) poll(ctx context.Context, source *kgo.Client, limit int) (records []*kgo.Record, more bool, err error) {
	if t.timeoutMillis >= 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(t.timeoutMillis)*time.Millisecond)
		defer cancel()
	}
	fetches, err := consume.Poll(ctx, t.cmd, source, limit)
	return fetches.Records(), ctx.Err() == nil || fetches.NumRecords() > 0, err
}
