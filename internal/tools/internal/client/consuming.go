package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/tools/internal/cli"
)

// FetchOptions takes the properties that say how a consumer fetches.
func (p *Properties) FetchOptions() ([]kgo.Opt, Isolation) {
	isolation := Choice(p, "isolation.level", "read_uncommitted", map[string]Isolation{
		"read_uncommitted": ReadUncommitted, "read_committed": ReadCommitted,
	})
	level := kgo.ReadUncommitted()
	if isolation == ReadCommitted {
		level = kgo.ReadCommitted()
	}
	return []kgo.Opt{
		kgo.FetchIsolationLevel(level),
		kgo.FetchMinBytes(p.Int("fetch.min.bytes", 1)),
		kgo.FetchMaxBytes(p.Int("fetch.max.bytes", 50<<20)),
		kgo.FetchMaxPartitionBytes(p.Int("max.partition.fetch.bytes", 1<<20)),
		kgo.FetchMaxWait(p.Millis("fetch.max.wait.ms", 500*time.Millisecond)),
		kgo.Rack(p.Word("client.rack", "")),
	}, isolation
}

// ResetOption takes auto.offset.reset: where to start if the group has no offset.
func (p *Properties) ResetOption(otherwise string) kgo.Opt {
	return kgo.ConsumeResetOffset(Choice(p, "auto.offset.reset", otherwise, map[string]kgo.Offset{
		"earliest": kgo.NewOffset().AtStart(), "latest": kgo.NewOffset().AtEnd(), "none": kgo.NewOffset().AtCommitted(),
	}))
}

var assignors = map[string]func() kgo.GroupBalancer{
	"RangeAssignor":             kgo.RangeBalancer,
	"RoundRobinAssignor":        kgo.RoundRobinBalancer,
	"StickyAssignor":            kgo.StickyBalancer,
	"CooperativeStickyAssignor": kgo.CooperativeStickyBalancer,
}

// GroupOptions takes the properties that say how a consumer behaves in the group.
func (p *Properties) GroupOptions(group string) []kgo.Opt {
	Choice(p, "group.protocol", "classic", map[string]bool{"classic": true})
	var balancers []kgo.GroupBalancer
	for _, class := range cli.List(p.Word("partition.assignment.strategy", "RangeAssignor,CooperativeStickyAssignor")) {
		if assignor, ok := assignors[strings.TrimPrefix(class, "org.apache.kafka.clients.consumer.")]; ok {
			balancers = append(balancers, assignor())
		} else {
			p.Refuse("partition.assignment.strategy=%s: Klamm's tools have Kafka's four assignors, and cannot load Java classes", class)
		}
	}
	options := []kgo.Opt{
		kgo.ConsumerGroup(group),
		kgo.Balancers(balancers...),
		kgo.SessionTimeout(p.Millis("session.timeout.ms", 45*time.Second)),
		kgo.HeartbeatInterval(p.Millis("heartbeat.interval.ms", 3*time.Second)),
		kgo.RebalanceTimeout(p.Millis("max.poll.interval.ms", 5*time.Minute)),
	}
	if instance := p.Word("group.instance.id", ""); instance != "" {
		options = append(options, kgo.InstanceID(instance))
	}
	return options
}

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
