package topics

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/java"
	"klamm/kafka"
)

// partition is all that --describe knows of one partition.
type partition struct {
	kmsg.MetadataResponseTopicPartition
	topic  string
	online bool
	minISR int
	move   *client.Move // Nil unless it is being reassigned.
}

type filter struct {
	flag, help string
	selects    func(partition) bool
}

var filters = []filter{
	{"under-replicated-partitions", "describe only partitions with a replica out of sync",
		func(p partition) bool { return len(p.ISR) < p.replicationFactor() }},
	{"unavailable-partitions", "describe only partitions without a leader",
		func(p partition) bool { return !p.online }},
	{"under-min-isr-partitions", "describe only partitions with fewer replicas in sync than min.insync.replicas",
		func(p partition) bool { return !p.online || len(p.ISR) < p.minISR }},
	{"at-min-isr-partitions", "describe only partitions with exactly min.insync.replicas in sync",
		func(p partition) bool { return len(p.ISR) == p.minISR }},
}

// replicationFactor leaves out the replicas that a move is still adding. The
// move was listed at another moment than the replicas, and may be over.
func (p partition) replicationFactor() int {
	if p.move == nil {
		return len(p.Replicas)
	}
	changing := slices.Concat(p.move.Adding, p.move.Removing)
	if !slices.ContainsFunc(changing, func(id int32) bool { return slices.Contains(p.Replicas, id) }) {
		return len(p.Replicas)
	}
	return len(p.move.Replicas) - len(p.move.Adding)
}

func (t *tool) describe(ctx context.Context) error {
	layout, err := t.toDescribe(ctx)
	if err != nil || len(layout.Topics) == 0 {
		return err
	}
	configs, err := t.cluster.Configs(ctx, kmsg.ConfigResourceTypeTopic, names(layout.Topics)...)
	if err != nil {
		return err
	}
	moves := t.moves(ctx)
	out := bufio.NewWriter(t.out)
	for _, topic := range layout.Topics {
		var partitions []partition
		needed := minISR(configs[topic.Name])
		for _, p := range topic.Partitions {
			described := partition{MetadataResponseTopicPartition: p, topic: topic.Name, online: slices.Contains(layout.Brokers, p.Leader), minISR: needed}
			if move, moving := moves[client.Named(topic.Name, p.Partition)]; moving {
				described.move = &move
			}
			partitions = append(partitions, described)
		}
		t.print(out, topic, partitions, overrides(configs[topic.Name]))
	}
	return out.Flush()
}

func (t *tool) toDescribe(ctx context.Context) (client.Layout, error) {
	if t.topicID == "" {
		return t.existing(ctx)
	}
	id, err := kafka.ParseTopicID(t.topicID)
	if err != nil {
		return client.Layout{}, err
	}
	if t.cmd.Flags().Changed("topic") {
		fmt.Fprintln(t.out, "Only topic id will be used when both --topic and --topic-id are specified and topicId is not Uuid.ZERO_UUID")
	}
	if id.IsZero() {
		return t.existing(ctx)
	}
	layout, err := t.cluster.Layout(ctx)
	layout.Topics = slices.DeleteFunc(layout.Topics, func(topic client.Topic) bool {
		return topic.ID != id || t.excludeInternal && topic.Internal
	})
	if err == nil && len(layout.Topics) == 0 && !t.ifExists {
		err = fmt.Errorf("TopicId '%s' does not exist as expected", id)
	}
	return layout, err
}

// moves asks the controller, and does without it: a cluster that has none is
// the one that most needs describing.
func (t *tool) moves(ctx context.Context) map[kafka.TopicPartition]client.Move {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	moves, err := t.cluster.Moves(ctx)
	if err != nil {
		cli.Warn(t.cmd, "reassignments are not shown: %v", err)
		return nil
	}
	return moves
}

func (t *tool) print(out io.Writer, topic client.Topic, partitions []partition, overrides []string) {
	chosen := slices.DeleteFunc(slices.Clone(filters), func(f filter) bool { return !t.cmd.Flags().Changed(f.flag) })
	if len(chosen) == 0 && len(partitions) > 0 && (!t.withOverrides || len(overrides) > 0) {
		fmt.Fprintf(out, "Topic: %s", topic.Name)
		if id := kafka.TopicID(topic.ID); !id.IsZero() {
			fmt.Fprintf(out, "\tTopicId: %s", id)
		}
		fmt.Fprintf(out, "\tPartitionCount: %d\tReplicationFactor: %d\tConfigs: %s\n",
			len(partitions), partitions[0].replicationFactor(), strings.Join(overrides, ","))
	}
	if t.withOverrides {
		return
	}
	for _, p := range partitions {
		if len(chosen) == 0 || slices.ContainsFunc(chosen, func(f filter) bool { return f.selects(p) }) {
			fmt.Fprintln(out, p)
		}
	}
}

func (p partition) String() string {
	leader := "none"
	if p.online {
		leader = strconv.Itoa(int(p.Leader))
	}
	line := fmt.Sprintf("\tTopic: %s\tPartition: %d\tLeader: %s\tReplicas: %s\tIsr: %s",
		p.topic, p.Partition, leader, cli.JoinIDs(p.Replicas), cli.JoinIDs(p.ISR))
	if p.move != nil {
		line += fmt.Sprintf("\tAdding Replicas: %s\tRemoving Replicas: %s",
			cli.JoinIDs(p.move.Adding), cli.JoinIDs(p.move.Removing))
	}
	return line + "\tElr: N/A\tLastKnownElr: N/A" // Only KRaft has eligible leader replicas.
}

func minISR(configs []client.Config) int {
	for _, config := range configs {
		if count, err := strconv.Atoi(java.OrNull(config.Value)); config.Name == "min.insync.replicas" && err == nil {
			return count
		}
	}
	return 1
}

// overrides lists the settings that are not defaults, in the order of the Java
// hash table that Kafka prints them from, so that the two lines can be compared.
func overrides(configs []client.Config) []string {
	var pairs []string
	for _, config := range java.HashOrder(configs, func(c client.Config) string { return c.Name }) {
		if config.Source != kmsg.ConfigSourceDefaultConfig {
			pairs = append(pairs, config.Name+"="+java.OrNull(config.Value))
		}
	}
	return pairs
}
