package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"klamm/internal/wakeup"
)

// RetryPause is the time between two attempts.
const RetryPause = 100 * time.Millisecond

// Retry repeats attempt until it succeeds or the time is up, and then returns
// the last error that says more than that.
func Retry(ctx context.Context, limit time.Duration, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	last := errors.New("no answer")
	for ctx.Err() == nil {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() == nil {
			last = err
		}
		wakeup.Wait(ctx, nil, time.Now().Add(RetryPause))
	}
	return last
}

// AskController makes an attempt, and again for as long as there is no answer
// or the answer is that the controller is changing.
func (c Cluster) AskController(ctx context.Context, attempt func(context.Context) error) error {
	var refusal error
	err := Retry(ctx, c.Timeout, func(ctx context.Context) error {
		err := attempt(ctx)
		_, answered := errors.AsType[*BrokerError](err)
		if answered && !errors.Is(err, kerr.NotController) && !errors.Is(err, kerr.RequestTimedOut) {
			refusal, err = err, nil
		}
		return err
	})
	return errors.Join(err, refusal)
}

// AskCoordinator makes an attempt, and again for as long as the answer is that
// the coordinator of a group or transaction is changing.
func (c Cluster) AskCoordinator(ctx context.Context, attempt func(context.Context) error) error {
	var final error
	err := Retry(ctx, c.Timeout, func(ctx context.Context) error {
		err := attempt(ctx)
		changing := errors.Is(err, kerr.CoordinatorNotAvailable) || errors.Is(err, kerr.CoordinatorLoadInProgress) ||
			errors.Is(err, kerr.NotCoordinator)
		if !changing && ctx.Err() == nil {
			final, err = err, nil
		}
		return err
	})
	return cmp.Or(err, final)
}
