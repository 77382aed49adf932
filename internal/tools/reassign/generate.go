package reassign

import (
	"errors"
	"fmt"

	"klamm/internal/placement"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/kafka"
)

func generate(s session, o options, _ plan) error {
	now, err := s.snapshot()
	if err != nil {
		return err
	}
	selected, err := readSelection(o.topicsFile, now.Layout)
	if err != nil {
		return err
	}
	ids, err := now.parseLive(o.brokerList)
	if err != nil {
		return err
	}
	brokers, err := now.receivers(ids, o.ignoreRacks)
	if err != nil {
		return err
	}
	partitions := now.toPlan(client.InOrder(selected), disks{})
	placed, err := placement.Rebalance(brokers, partitions, placement.ByCount)
	if err != nil {
		return err
	}
	proposed := plan{}
	for i, p := range partitions {
		proposed[p.TopicPartition] = target{replicas: kafka.Int32s(placed[i])}
	}
	s.printf("%s\n%s\n\n%s\n%s\n", currentHeading, now.rollback(proposed), proposedHeading, proposed)
	return nil
}

func parseBrokers(text string) ([]int32, error) {
	ids, err := cli.ParseIDs(cli.List(text))
	if err == nil && len(ids) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("the list of brokers: %w", err)
	}
	return cli.Distinct(ids), nil
}

// parseLive refuses a broker that is down, which Kafka's tool drops in silence.
func (now snapshot) parseLive(text string) ([]int32, error) {
	ids, err := parseBrokers(text)
	if down := cli.Without(ids, now.Brokers); len(down) > 0 {
		return nil, now.unknownBroker(down[0])
	}
	return ids, err
}

func (now snapshot) receivers(ids []int32, ignoreRacks bool) ([]kafka.Broker, error) {
	brokers := make([]kafka.Broker, len(ids))
	for i, id := range ids {
		if brokers[i].ID = kafka.BrokerID(id); !ignoreRacks {
			brokers[i].Rack = now.Racks[id]
		}
	}
	if err := placement.CheckRacks(brokers); err != nil {
		return nil, fmt.Errorf("%w, or plan with --disable-rack-aware", err)
	}
	return brokers, nil
}

// toPlan describes partitions to the planner, with moves under way as if they had ended.
func (now snapshot) toPlan(names []kafka.TopicPartition, d disks) []placement.Partition {
	partitions := make([]placement.Partition, 0, len(names))
	for _, tp := range names {
		if m := now.assignment(tp); len(m.Replicas) > 0 {
			partitions = append(partitions, placement.Partition{TopicPartition: tp, Replicas: kafka.BrokerIDs(m.Target()), Bytes: d.size(tp, m.Replicas)})
		}
	}
	return partitions
}

// rollback is the plan that undoes p. For a partition that is on the move, it
// has the replicas from before that move.
func (now snapshot) rollback(p plan) plan {
	back := plan{}
	for tp := range p {
		back[tp] = target{replicas: now.assignment(tp).Origin()}
	}
	return back
}
