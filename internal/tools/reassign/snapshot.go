package reassign

import (
	"context"
	"fmt"
	"slices"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/kafka"
)

// snapshot is the cluster at one moment.
type snapshot struct {
	client.Layout
	moves map[kafka.TopicPartition]client.Move
}

// snapshot waits out a change of controller.
func (s session) snapshot() (now snapshot, err error) {
	err = s.cluster.AskController(s.ctx, func(ctx context.Context) (err error) {
		if now.moves, err = s.cluster.Moves(ctx); err == nil {
			now.Layout, err = s.cluster.Layout(ctx)
		}
		return err
	})
	return now, err
}

// assignment gives a partition at rest as a move that changes nothing. It is
// empty if there is no such partition.
func (now snapshot) assignment(tp kafka.TopicPartition) client.Move {
	if m, moving := now.moves[tp]; moving {
		return m
	}
	p, _ := now.Partition(tp)
	return client.Move{Replicas: p.Replicas}
}

func (now snapshot) live(broker int32) bool { return slices.Contains(now.Brokers, broker) }

func (now snapshot) partitions() []kafka.TopicPartition {
	var all []kafka.TopicPartition
	for _, topic := range now.Topics {
		all = append(all, topic.Names()...)
	}
	return all
}

// checkKeepsData refuses to drop the replicas that a move was adding if they
// are the only ones in sync. A Java controller would do it.
func (now snapshot) checkKeepsData(tp kafka.TopicPartition, target []int32) error {
	m, moving := now.moves[tp]
	p, err := now.Partition(tp)
	if moving && err == nil && len(p.ISR) > 0 && len(cli.Without(p.ISR, slices.Concat(target, m.Origin()))) == len(p.ISR) {
		return fmt.Errorf("this would delete the only in-sync replicas of %s, on %s; wait until one of %s is in sync",
			tp, brokersNamed(p.ISR), brokersNamed(m.Origin()))
	}
	return nil
}

// underWay is the plan of the moves that are running.
func (now snapshot) underWay() plan {
	p := plan{}
	for tp, m := range now.moves {
		p[tp] = target{replicas: m.Target()}
	}
	return p
}

func (now snapshot) offline(tp kafka.TopicPartition) bool {
	p, err := now.Partition(tp)
	return err == nil && !now.live(p.Leader)
}

func (now snapshot) unknownBroker(id int32) error {
	return fmt.Errorf("Unknown broker id %d; the live brokers are %s", id, cli.JoinIDs(now.Brokers))
}
