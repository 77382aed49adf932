package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/consume"
	"klamm/internal/tools/internal/produce"
)

const (
	pollRecords = 10_000
	// stopGrace is how long a stop waits for the target's last acknowledgements.
	stopGrace = 10 * time.Second
	// stallWarning is how long the target may be silent before the operator hears of it.
	stallWarning = 30 * time.Second
)

// stream is one member of the source group. It delivers a poll before it takes the next.
type stream struct {
	cmd    *cobra.Command
	source client.Cluster
	target *produce.Producer
}

// run copies until ctx ends or a record fails, and then commits what was acknowledged.
func (s stream) run(ctx context.Context) (err error) {
	delivering, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, giveUp) })()

	for err == nil && ctx.Err() == nil {
		var fetches kgo.Fetches
		fetches, err = consume.Poll(ctx, s.cmd, s.source.Client, pollRecords)
		records := fetches.Records()
		acknowledged := make([]atomic.Bool, len(records))
		err = errors.Join(err, s.deliver(delivering, records, acknowledged))
		s.source.MarkCommitOffsets(resumePoints(records, acknowledged))
		s.source.AllowRebalance()
	}
	committing, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.source.Timeout)
	defer cancel()
	if failure := s.source.CommitMarkedOffsets(committing); failure != nil {
		err = errors.Join(err, fmt.Errorf("the last commit failed, so the next run repeats some records: %w", failure))
	}
	return err
}

// deliver writes copies of the records until one fails, and notes which were acknowledged.
func (s stream) deliver(ctx context.Context, records []*kgo.Record, acknowledged []atomic.Bool) error {
	stalled := time.AfterFunc(stallWarning, func() {
		cli.Warn(s.cmd, "the target has not taken the last poll within %v; still waiting", stallWarning)
	})
	defer stalled.Stop()
	failed, fail := context.WithCancelCause(context.Background()) // Keeps the first cause.
	defer fail(nil)
	for i, record := range records {
		settled := func(_ *kgo.Record, err error) {
			if err != nil {
				fail(fmt.Errorf("the record at offset %d of %s-%d was not copied: %w", record.Offset, record.Topic, record.Partition, err))
			}
			acknowledged[i].Store(err == nil)
		}
		duplicate := &kgo.Record{Topic: record.Topic, Key: record.Key, Value: record.Value, Headers: record.Headers}
		if record.Timestamp.UnixMilli() >= 0 { // The oldest format has none.
			duplicate.Timestamp = record.Timestamp
		}
		if err := s.target.Send(ctx, duplicate, settled); err != nil {
			settled(duplicate, err)
		}
		if failed.Err() != nil {
			break
		}
	}
	unanswered := s.target.Flush(ctx)
	if ctx.Err() != nil {
		return errors.New("stopped before the target acknowledged every record; the next run sends those again")
	}
	return cmp.Or(context.Cause(failed), unanswered)
}

// resumePoints gives each partition's first record that was not acknowledged,
// or else the offset after its last.
func resumePoints(records []*kgo.Record, acknowledged []atomic.Bool) map[string]map[int32]kgo.EpochOffset {
	points := map[string]map[int32]kgo.EpochOffset{}
	for i := len(records) - 1; i >= 0; i-- {
		record := records[i]
		if points[record.Topic] == nil {
			points[record.Topic] = map[int32]kgo.EpochOffset{}
		}
		if _, seen := points[record.Topic][record.Partition]; !acknowledged[i].Load() {
			points[record.Topic][record.Partition] = kgo.EpochOffset{Epoch: record.LeaderEpoch, Offset: record.Offset}
		} else if !seen {
			points[record.Topic][record.Partition] = kgo.EpochOffset{Epoch: record.LeaderEpoch, Offset: record.Offset + 1}
		}
	}
	return points
}
