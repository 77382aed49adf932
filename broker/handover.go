package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/broker/internal/metadata"
	"klamm/internal/interbroker"
	"klamm/internal/wakeup"
	"klamm/kafka"
)

// handOver is the controlled shutdown: the controller moves this broker's
// leaderships while it still serves, so that clients see no gap.
func (b *broker) handOver() {
	settings := b.options.Config
	if !settings.ControlledShutdown {
		return
	}
	life, giveUp := context.WithCancelCause(b.life)
	defer giveUp(nil)
	b.loops.Go(func() { b.giveUpWithoutZooKeeper(life, giveUp) })
	for try := int32(1); ; try++ {
		asked := b.Cluster.Current()
		if b.isAlone(asked) {
			return
		}
		err := b.askToBeRelieved(life)
		if err == nil {
			b.logger.Info("The controller has moved this broker's leaderships")
			return
		}
		if try >= settings.ControlledShutdownMaxRetries || life.Err() != nil {
			b.logger.Warn("Stopping without a complete handover", zap.Error(cmp.Or(context.Cause(life), err)))
			return
		}
		b.logger.Info("The handover is not complete; trying again", zap.Error(err))
		ctx, cancel := context.WithTimeout(life, settings.ControlledShutdownBackoff)
		b.Cluster.Await(ctx, func(now *metadata.Cluster) bool { return now.Controller != asked.Controller || b.isAlone(now) })
		cancel()
	}
}

// zooKeeperGrace lets an ensemble elect a new leader during a handover.
const zooKeeperGrace = 3 * time.Second

// giveUpWithoutZooKeeper ends a handover that cannot succeed: the controller has
// to store each new leader, and would not answer until the request timed out.
func (b *broker) giveUpWithoutZooKeeper(ctx context.Context, giveUp context.CancelCauseFunc) {
	for heardAt := time.Now(); ctx.Err() == nil; wakeup.Wait(ctx, nil, time.Now().Add(zooKeeperGrace/10)) {
		if b.Member.Store().Connected() {
			heardAt = time.Now()
		} else if time.Since(heardAt) >= zooKeeperGrace {
			giveUp(errors.New("ZooKeeper is out of reach"))
		}
	}
}

// isAlone reports whether there is no other broker to hand anything to.
func (b *broker) isAlone(cluster *metadata.Cluster) bool {
	return len(cluster.Brokers) == 0 || (len(cluster.Brokers) == 1 && cluster.IsLive(b.self.ID))
}

func (b *broker) askToBeRelieved(ctx context.Context) error {
	conn := b.dialController()
	defer func() { _ = conn.Close() }()
	request := kmsg.NewPtrControlledShutdownRequest()
	request.Version, request.BrokerID, request.BrokerEpoch = interbroker.ControlledShutdown, int32(b.self.ID), int64(b.Member.Epoch())
	response, err := conn.Do(ctx, request)
	if err != nil {
		return err
	}
	answer := response.(*kmsg.ControlledShutdownResponse)
	if answer.ErrorCode != 0 {
		return kafka.ErrorCode(answer.ErrorCode)
	}
	if left := answer.PartitionsRemaining; len(left) > 0 {
		return fmt.Errorf("%d partitions, such as %s-%d, have no other in-sync replica", len(left), left[0].Topic, left[0].Partition)
	}
	return nil
}
