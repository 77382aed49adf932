package consume

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/tools/internal/cli"
)

// Poll waits for at most limit records, or any number if limit is not positive.
// It warns of what the client recovers from, and fails on the rest. The end of
// ctx is no failure.
func Poll(ctx context.Context, cmd *cobra.Command, source *kgo.Client, limit int) (fetches kgo.Fetches, err error) {
	fetches = source.PollRecords(ctx, limit)
	fetches.EachError(func(topic string, partition int32, failure error) {
		_, truncated := errors.AsType[*kgo.ErrDataLoss](failure)
		switch _, ofGroup := errors.AsType[*kgo.ErrGroupSession](failure); {
		case ctx.Err() != nil && errors.Is(failure, ctx.Err()):
		case ofGroup && canRejoin(failure):
			cli.Warn(cmd, "joining the group again: %v", failure)
		case ofGroup:
			err = errors.Join(err, failure)
		case truncated || kerr.IsRetriable(failure) && !errors.Is(failure, kerr.CorruptMessage):
			cli.Warn(cmd, "reading %s-%d: %v", topic, partition, failure)
		default:
			err = errors.Join(err, fmt.Errorf("reading %s-%d: %w", topic, partition, failure))
		}
	})
	return fetches, err
}

// canRejoin tells a lost connection or membership from the coordinator's refusal.
func canRejoin(failure error) bool {
	code, answered := errors.AsType[*kerr.Error](failure)
	return !answered || code.Retriable ||
		code == kerr.UnknownMemberID || code == kerr.IllegalGeneration || code == kerr.RebalanceInProgress
}
